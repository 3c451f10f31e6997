"""Wraps every provider, once, in events, fallback, ledger, retries and budget."""

import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

import attrs

from autocontext import logs
from autocontext.calls.backoff import Backoff
from autocontext.calls.breaker import Breaker
from autocontext.calls.budget import most_usage
from autocontext.calls.events import announce_reply, announce_request
from autocontext.calls.ledger import Charge
from autocontext.calls.routes import ModelRef, Route
from autocontext.calls.throttle import Throttle
from autocontext.errors import (
    BlockedError,
    BudgetError,
    CallError,
    PluginError,
    ProviderError,
    RejectedError,
    TransientError,
)
from autocontext.extensions import HookEvents
from autocontext.models import Embeddings, Message, OnText, Provider, Reply, Request, Usage
from autocontext.plugins import describe
from autocontext.records import digest, unstructure
from autocontext.redaction import StreamRedactor, redact, without_secrets

if TYPE_CHECKING:
    from autocontext.calls.session import Session

TOO_MANY_REQUESTS = 429
LEAST_HELD = 0.01
"""For a call whose cost is told only afterwards, so that a ceiling that is spent stops it."""
Fit = Callable[[Request, "RoleModel"], Request]
_LACKS = {
    "tools": "takes no tools from its caller",
    "images": "takes no images",
    "agent": "is no agent, so it has no workspace or session",
}


@attrs.frozen
class Connection:
    provider: Provider
    width: int
    most_width: int
    throttle: Throttle
    backoff: Backoff
    breakers: defaultdict[str, Breaker] = attrs.Factory(lambda: defaultdict(Breaker))
    """By model."""


@attrs.define
class _Stream:
    on_text: OnText
    begun: bool = False
    _redactor: StreamRedactor = attrs.Factory(StreamRedactor)

    def feed(self, piece: str) -> None:
        self.begun |= bool(piece)
        self._pass_on(self._redactor.feed(piece))

    def finish(self, reply: Reply) -> None:
        """A reply from the ledger has yet to be passed on."""
        self._pass_on(self._redactor.flush() if self.begun else reply.text)

    def _pass_on(self, text: str) -> None:
        if text:
            self.on_text(text)


