"""Who does the task: a model given a prompt, or the user's program given its components."""

import asyncio
import json
from typing import Protocol

import attrs

from autocontext.errors import CallError
from autocontext.evolve.programs import Program, Returned
from autocontext.knowledge import Renderer
from autocontext.models import Message, Model, Reply, Request
from autocontext.records import loads
from autocontext.scenario import Case, Score, input_text


@attrs.frozen
class Attempt:
    output: str
    reply: Reply
    trace: str = ""
    score: Score | None = None
    """The competitor's own, which takes the place of a scorer's."""
    feedback: str = ""


class Competitor(Protocol):
    async def attempt(self, renderer: Renderer, case: Case) -> Attempt: ...


@attrs.frozen
class Prompted:
    model: Model

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        reply = await self.model.complete(Request(renderer.messages(case.inputs), renderer.schema))
        if reply.stop == "truncated" and not reply.text.strip():
            raise CallError("The model used up its tokens before it answered. Raise --max-tokens.")
        return Attempt(renderer.answer(reply.text), reply)


@attrs.frozen
class Programmed:
    model: Model
    program: Program
    _first: asyncio.Lock = attrs.field(factory=asyncio.Lock, init=False)

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        if self.program.metered and self.program.dearest is None:
            # Until something is known of what a case costs, only one is risked at a time.
            async with self._first:
                if self.program.dearest is None:
                    return await self._attempt(renderer, case)
        return await self._attempt(renderer, case)

    async def _attempt(self, renderer: Renderer, case: Case) -> Attempt:
        given = {
            "context": renderer.components(case.inputs),
            "case": {"input": input_text(case.inputs), "inputs": case.inputs, "expected": case.expected},
        }
        reply = await self.model.complete(Request((Message("user", json.dumps(given)),)))
        self.program.dearest = max(self.program.dearest or 0, reply.cost_usd or 0)
        returned = loads(reply.text, Returned)
        if returned.fault:
            raise CallError(returned.fault)
        score = None if returned.score is None else Score(returned.score)
        return Attempt(returned.output.strip(), reply, returned.trace, score, returned.feedback)
