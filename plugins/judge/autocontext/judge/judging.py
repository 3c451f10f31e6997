"""One verdict from a model, with the judge's events around each attempt."""

import attrs

from autocontext.calls import ask_json
from autocontext.errors import CallError
from autocontext.extensions import Bus, HookEvents
from autocontext.judge.rubric import SYSTEM, Rubric, Submission
from autocontext.models import Message, Model, Reply, Request
from autocontext.records import unstructure
from autocontext.scenario import Score

ATTEMPTS = 3
MARKERS = "<!-- JUDGE_RESULT_START -->", "<!-- JUDGE_RESULT_END -->"
"""Extensions may wrap a verdict in these."""


async def assess(model: Model, bus: Bus, rubric: Rubric, submission: Submission) -> Score:
    messages = Message("system", SYSTEM), Message("user", rubric.question(submission))
    try:
        return await ask_json(
            _Announced(model, bus, rubric, submission),
            messages,
            rubric.schema,
            lambda reply: rubric.read(reply, submission.output),
            attempts=ATTEMPTS,
        )
    except CallError as error:
        raise CallError(f"The judge gave no score. {error}") from error


@attrs.define
class _Announced:
    model: Model
    bus: Bus
    rubric: Rubric
    submission: Submission
    attempt: int = 0

    @property
    def name(self) -> str:
        return self.model.name

    async def complete(self, request: Request) -> Reply:
        system, question, *corrections = request.messages
        asked = self.bus.announce(
            HookEvents.BEFORE_JUDGE,
            task_prompt=self.submission.task,
            agent_output=self.submission.output,
            reference_context=self.submission.reference or None,
            required_concepts=None,
            calibration_examples=list(unstructure(self.rubric.calibration)) or None,
            pinned_dimensions=[dimension.name for dimension in self.rubric.dimensions] or None,
            system_prompt=system.content,
            user_prompt=question.content,
            model=self.name,
            temperature=request.temperature or 0.0,
            sample_index=0,
            attempt=self.attempt,
        )
        messages = (Message("system", asked["system_prompt"]), Message("user", asked["user_prompt"]), *corrections)
        reply = await self.model.complete(
            attrs.evolve(request, messages=messages, model=asked["model"], temperature=asked["temperature"] or None)
        )
        answered = self.bus.announce(
            HookEvents.AFTER_JUDGE,
            request=asked,
            response_text=reply.text,
            model=asked["model"],
            sample_index=0,
            attempt=self.attempt,
        )
        self.attempt += 1
        text = str(answered["response_text"]).strip().removeprefix(MARKERS[0]).removesuffix(MARKERS[1])
        return attrs.evolve(reply, text=text)
