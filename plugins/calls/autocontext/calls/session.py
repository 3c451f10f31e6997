"""Wraps every provider, once, in events, ledger, budget and retries."""

import asyncio
import itertools
import time
from collections.abc import Callable
from typing import Self
from uuid import uuid4
from weakref import WeakValueDictionary

import attrs

from autocontext import Backend, logs
from autocontext.app import App
from autocontext.calls.backoff import Backoff
from autocontext.calls.budget import DEFAULT_MAX_CALLS, Budget, Ceiling, most_usage
from autocontext.calls.events import announce_reply, announce_request
from autocontext.calls.ledger import Bill, Charge, Ledger, SqliteLedger
from autocontext.calls.routes import ModelRef, Route
from autocontext.errors import CallError, InputError, ProviderError, TransientError
from autocontext.models import Endpoint, Provider, Reply, Request, Usage
from autocontext.records import digest
from autocontext.redaction import without_secrets

DEFAULT_ATTEMPTS = 8


@attrs.frozen
class _Connection:
    provider: Provider
    width: int
    slots: asyncio.Semaphore
    backoff: Backoff


class Session:
    """The model calls of one job, billed to one account under one ceiling."""

    def __init__(self, app: App, account: str = "", *, concurrency: int | None = None, fresh: bool = False) -> None:
        """A `fresh` session records its calls, and answers none from another account's."""
        self.app = app
        self.account = account or uuid4().hex
        self.ledger: Ledger = SqliteLedger(app.store)
        self.budget = Budget(Ceiling(DEFAULT_MAX_CALLS), self.bill())
        self.on_call: Callable[[], None] = lambda: None
        self.scope = self.account if fresh else ""
        self._concurrency = concurrency or app.settings.whole_number("CONCURRENCY")
        self._connections: dict[tuple[str, str, str], _Connection] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for connection in self._connections.values():
            await connection.provider.close()

    def bill(self) -> Bill:
        return self.ledger.bill(self.account)

    async def model(self, role: str, route: Route, max_tokens: int | None = None) -> "RoleModel":
        connection = self._connect(route)
        ref = route.ref
        if not ref.model:
            served = await connection.provider.models()
            if len(served) != 1:
                choices = f" It serves: {', '.join(served[:20])}." if served else ""
                raise InputError(
                    f"Name a model for {ref.provider} with --model or AUTOCONTEXT_AGENT_DEFAULT_MODEL.{choices}"
                )
            ref = attrs.evolve(ref, model=served[0])
        route = attrs.evolve(route, ref=ref)
        return RoleModel(role, route, max_tokens or connection.provider.max_tokens, self, connection)

    def adopt(self, role: str, ref: ModelRef, provider: Provider) -> "RoleModel":
        """Use a provider that the caller made. What it answers holds for this account alone."""
        route = Route(attrs.evolve(ref, base_url=self.account), Backend(ref.provider, "", ""), api_key="")
        return RoleModel(role, route, provider.max_tokens, self, self._pace(provider))

    def turn(self, key: str) -> asyncio.Lock:
        """Identical requests take turns, so that the second finds the first in the ledger."""
        return self._turns.setdefault(key, asyncio.Lock())

    def _connect(self, route: Route) -> _Connection:
        place = (route.ref.provider, route.ref.base_url, route.api_key)
        if place not in self._connections:
            settings = self.app.settings
            endpoint = Endpoint(route.ref.base_url, route.api_key)
            if timeout := settings.whole_number("TIMEOUT"):
                endpoint = attrs.evolve(endpoint, timeout=timeout)
            self._connections[place] = self._pace(self.app.plugins.load(route.backend)(endpoint))
        return self._connections[place]

    def _pace(self, provider: Provider) -> _Connection:
        width = self._concurrency or provider.concurrency
        backoff = Backoff(self.app.settings.whole_number("ATTEMPTS") or DEFAULT_ATTEMPTS)
        return _Connection(provider, width, asyncio.Semaphore(width), backoff)


@attrs.frozen
class RoleModel:
    role: str
    route: Route
    max_tokens: int
    _session: Session
    _connection: _Connection

    @property
    def ref(self) -> ModelRef:
        return self.route.ref

    @property
    def name(self) -> str:
        return self.ref.model

    @property
    def concurrency(self) -> int:
        return self._connection.width

    @property
    def priced(self) -> bool:
        return self.cost(Usage()) is not None

    def cost(self, usage: Usage) -> float | None:
        return self._connection.provider.cost(self.ref.model, usage)

    def most_cost(self, request: Request) -> float | None:
        return self._connection.provider.cost(request.model or self.name, most_usage(request))

    async def complete(self, request: Request) -> Reply:
        session = self._session
        request = attrs.evolve(
            request, model=request.model or self.ref.model, max_tokens=request.max_tokens or self.max_tokens
        )
        request = announce_request(session.app.bus, self.role, self.ref.provider, request)
        key = digest([self.ref.provider, self.ref.base_url, session.scope, request])
        async with session.turn(key):
            reply = session.ledger.recall(key) or await self._persist(key, request)
        return announce_reply(session.app.bus, self.role, self.ref.provider, request, reply)

    async def _persist(self, key: str, request: Request) -> Reply:
        self.route.require_key()
        backoff = self._connection.backoff
        most_usd = self.most_cost(request)
        if most_usd is None and self._session.budget.ceiling.usd is not None:
            raise ProviderError(f"The price of {request.model} is unknown, so the cost ceiling cannot be kept.")
        charge = Charge(self._session.account, key, self.role, f"{self.ref.provider}/{request.model}", most_usd)
        async with self._connection.slots:
            for attempt in itertools.count(1):
                await backoff.wait()
                try:
                    reply = await self._attempt(charge, request)
                except TransientError as error:
                    backoff.failed(error, attempt)
                else:
                    break
        backoff.succeeded()
        logs.logger().debug("call", role=self.role, model=request.model, usage=reply.usage, seconds=reply.seconds)
        self._session.on_call()
        return reply

    async def _attempt(self, charge: Charge, request: Request) -> Reply:
        ledger, budget, provider = self._session.ledger, self._session.budget, self._connection.provider
        held = charge.most_usd or 0.0
        await budget.reserve(held)
        paid: float | None = held
        try:
            entry = ledger.open(charge)
            started = time.monotonic()
            try:
                reply = await provider.complete(request)
            except (ProviderError, CallError) as error:
                if not getattr(error, "billable", False):
                    ledger.void(entry)
                    paid = None
                raise
            # Without reported usage, the most that the call could have cost stands.
            if (cost := reply.cost_usd) is None:
                cost = provider.cost(request.model, reply.usage) if reply.usage.tokens_in else charge.most_usd
            text = without_secrets(reply.text).encode(errors="replace").decode()
            reply = attrs.evolve(reply, text=text, cost_usd=cost, seconds=time.monotonic() - started)
            ledger.settle(entry, reply)
            paid = cost or 0.0
            return reply
        finally:
            budget.settle(held, paid)
