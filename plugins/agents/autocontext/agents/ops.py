"""`agent list` and `agent run`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from autocontext.agents.handlers import FOLDER, discover_handlers, invoke_handler, load_handler, with_env_file
from autocontext.errors import InputError
from autocontext.operations import Call, Nothing, Result, param
from autocontext.sessions import new_id
from autocontext.web import NotFoundError


@attrs.frozen(kw_only=True)
class Run:
    name: str = param("The handler.", positional=True)
    id: str = param("Its `ctx.id`. If not given, a new one.", "")
    payload: str = param("Its `ctx.payload`, as JSON.", "{}", metavar="JSON")
    env: Path | None = param("A .env file to add to `ctx.env`. What the shell has set wins.", None)


@attrs.frozen
class Handlers(Result):
    agents: tuple[str, ...]

    def render(self) -> str:
        return "\n".join(self.agents) or f"There is none. Write one in {FOLDER}/NAME.py: async def handle(ctx)"


@attrs.frozen
class Invoked(Result):
    ok: bool
    agent: str
    id: str
    result: Any

    def render(self) -> str:
        said = self.result.get("text", self.result) if isinstance(self.result, dict) else self.result
        return said if isinstance(said, str) else json.dumps(said, indent=2, ensure_ascii=False)


async def list_handlers(params: Nothing, call: Call) -> Handlers:
    return Handlers(tuple(discover_handlers(call.app.settings.root)))


async def run(params: Run, call: Call) -> Invoked:
    try:
        payload = json.loads(params.payload)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--payload is not JSON: {error}.") from error
    settings = call.app.settings
    return await invoked(settings.root, params.name, params.id, payload, with_env_file(params.env, settings.environ))


async def invoked(root: Path, name: str, id: str, payload: Any, env: Mapping[str, str]) -> Invoked:
    if name not in (found := discover_handlers(root)):
        raise NotFoundError(
            f"There is no handler {name!r} in {root / FOLDER}. There are: {', '.join(found) or 'none'}."
        )
    id = id or new_id()
    return Invoked(True, name, id, await invoke_handler(load_handler(found[name]), payload, id=id, env=env))
