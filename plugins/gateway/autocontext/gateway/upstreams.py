"""Who answers: a backend, or an agent."""

import re
import sys
from collections import OrderedDict
from contextlib import suppress
from copy import copy

import attrs

from autocontext.agents import Agent
from autocontext.calls import Ceiling, RoleModel, Session, Tally
from autocontext.errors import AutoctxError, CallError
from autocontext.extensions import HookEvents
from autocontext.models import Message, OnText, Reply, Request, Stop
from autocontext.operations import Call
from autocontext.records import digest, dumps

ANY_MODEL = "default"
"""A client's way to leave the choice to us."""
TURNS_REMEMBERED = 2000
_RANDOM_ID = re.compile(r"[A-Za-z\d]{8}$")

_PROVIDER_EVENTS = (HookEvents.BEFORE_PROVIDER_REQUEST, HookEvents.AFTER_PROVIDER_RESPONSE)


class Upstream:
    """A client cannot send back what its protocol has no place for, such as signed reasoning, so that is kept here."""

    def __init__(self) -> None:
        self._turns: OrderedDict[str, list[Message]] = OrderedDict()

    async def models(self) -> list[str]:
        raise NotImplementedError

    async def model_for(self, asked: str) -> str:
        raise NotImplementedError

    async def answer(self, request: Request, on_text: OnText | None) -> Reply:
        past, restored = _Past(), list[Message]()
        for said in request.messages:
            restored += self._turns.get(past.key(said), [said])
            past.add(said)
        reply, turn = await self._answer(attrs.evolve(request, messages=tuple(restored)), on_text)
        if reply.tool_calls:
            self._turns[past.key(reply.message)] = turn
            if len(self._turns) > TURNS_REMEMBERED:
                self._turns.popitem(last=False)
        return reply

    async def _answer(self, request: Request, on_text: OnText | None) -> tuple[Reply, list[Message]]:
        """With the messages that the reply stands for."""
        raise NotImplementedError


class Backend(Upstream):
    def __init__(self, call: Call, model: RoleModel, *, forced: bool) -> None:
        """A `forced` model answers whichever is asked for."""
        super().__init__()
        session = Session(call, ledger=Tally())
        session.budget.ceiling = Ceiling(sys.maxsize)
        self.model, self._forced, self._served = model.billed_to(session), forced, list[str]()
        self._hooked = any(map(call.app.bus.hears, _PROVIDER_EVENTS))

    @property
    def spare(self) -> Backend:
        first, *rest = self.model.spares
        (other := copy(self)).model = attrs.evolve(first, spares=tuple(rest))
        return other

    def speaks(self, path: str) -> bool:
        return path in self.model.provider.relays

    def passes_through(self, path: str) -> bool:
        """A hook that masks or blocks would never see a call that is passed through whole."""
        return self.speaks(path) and not self._hooked

    def as_asked(self, asked: str) -> bool:
        return not (self._forced or asked in ("", ANY_MODEL))

    async def models(self) -> list[str]:
        if not (self._served or self._forced):
            with suppress(AutoctxError):
                self._served = await self.model.provider.models()
        own = [self.model.name] * (self.model.name != ANY_MODEL)
        return list(dict.fromkeys([*own, *self._served])) or [ANY_MODEL]

    async def model_for(self, asked: str) -> str:
        """Across protocols, the name that a client gives is most often another maker's."""
        if self._forced or asked == self.model.name != ANY_MODEL:
            return self.model.name
        return asked if asked in (served := await self.models()) else served[0]

    async def _answer(self, request: Request, on_text: OnText | None) -> tuple[Reply, list[Message]]:
        model = self.model
        if most := model.route.preset.max_tokens:
            request = attrs.evolve(request, max_tokens=min(request.max_tokens, most))
        # With spares, a request's own model is not looked at.
        named = attrs.evolve(model.route, ref=attrs.evolve(model.ref, model=request.model or model.name))
        reply = await attrs.evolve(model, route=named).complete(request, on_text)
        return reply, [reply.message]


class Hosted(Upstream):
    """An agent runs its own tools, and hands back only the calls to its client's."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self._agent = agent

    async def models(self) -> list[str]:
        return [self._agent.name]

    async def model_for(self, asked: str) -> str:
        return self._agent.name

    async def _answer(self, request: Request, on_text: OnText | None) -> tuple[Reply, list[Message]]:
        tools = () if request.tool_choice == "none" else request.tools
        shape = [Message("system", f"Answer with only JSON of this schema: {dumps(request.schema)}")]
        said = [*shape * bool(request.schema), *request.messages]
        task = self._agent.reply_to(said, client_tools=tools, unattended=True)
        try:
            async for piece in task.texts():
                if on_text:
                    on_text(piece)
            result = await task
        except AutoctxError as error:
            error.cost_usd = (error.cost_usd or 0) + (task.spent.cost_usd or 0)
            raise
        finally:
            task.cancel()
        if result.state == "cancelled":
            raise CallError("The agent's task was cancelled.")
        turn = [event.data["message"] async for event in task if event.type == "message" and not event.depth]
        stop: Stop = "tool_calls" if result.handed else "complete"
        return Reply(result.text, result.usage, stop, result.cost_usd, tool_calls=result.handed), turn


@attrs.define
class _Past:
    """Some servers number their calls from 0, so only the whole conversation tells one user's turn from another's."""

    system: str = ""
    rest: str = ""

    def add(self, said: Message) -> None:
        if said.role == "system":
            self.system = digest([self.system, said.content])
        else:
            self.rest = digest([self.rest, said.role, said.content, said.images, _calls(said)])

    def key(self, said: Message) -> str:
        # A system prompt may vary within a conversation, so it counts only where it has to.
        unique = all(_RANDOM_ID.search(call.id) for call in said.tool_calls)
        return digest(["" if unique else self.system, self.rest, _calls(said)]) if said.tool_calls else ""


def _calls(said: Message) -> list[object]:
    return [(call.id, call.name, call.parsed) for call in said.tool_calls]
