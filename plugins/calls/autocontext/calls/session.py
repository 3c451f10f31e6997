"""The model calls of one job, billed to one account under one ceiling."""

import asyncio
from collections.abc import Callable
from typing import Protocol, Self
from uuid import uuid4
from weakref import WeakValueDictionary

import attrs

from autocontext import Backend
from autocontext.app import App
from autocontext.calls.backoff import Backoff
from autocontext.calls.budget import DEFAULT_MAX_CALLS, Budget, Ceiling
from autocontext.calls.crew import current_crew
from autocontext.calls.ledger import Bill, Ledger
from autocontext.calls.model import Connection, RoleModel
from autocontext.calls.routes import ModelRef, Route
from autocontext.calls.throttle import Throttle
from autocontext.errors import InputError
from autocontext.models import Provider
from autocontext.operations import Call, Listener
from autocontext.records import Json, digest


class AgentLog(Protocol):
    def prompted(self, prompt: str, role: str, cwd: str = "") -> Json: ...

    def answered(self, asked: Json, text: str, metadata: Json, error: str = "") -> None: ...


class Session:
    def __init__(
        self,
        call: Call,
        account: str = "",
        *,
        concurrency: int | None = None,
        fresh: bool = False,
        ledger: Ledger | None = None,
    ) -> None:
        """A `fresh` session records its calls, and answers none from another account's."""
        self.app: App = call.app
        self.listener: Listener = call.listener
        self.crew = current_crew.get()
        self.account = account or (uuid4().hex if ledger else self.crew.account())
        self.ledger = ledger or self.crew.ledger(self.app.store)
        self.budget = Budget(Ceiling(DEFAULT_MAX_CALLS), self.bill())
        self.on_call: Callable[[], None] = lambda: None
        self.latest: RoleModel | None = None
        """The model that answered last."""
        self.agent_log: AgentLog | None = None
        """Where the calls to an agent's own program are recorded."""
        self.scope = self.account if fresh else ""
        self.concurrency = concurrency or self.app.settings.whole_number("CONCURRENCY")
        self._connections: dict[str, Connection] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._said: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.provider.close()

    def bill(self) -> Bill:
        return self.ledger.bill(self.account)

    async def model(
        self, role: str, route: Route, max_tokens: int | None = None, *, measured: bool = True
    ) -> RoleModel:
        """A model that is being `measured` never falls back, or its score would be that of several."""
        connection = self._connect(route)
        if not route.ref.model:
            route = attrs.evolve(route, ref=attrs.evolve(route.ref, model=await _served(route, connection.provider)))
        for note in route.notes:
            self.say_once(note)
        if route.discovered:
            self.say_once(f"Using {route.ref}, the first ready provider. `autoctx providers` lists the others.")
        spares = [await self.model(role, spare, max_tokens) for spare in (() if measured else route.spares)]
        room = max_tokens or route.preset.max_tokens or connection.provider.max_tokens
        return RoleModel(role, route, room, self, connection, tuple(spares))

    def adopt(self, role: str, ref: ModelRef, provider: Provider) -> RoleModel:
        """Use a provider that the caller made. What it answers holds for this account alone."""
        route = Route(attrs.evolve(ref, base_url=self.account), Backend(ref.provider, "", ""))
        return RoleModel(role, route, provider.max_tokens, self, self._pace(provider, route))

    def turn(self, key: str) -> asyncio.Lock:
        """Identical requests take turns, so that the second finds the first in the ledger."""
        return self._turns.setdefault(key, asyncio.Lock())

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.listener.say(text)

    def _connect(self, route: Route) -> Connection:
        preset = route.preset
        place = digest(
            [route.ref.provider, route.address, route.api_key, preset.options, preset.timeout, preset.max_retries]
        )
        if place not in self._connections:
            self._connections[place] = self._pace(route.open(self.app), route)
        return self._connections[place]

    def _pace(self, provider: Provider, route: Route) -> Connection:
        width = 1 if provider.stateful else self.concurrency or provider.concurrency
        most = width if self.concurrency else max(width, provider.most_concurrency)
        retries = route.preset.max_retries
        attempts = self.app.settings.whole_number("ATTEMPTS") or provider.attempts if retries is None else retries + 1
        return Connection(provider, width, most, Throttle(width, most), Backoff(attempts))


async def _served(route: Route, provider: Provider) -> str:
    """The only model of a server, or the first of one that was found unasked."""
    served = await provider.models()
    if len(served) != 1 and not (served and route.discovered and route.backend.kind == "server"):
        choices = f" It serves: {', '.join(served[:20])}." if served else " It lists none."
        raise InputError(
            f"Name a model for {route.ref.provider} with --model or AUTOCONTEXT_AGENT_DEFAULT_MODEL.{choices}"
        )
    return served[0]
