"""Any backend, for a Python program of the user's own."""

import asyncio
import atexit
import queue
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import batched
from typing import Any, Self

import attrs

from autocontext.app import App
from autocontext.background import submit, wait
from autocontext.calls.budget import Ceiling
from autocontext.calls.caching import diagnose
from autocontext.calls.discovery import chain
from autocontext.calls.ledger import Bill, Tally
from autocontext.calls.model import RoleModel
from autocontext.calls.options import ModelOptions
from autocontext.calls.presets import Preset
from autocontext.calls.prompting import Prompt, request_of
from autocontext.calls.roles import Roles
from autocontext.calls.routes import Route
from autocontext.calls.session import AgentLog, Session
from autocontext.models import OnText, Reply, Request
from autocontext.operations import Call
from autocontext.terminal import Terminal

Choice = str | Mapping[str, object]
EMBEDDING_BATCH = 96
CLOSING_SECONDS = 5


def create_provider(
    provider: Choice | Sequence[Choice] = "",
    *,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int | None = None,
    log: AgentLog | None = None,
    **settings: object,
) -> Client:
    """A backend or preset by name, a list of them to fall back through, or with none the one that is configured.

    `settings` are those of a preset, such as `model`, `api_key` and `base_url`, and apply to the first of a list.
    Calls to an agent's own program are recorded in `log`, a `SessionLog`.
    """
    return Client(_presets(provider, settings), max_calls, max_cost, concurrency, log)


async def route_to(app: App, provider: Choice | Sequence[Choice]) -> Route:
    return await _route(app, _presets(provider, {}))


def _presets(provider: Choice | Sequence[Choice], settings: Mapping[str, object]) -> list[Preset]:
    def wish(choice: Choice) -> dict[str, object]:
        named = (
            zip(("provider", "model"), choice.split(":", "," not in choice), strict=False)
            if isinstance(choice, str)
            else choice.items()
        )
        return dict(named)

    first, *rest = map(wish, [provider] if isinstance(provider, str | Mapping) else provider or [""])
    first |= {name: value for name, value in settings.items() if value != ""}
    return [Preset.of(given, "The provider's settings") for given in (first, *rest)]


def complete(prompt: Prompt, *, provider: Choice | Sequence[Choice] = "", model: str = "", **options: Any) -> str:
    """One reply's text. `options` are those of `Client.complete`."""
    with create_provider(provider, model=model) as client:
        return client.complete(prompt, **options).text


class Client:
    """Threads may share one. It stores nothing, and answers nothing from a cache of its own."""

    def __init__(
        self,
        presets: Sequence[Preset],
        max_calls: int | None,
        max_cost: float | None,
        concurrency: int | None,
        log: AgentLog | None,
    ) -> None:
        self._session = Session(Call(App(), Terminal()), concurrency=concurrency, ledger=Tally())
        self._session.agent_log = log
        self._latest: list[tuple[Request, Reply, float]] = []
        self._model = wait(self._open(presets, max_calls, max_cost))
        atexit.register(self.close)

    @property
    def model(self) -> str:
        """The first choice, as `provider/model`. A reply's `model` says who gave it."""
        return str(self._model.ref)

    @property
    def bill(self) -> Bill:
        return self._session.bill()

    @property
    def cache_report(self) -> str:
        """Why the latest call did or did not use the provider's prompt cache."""
        if not self._latest:
            return "unknown: no call has been made"
        (request, reply, now), (previous, _, then) = self._latest[-1], self._latest[0]
        return diagnose(request, reply.usage, previous if len(self._latest) > 1 else None, now - then)

    def complete(self, prompt: Prompt, **options: Any) -> Reply:
        """`options`: system, images, tools, schema, max_tokens, temperature, effort, workspace and session."""
        return wait(self._ask(request_of(prompt, **options)))

    async def ask(self, prompt: Prompt, *, on_text: OnText | None = None, **options: Any) -> Reply:
        """`complete` for async code. `on_text` is called on the caller's loop."""
        loop = asyncio.get_running_loop()

        def relay(text: str) -> None:
            if on_text:
                loop.call_soon_threadsafe(on_text, text)

        return await asyncio.wrap_future(submit(self._ask(request_of(prompt, **options), relay if on_text else None)))

    def stream(self, prompt: Prompt, **options: Any) -> Streamed:
        pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        future = submit(self._ask(request_of(prompt, **options), pieces.put))
        future.add_done_callback(lambda _: pieces.put(None))
        return Streamed(pieces, future)

    def embed(self, texts: Sequence[str], *, model: str = "") -> list[list[float]]:
        texts = [texts] if isinstance(texts, str) else texts
        batches = batched(texts, EMBEDDING_BATCH, strict=False)
        return [vector for batch in batches for vector in wait(self._model.embed(batch, model)).vectors]

    def close(self) -> None:
        atexit.unregister(self.close)
        with suppress(TimeoutError):
            submit(self._session.close()).result(CLOSING_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _open(self, presets: Sequence[Preset], max_calls: int | None, max_cost: float | None) -> RoleModel:
        route = await _route(self._session.app, presets)
        route.require_key()
        model = await self._session.model("agent", route, measured=False)
        ceiling = Ceiling.of(sys.maxsize if max_calls is None else max_calls, max_cost, [model])
        self._session.budget.ceiling = attrs.evolve(ceiling, usd=max_cost)
        return model

    async def _ask(self, request: Request, on_text: OnText | None = None) -> Reply:
        reply = await self._model.complete(request, on_text)
        self._latest = [*self._latest[-1:], (request, reply, time.monotonic())]
        return reply


@attrs.frozen
class Streamed:
    """Iterate for the text. Leaving the loop early cancels the call."""

    _pieces: queue.SimpleQueue[str | None]
    _future: Future[Reply]

    def __iter__(self) -> Iterator[str]:
        try:
            yield from iter(self._pieces.get, None)
            self._pieces.put(None)
            self._future.result()
        finally:
            self._future.cancel()

    @property
    def reply(self) -> Reply:
        return self._future.result()


async def _route(app: App, presets: Sequence[Preset]) -> Route:
    first = presets[0]
    roles = Roles(
        app, ModelOptions(provider=first.provider, model=first.model, base_url=first.base_url, api_key=first.api_key)
    )
    if first.provider and "," not in first.provider:
        routes = [await roles.directory.route(preset) for preset in presets]
        if first.base_url:
            routes[0].require_address(first.base_url.rstrip("/"))
        return await chain(roles.directory, routes)
    route = await roles.route("agent")
    return attrs.evolve(route, preset=route.preset.updated(first))
