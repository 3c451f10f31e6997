"""Who does the task: a model given a prompt, or the user's program given its components."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import attrs

from autocontext.calls import total_cost
from autocontext.conversation import GAP, spell, turns_of
from autocontext.errors import CallError
from autocontext.evolve.programs import Program, Returned
from autocontext.knowledge import Renderer
from autocontext.models import Message, Model, Reply, Request, Turn, Usage, plain
from autocontext.records import Json, loads
from autocontext.scenario import Case, Score, input_text
from autocontext.text import without_thinking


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
        turns = turns_of(case.inputs[renderer.conversation]) if renderer.conversation else []
        if GAP not in turns:
            return await self._answer(renderer, case.inputs, case.key)
        said: list[Turn] = []
        attempts = []
        for turn in (*turns, GAP):
            if turn == GAP:
                attempts.append(
                    await self._answer(renderer, case.inputs | {renderer.conversation: spell(said)}, case.key)
                )
            said.append(Turn("assistant", attempts[-1].output or "…") if turn == GAP else turn)
        transcript = "\n".join(f"{turn.role}: {turn.content}" for turn in said[:-1])
        return Attempt(attempts[-1].output, total_of([attempt.reply for attempt in attempts]), transcript)

    async def _answer(self, renderer: Renderer, inputs: Mapping[str, str], row: str) -> Attempt:
        reply = await self.model.complete(Request(renderer.messages(inputs, row), renderer.schema))
        if reply.stop == "truncated" and not without_thinking(reply.text):
            raise CallError("The model used up its tokens before it answered. Raise --max-tokens.")
        return Attempt(renderer.answer(reply.text), reply)


def total_of(replies: Sequence[Reply]) -> Reply:
    """The last reply, at the expense of all."""
    return attrs.evolve(
        replies[-1],
        usage=sum((reply.usage for reply in replies), Usage()),
        cost_usd=total_cost([reply.cost_usd for reply in replies]),
        seconds=sum(reply.seconds for reply in replies),
    )


def replies_needed(renderer: Renderer, cases: Iterable[Case]) -> int:
    """The most calls that answering one of these cases takes."""
    chat = "" if renderer.parts else renderer.conversation
    return 1 + max((turns_of(case.inputs[chat]).count(GAP) for case in cases if chat), default=0)


@attrs.frozen
class Programmed:
    model: Model
    program: Program

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        if self.program.metered and self.program.dearest is None:
            # Until something is known of what a case costs, only one is risked at a time.
            async with self.program.first_case:
                if self.program.dearest is None:
                    return await self._attempt(renderer, case)
        return await self._attempt(renderer, case)

    async def _attempt(self, renderer: Renderer, case: Case) -> Attempt:
        described: Json = {"input": input_text(case.inputs), "inputs": case.inputs, "expected": case.expected}
        if renderer.conversation:
            described["messages"] = plain(turns_of(case.inputs[renderer.conversation]))
        given = {"context": renderer.components(case.inputs), "case": described}
        reply = await self.model.complete(Request((Message("user", json.dumps(given)),)))
        self.program.dearest = max(self.program.dearest or 0, reply.cost_usd or 0)
        returned = loads(reply.text, Returned)
        if returned.fault:
            raise CallError(returned.fault)
        score = None if returned.score is None else Score(returned.score)
        return Attempt(returned.output.strip(), reply, returned.trace, score, returned.feedback)
