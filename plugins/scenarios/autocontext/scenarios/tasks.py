"""An agent task on the search's loop. Its one case is the task, and its context is the best answer so far."""

import json
from functools import cached_property

import attrs

from autocontext import logs
from autocontext.context import Context, Edit, Item
from autocontext.errors import AutoctxError, CallError
from autocontext.evolve import Arena, Attempt, Brief, Proposal, Proposer
from autocontext.extensions import Bus
from autocontext.judge import Assignment, CalibrationExample, Dimension, Rubric, Submission, assess
from autocontext.knowledge import ANSWER, INSTRUCTION, Renderer
from autocontext.models import Message, Model, Reply, Request
from autocontext.records import Json, loads, structure_known
from autocontext.scenario import Case, Score, Scorer, Scoring
from autocontext.text import as_cell, one_line

REVISING_TEMPERATURE = 0.7
_FORMS = {"json_schema": "Reply with JSON alone.", "code": "Reply with the code alone."}
_REVISE = (
    "Write a better answer that meets the judge's objections and keeps what was right. Reply with only that answer."
)
_TEXTS = ("reference_context", "revision_prompt", "sample_input", "context_preparation")


@attrs.frozen(kw_only=True)
class AgentTask:
    task_prompt: str
    judge_rubric: str
    description: str = ""
    output_format: str = "free_text"
    judge_model: str = ""
    max_rounds: int = attrs.field(default=1, validator=[attrs.validators.ge(1), attrs.validators.le(100)])
    quality_threshold: float = attrs.field(default=0.9, validator=[attrs.validators.ge(0), attrs.validators.le(1)])
    reference_context: str = ""
    required_concepts: tuple[str, ...] = ()
    calibration_examples: tuple[CalibrationExample, ...] = ()
    rubric_dimensions: tuple[Dimension, ...] = ()
    revision_prompt: str = ""
    sample_input: str = ""
    context_preparation: str = ""

    @classmethod
    def of(cls, given: Json) -> AgentTask:
        task = structure_known(given | {key: as_cell(given.get(key)) for key in _TEXTS}, cls)
        if not (task.task_prompt.strip() and task.judge_rubric.strip()):
            raise ValueError("its task_prompt and its judge_rubric must not be empty")
        return task

    @property
    def prompt(self) -> str:
        return "\n\n".join(filter(None, (self.task_prompt, self.sample_input, _FORMS.get(self.output_format))))

    def assignment(self, feedback: tuple[CalibrationExample, ...] = ()) -> Assignment:
        concepts = f"\n\nIt must cover: {'; '.join(self.required_concepts)}." if self.required_concepts else ""
        rubric = Rubric(self.judge_rubric + concepts, self.rubric_dimensions, self.calibration_examples + feedback)
        return Assignment(self.prompt, rubric, self.reference_context, self.judge_model)

    async def write(self, model: Model, known: str = "", best: str = "", critique: str = "", attempt: int = 0) -> str:
        """A first answer or, given the best so far, a better one."""
        background = self.reference_context and f"# Reference\n{self.reference_context}"
        system = "\n\n".join(filter(None, (self.context_preparation, background, known)))
        messages = [*([Message("system", system)] if system else []), Message("user", self.prompt)]
        if best:
            asked = f"The rubric:\n{self.judge_rubric}\n\n{critique}\n\n{self.revision_prompt} {_REVISE}"
            messages += [Message("assistant", best), Message("user", asked)]
        request = Request(tuple(messages), temperature=REVISING_TEMPERATURE if best else None, sample=str(attempt))
        if (reply := await model.complete(request)).stop != "complete" or not reply.text.strip():
            raise CallError(
                f"The model's answer was {'empty' if reply.stop == 'complete' else reply.stop}. See --max-tokens."
            )
        return reply.text.strip()


async def judged(assignment: Assignment, output: str, model: Model, bus: Bus) -> Score:
    submission = Submission(assignment.prompt, output, assignment.reference)
    return await assess(_Named(model, assignment.model or model.name), bus, assignment.rubric, submission)


def critique(best: float, objection: str, failed: str = "") -> str:
    setback = failed and f"\n\nAn earlier revision did no better. Of that, the judge said: {failed}"
    return f"A judge scored that {best:.2f}, and said: {objection}{setback}"


class TaskArena(Arena):
    @cached_property
    def spec(self) -> AgentTask:
        return loads(self.task.spec, AgentTask)

    @property
    def calls_per_case(self) -> int:
        return 1

    @property
    def generations(self) -> int:
        return self.spec.max_rounds

    @property
    def start(self) -> Context:
        return Context((Item(INSTRUCTION, "instruction", ""), Item(ANSWER, "parameter", '""')))

    @property
    def proposers(self) -> dict[str, Proposer]:
        return {"revise": self._revise}

    def cases(self, seed: int) -> tuple[list[Case], list[Case]]:
        return [Case({"task": self.spec.prompt})], []

    def competitor(self, model: Model) -> TaskArena:
        return self

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        answer = renderer.context.parameter(ANSWER) or ""
        return Attempt(answer, Reply(""), score=None if answer else Score(0, "Nothing has been written yet."))

    def scorer(self, scoring: Scoring) -> Scorer:
        return _Judge(self.spec.assignment(scoring.calibration), scoring)

    def is_met(self, score: float | None) -> bool:
        return bool(score) and (score or 0) >= self.spec.quality_threshold

    async def _revise(self, brief: Brief) -> list[Proposal]:
        [standing], best = brief.incumbent.outcomes.values(), brief.context.parameter(ANSWER) or ""
        setbacks = [g.samples[0].feedback for g in brief.history[-1:] if g.samples and not g.adopted]
        known = brief.background(
            {"playbook": brief.incumbent.renderer.instruction()}, {"playbook": "What is known"}, "competitor"
        )
        objections = critique(standing.score or 0, standing.feedback, *setbacks)
        try:
            answer = await self.spec.write(
                brief.setting.models["competitor"], known, best, objections, len(brief.history)
            )
        except CallError as error:
            if not best:
                raise
            logs.logger().warning("lost a revision", error=str(error))
            return []
        edit = Edit(
            f"{'Revise' if best else 'Write'} the answer: {one_line(answer, 200)}",
            (Item(ANSWER, "parameter", json.dumps(answer)),),
        )
        return (
            [Proposal(edit, steady=True, unopposed=not best, diagnosis=standing.feedback * bool(best))]
            if answer != best
            else []
        )


@attrs.frozen
class _Judge(Scorer):
    assignment: Assignment
    scoring: Scoring
    needs_expected = False
    calls = 1

    async def score(self, case: Case, output: str) -> Score:
        try:
            return await judged(self.assignment, output, self.scoring.model("judge"), self.scoring.bus)
        except CallError as error:
            # With one case, a row that is left out leaves nothing.
            raise AutoctxError(str(error)) from error


@attrs.frozen
class _Named:
    model: Model
    name: str

    async def complete(self, request: Request) -> Reply:
        return await self.model.complete(request)