@attrs.frozen
class RoleModel:
    role: str
    route: Route
    max_tokens: int
    _session: Session
    _connection: Connection
    spares: tuple[RoleModel, ...] = ()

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
    def most_concurrency(self) -> int:
        return self._connection.most_width

    @property
    def priced(self) -> bool:
        return self.cost(Usage()) is not None

    @property
    def reports_cost(self) -> bool:
        return "cost" in self.features

    @property
    def metered(self) -> bool:
        """Whether its cost can be held to a ceiling."""
        return self.priced or self.reports_cost

    @property
    def features(self) -> frozenset[str]:
        return self._connection.provider.features

    @property
    def provider(self) -> Provider:
        """What is sent through this directly is not wrapped."""
        return self._connection.provider

    def billed_to(self, session: Session) -> RoleModel:
        """On the same connections."""
        return attrs.evolve(self, session=session, spares=tuple(spare.billed_to(session) for spare in self.spares))

    def cost(self, usage: Usage, model: str = "") -> float | None:
        if price := self.route.preset.price:
            return (usage.tokens_in * price.input + usage.tokens_out * price.output) / 1e6
        return self._connection.provider.cost(model or self.name, usage)

    def most_cost(self, request: Request) -> float | None:
        return self.cost(most_usage(request), request.model)

    async def complete(self, request: Request, on_text: OnText | None = None, fit: Fit | None = None) -> Reply:
        """With `on_text` the reply is streamed, and a failure after the first text is not retried.

        `fit` adapts the request to whichever model is to take it.
        """
        stream = _Stream(on_text) if on_text else None
        *others, last = self, *self.spares
        request = attrs.evolve(request, model="") if others else request
        for model in others:
            breaker = model._connection.breakers[model.name]
            if not breaker.admits():
                continue
            try:
                reply = await model._answer(fit(request, model) if fit else request, stream, patient=False)
            except (ProviderError, CallError) as error:
                if not isinstance(error, RejectedError):
                    breaker.failed()
                if stream and stream.begun:
                    raise
                self._session.say_once(f"Falling back from {model.ref}: {redact(str(error))}")
            else:
                breaker.succeeded()
                return reply
        return await last._answer(fit(request, last) if fit else request, stream, patient=True)

    async def embed(self, texts: Sequence[str], model: str = "") -> Embeddings:
        """It never falls back: two models' vectors cannot be compared."""
        announce = partial(announce_request, self._session.app.bus, "embedding", self.ref.provider)
        turns = [announce(Request((Message("user", text),), model=model or self.name)).turns[-1] for text in texts]
        request, texts = Request(tuple(turns), model=model or self.name), [turn.content for turn in turns]
        found: list[Embeddings] = []

        async def send() -> Reply:
            found.append(await self._connection.provider.embed(request.model, texts))
            return Reply("", found[-1].usage)

        await self._persist(uuid4().hex, request, send)
        if len(found[-1].vectors) != len(texts):
            raise CallError(f"{self.ref.provider} sent {len(found[-1].vectors)} vectors for {len(texts)} texts.")
        return found[-1]

    async def _answer(self, request: Request, stream: _Stream | None, *, patient: bool) -> Reply:
        session, provider, preset = self._session, self._connection.provider, self.route.preset
        request = attrs.evolve(
            request,
            model=request.model or self.name,
            max_tokens=request.max_tokens or self.max_tokens,
            temperature=(preset.temperature or 0.0) if request.temperature is None else request.temperature,
            effort=request.effort or self.ref.effort,
        )
        request = announce_request(session.app.bus, self.role, self.ref.provider, request)
        for need in _needs(request) - provider.features:
            raise RejectedError(f"{self.ref.provider} {_LACKS[need]}.")
        # A handler that may change or block the reply has it before anyone else does.
        live = None if session.app.bus.hears(HookEvents.AFTER_PROVIDER_RESPONSE) else stream
        send = partial(provider.stream, request, live.feed) if live else partial(provider.complete, request)
        key, recalls = "", session.ledger.remembers and not (request.workspace or request.session)
        if recalls:
            key = digest([self.ref.provider, self.ref.base_url, preset.options, session.scope, request])
        persist = partial(self._persist, key, request, partial(self._recorded, request, send), stream, patient=patient)
        async with session.turn(key) if recalls else nullcontext():
            reply = (recalls and session.ledger.recall(key)) or await persist()
        session.latest = self
        try:
            reply = announce_reply(session.app.bus, self.role, self.ref.provider, request, reply)
        except BlockedError as error:
            error.cost_usd = reply.cost_usd
            raise
        if stream:
            stream.finish(reply)
        return reply

    async def _recorded(self, request: Request, send: Callable[[], Awaitable[Reply]]) -> Reply:
        if not (log := self._session.agent_log) or "agent" not in self.features:
            return await send()
        asked = log.prompted("\n\n".join(message.content for message in request.messages), self.role, request.workspace)
        try:
            reply = await send()
        except BaseException as error:
            log.answered(asked, "", {"model": str(self.ref)}, redact(describe(error)))
            raise
        log.answered(asked, reply.text, {"model": str(self.ref), "usage": unstructure(reply.usage)})
        return reply

    async def _persist(
        self,
        key: str,
        request: Request,
        send: Callable[[], Awaitable[Reply]],
        stream: _Stream | None = None,
        *,
        patient: bool = True,
    ) -> Reply:
        self.route.require_key()
        throttle, backoff = self._connection.throttle, self._connection.backoff
        most_usd = self.most_cost(request)
        ceiling = self._session.budget.ceiling
        if most_usd is None and ceiling.covers_every_call and not self.reports_cost:
            raise ProviderError(f"The price of {request.model} is unknown, so the cost ceiling cannot be kept.")
        charge = Charge(self._session.account, key, self.role, f"{self.ref.provider}/{request.model}", most_usd)
        failure = ""
        for attempt in itertools.count(1):
            async with throttle.slot():
                await backoff.wait()
                await self._session.crew.pace(self.ref.provider)
                started = throttle.now()
                try:
                    reply = await self._attempt(charge, request.model, send)
                except BudgetError as error:
                    if failure:
                        raise BudgetError(f"{failure} It was not tried again: {error}") from error
                    raise
                except TransientError as error:
                    failure = str(error)
                    if error.status == TOO_MANY_REQUESTS:
                        throttle.refused(started)
                        self._session.crew.pause(self.ref.provider, error.wait or 0)
                    if stream and stream.begun:
                        raise CallError(f"The reply broke off. {error}") from error
                    backoff.failed(error, attempt, patient=patient)
                else:
                    throttle.accepted(started)
                    break
        backoff.succeeded()
        logs.logger().debug("call", role=self.role, model=request.model, usage=reply.usage, seconds=reply.seconds)
        self._session.on_call()
        if self.reports_cost and reply.cost_usd is None and ceiling.covers_every_call:
            raise ProviderError(f"{self.ref} reported no cost to hold to a ceiling. Start anew without --max-cost.")
        return reply

    async def _attempt(self, charge: Charge, model: str, send: Callable[[], Awaitable[Reply]]) -> Reply:
        ledger, budget = self._session.ledger, self._session.budget
        held = LEAST_HELD * self.reports_cost if charge.most_usd is None else charge.most_usd
        await budget.reserve(held)
        paid: float | None = None
        try:
            if ledger.remembers:
                await self._session.crew.reserve(charge, budget.ceiling)
            entry, paid = ledger.open(charge), held
            started = time.monotonic()
            try:
                reply = await send()
            except (ProviderError, CallError) as error:
                if not getattr(error, "billable", False):
                    ledger.void(entry)
                    paid = None
                raise
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise PluginError(f"The provider {self.ref.provider} failed: {redact(describe(error))}") from error
            # Without reported usage, the most that the call could have cost stands.
            if (cost := reply.cost_usd) is None:
                cost = self.cost(reply.usage, model) if reply.usage.tokens_in else charge.most_usd
            reply = attrs.evolve(
                reply,
                text=without_secrets(reply.text).encode(errors="replace").decode(),
                tool_calls=tuple(attrs.evolve(c, arguments=without_secrets(c.arguments)) for c in reply.tool_calls),
                cost_usd=cost,
                seconds=time.monotonic() - started,
                model=charge.model,
            )
            ledger.settle(entry, reply)
            paid = cost or 0.0
            return reply
        finally:
            budget.settle(held, paid)


def _needs(request: Request) -> set[str]:
    present = {
        "tools": request.tools,
        "images": any(message.images for message in request.messages),
        "agent": request.workspace or request.session,
    }
    return {need for need, value in present.items() if value}
