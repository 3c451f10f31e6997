"""A whole gateway: the models' APIs, AG-UI, A2A and its own few routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import attrs
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from autocontext.agents import Agent, Event, create_agent
from autocontext.calls import ModelOptions, RoleModel, Roles, Session, Tally
from autocontext.errors import InputError
from autocontext.evolve import APP
from autocontext.gateway.clerk import Clerk
from autocontext.gateway.options import Options
from autocontext.gateway.outlet import Endpoint, Outlet, complaint, guarded
from autocontext.gateway.proxy import Proxy
from autocontext.gateway.reception import Reception
from autocontext.gateway.upstreams import ANY_MODEL, Backend, Hosted, Upstream
from autocontext.gateway.witness import Witness
from autocontext.operations import Call, parameters
from autocontext.promotion import Registry
from autocontext.records import Json
from autocontext.web import Guard, NotFoundError, token_or_new

CARD = "/.well-known/agent-card.json"
CALLS_AT_ONCE = 4096


@attrs.frozen
class _Invocation:
    tool: str
    args: Json = attrs.Factory(dict)


@asynccontextmanager
async def application(call: Call, options: Options, model: ModelOptions, agent: Agent | None) -> AsyncIterator[Guard]:
    app, say = call.app, call.listener.say
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(Session(call, ledger=Tally()))
        upstream = Hosted(agent) if agent else await _backend(call, session, model)
        clerk = stack.enter_context(Clerk(app, options, upstream, say))
        reception = Reception(app, options, clerk, upstream, say)
        desk = _Desk(call, options, clerk, reception, upstream, stack, agent)
        with clerk.harmless("look up the scenarios"):
            for name in set(options.scenarios).difference(lineup.scenario for lineup in clerk.lineups):
                known = "Nothing of it is" if Registry(app.store).all(name, 1) else "It is not known yet, so nothing is"
                say(f"{name}: {known} active in {options.env}. See `autoctx promotion apply --env {options.env}`.")
        token = token_or_new(options.token or app.settings.get("GATEWAY_TOKEN"))
        routes = [*Proxy(upstream, reception).routes(), *desk.routes()]
        served = Starlette(routes=routes, exception_handlers={HTTPException: _refused})
        say(f"{_described(upstream)} The ceiling is ${options.max_cost:g} a day, on the models whose price is known.")
        yield guarded(served, token, (options.host, *options.allow_hosts), frozenset(("/health", CARD)))


@attrs.define
class _Desk:
    call: Call
    options: Options
    clerk: Clerk
    reception: Reception
    upstream: Upstream
    stack: AsyncExitStack
    given: Agent | None
    _agent: Agent | None = None
    _a2a: ASGIApp | None = None
    _making: asyncio.Lock = attrs.Factory(asyncio.Lock)

    def routes(self) -> list[Route]:
        posts = {"/v1/feedback": self._feedback, "/tools/invoke": self._invoke, "/agui/run": self._agui}
        return [
            *(Route(path, Endpoint(handle), methods=["POST"]) for path, handle in posts.items()),
            Route("/health", Endpoint(lambda _, outlet: outlet.json({"ok": True})), methods=["GET"]),
            Route("/status", Endpoint(self._status), methods=["GET"]),
            *(Route(path, self) for path in (CARD, "/rpc")),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A2A, whose SDK is loaded only if someone asks for it."""
        from autocontext.a2a import a2a_application

        agent = await self._hosted()
        if not self._a2a:
            watch = self._watch(agent)
            served = a2a_application(
                agent, push_hosts=self.options.push_hosts, admit=self.clerk.meter.admit, watch=watch
            )
            self._a2a = await self.stack.enter_async_context(served)
        await self._a2a(scope, receive, send)

    async def _hosted(self) -> Agent:
        """AG-UI and A2A talk to agents, so for them a backend is one with no instructions or tools."""
        if self.given:
            return self.given
        async with self._making:
            if not self._agent:
                made = await asyncio.to_thread(self._bare, await self.upstream.model_for(ANY_MODEL))
                self._agent = await self.stack.enter_async_context(made)
            return self._agent

    def _bare(self, model: str) -> Agent:
        assert isinstance(self.upstream, Backend)
        route = self.upstream.model.route
        reach = {"base_url": route.ref.base_url, "api_key": route.api_key} if not route.ref.preset else {}
        return create_agent(llm={"provider": route.ref.preset or route.ref.provider, "model": model, **reach})

    def _watch(self, agent: Agent) -> partial[Witness]:
        return partial(self.reception.witness, agent.name if self.given else agent.harness.model.name)

    def _charge(self, event: Event) -> None:
        if event.type == "task-end" and not event.depth:
            self.clerk.meter.add(event.data["cost_usd"])

    async def _agui(self, body: Json, outlet: Outlet) -> None:
        from autocontext.gateway.agui import run

        self.clerk.meter.admit()
        agent = await self._hosted()
        await run(agent, body, outlet, partial(self._watch(agent), headers=outlet.request.headers))

    async def _invoke(self, body: Json, outlet: Outlet) -> None:
        asked = parameters(body, _Invocation)
        if not self.given or asked.tool not in (await asyncio.to_thread(self.given.inspect_harness)).tools:
            raise NotFoundError(f"There is no tool {asked.tool!r}.")
        self.clerk.meter.admit()
        task = self.given.invoke(asked.tool, asked.args, on_event=self._charge)
        text = (await task).text
        ends = [event.data["result"] async for event in task if event.type == "tool-end" and not event.depth]
        if not ends or ends[0].is_error:
            raise HTTPException(400 if ends else 403, text)
        await outlet.json({"ok": True, "result": text})

    async def _feedback(self, body: Json, outlet: Outlet) -> None:
        if not isinstance(named := body.pop("id", None), str) or body.keys() & {"file", "trace"}:
            raise InputError(
                "Give the `id` of a reply or of its trace, with thumbs, a rating, a correction or a comment."
            )
        await outlet.json({"ok": True, "trace": await self.clerk.feedback(body | {"trace": named})})

    async def _status(self, _: Json, outlet: Outlet) -> None:
        clerk = self.clerk
        contexts = {
            lineup.scenario: {
                "active": lineup.active and lineup.active.candidate.id,
                "canary": lineup.canary and lineup.canary.candidate.id,
                "feedback": lineup.canary and clerk.referee.standing(lineup.trial),
            }
            for lineup in clerk.lineups
        }
        counts = {"recorded": clerk.recorded, "unrecorded": clerk.lost, "unmatched": self.reception.unmatched}
        await outlet.json(
            {"environment": self.options.env, "contexts": contexts, **counts, "spent_today_usd": clerk.meter.spent}
        )


async def _backend(call: Call, session: Session, options: ModelOptions) -> Backend:
    route = await Roles(call.app, options).route(APP)
    route.require_key()
    # Clients retry by themselves, and should not be kept waiting while we do.
    preset = attrs.evolve(
        route.preset,
        max_retries=route.preset.max_retries or 0,
        max_tokens=options.max_tokens or route.preset.max_tokens,
    )
    ref = attrs.evolve(route.ref, model=route.ref.model or ANY_MODEL)
    if route.address:
        session.concurrency = session.concurrency or CALLS_AT_ONCE
    model = await session.model(APP, attrs.evolve(route, ref=ref, preset=preset), measured=False)
    forced = bool(options.model or ":" in options.provider.partition(",")[0] or call.app.settings.get("APP_MODEL"))
    return Backend(call, model, forced=forced)


def _described(upstream: Upstream) -> str:
    if not isinstance(upstream, Backend):
        return "The agent answers."
    model: RoleModel = upstream.model
    return (
        f"Calls go to {model.ref.provider}."
        if upstream.as_asked("any") and model.provider.relays
        else f"Calls go to {model.ref}."
    )


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse(complaint(request, error.status_code, error.detail), error.status_code)
