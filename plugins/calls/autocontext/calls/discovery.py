"""Finds a backend when none is named, and the ready ones of a list."""

import asyncio
from collections.abc import Sequence

import attrs

from autocontext import Backend
from autocontext.calls.presets import Preset
from autocontext.calls.routes import Directory, Route
from autocontext.errors import InputError

KINDS = ("keys", "servers", "agents")
_ADVICE = """\
No model is configured, and none was found. Any one of these will do:
  - set a key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or save one with `autoctx login`
  - start Ollama, vLLM or llama.cpp, with a model
  - log in to Claude Code, Codex, Gemini CLI, Cursor or Pi
  - pip install ".[local]" in the clone (on Python 3.14), and add --provider local
`autoctx providers` says what each one lacks."""


class NoProviderError(InputError):
    pass


def stages(directory: Directory) -> list[list[Backend]]:
    """The backends to look for, in groups that are looked for together. The cheapest to find come first."""
    backends = list(directory.backends.values())
    keyed = [backend for backend in backends if backend.key_variables]
    has_variable = [b for b in keyed if any(directory.app.settings.environ.get(name) for name in b.key_variables)]
    saved = [directory.backends[name] for name in directory.logins if name in directory.backends]
    groups = {
        "keys": [[backend] for backend in dict.fromkeys([*has_variable, *saved, *keyed])],
        "servers": [[backend for backend in backends if backend.kind == "server"]],
        "agents": [[backend] for backend in backends if backend.kind == "agent" and backend.default_model],
        "none": [],
    }
    wanted = directory.app.settings.get("DISCOVER").lower().replace(",", " ").split() or KINDS
    return [stage for name in wanted for stage in (groups[name] if name in groups else [[directory.backend(name)]])]


async def discover(directory: Directory, model: str) -> Route:
    for stage in stages(directory):
        routes = [await directory.route(Preset(backend.name, model)) for backend in stage]
        obstacles = await asyncio.gather(*(route.obstacle(directory.app) for route in routes))
        for route, obstacle in zip(routes, obstacles, strict=True):
            if not obstacle:
                return attrs.evolve(route, discovered=True)
    raise NoProviderError(_ADVICE)


async def chain(directory: Directory, routes: Sequence[Route]) -> Route:
    """The first that is ready, with the other ready ones as its spares. A lone route is taken on trust."""
    if len(routes) == 1:
        return routes[0]
    obstacles = await asyncio.gather(*(route.obstacle(directory.app) for route in routes))
    found = list(zip(routes, obstacles, strict=True))
    reasons = [f"{route.ref.preset or route.ref.provider}: {why}" for route, why in found if why]
    if not (ready := [route for route, obstacle in found if not obstacle]):
        raise InputError("\n  ".join(["None of these providers is ready:", *reasons]))
    skipped = (f"Skipping {reason}" for reason in reasons)
    return attrs.evolve(ready[0], spares=tuple(ready[1:]), notes=(*ready[0].notes, *skipped))
