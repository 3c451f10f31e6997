"""`improve`, and the setting-up that it shares with `repl`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import attrs

from autocontext.calls import BatchOptions, Ceiling, RoleModel, Roles, Session
from autocontext.compaction import CAPS, compress
from autocontext.errors import AutoctxError, InputError
from autocontext.evolve import task_named
from autocontext.judge import Assignment
from autocontext.knowledge import Library
from autocontext.operations import Call, Result, param
from autocontext.records import loads
from autocontext.scenario import Score
from autocontext.scenarios.tasks import AgentTask, critique, judged
from autocontext.text import count

USUAL_ROUNDS = 3


@attrs.frozen(kw_only=True)
class OneTask(BatchOptions):
    prompt: str = param("The task.", "", flags=("-p", "--prompt"))
    rubric: str = param("What a good answer is like.", "", flags=("-r", "--rubric"))
    output: str = param("An answer to start from.", "", flags=("-o", "--output"))
    reference: str = param("Material that the writer and the judge are both shown.", "")
    scenario: str = param("A saved agent task, in place of --prompt and --rubric.", "", metavar="NAME")


@attrs.frozen(kw_only=True)
class Improve(OneTask):
    rounds: int | None = param(
        "Answers to judge, at most; 3 or the scenario's.", None, flags=("-n", "--rounds"), minimum=1, maximum=100
    )
    threshold: float | None = param(
        "Stop at this score; 0.9 or the scenario's.", None, minimum=0, maximum=1, metavar="SCORE"
    )


@attrs.frozen
class Round:
    number: int
    score: float
    reasoning: str
    output: str


@attrs.frozen
class Improved(Result):
    best_score: float
    best_round: int
    total_rounds: int
    met_threshold: bool
    best_output: str
    termination_reason: str
    """`threshold_met`, `max_rounds` or `error`."""
    error: str
    rounds: tuple[Round, ...]
    stand_in: bool
    calls: int
    cost_usd: float | None

    def render(self) -> str:
        return self.best_output

    @property
    def exit_code(self) -> int:
        return AutoctxError.exit_code if self.error else 0


@attrs.frozen
class Desk:
    """All that it takes to work on one task."""

    task: AgentTask
    assignment: Assignment
    known: str
    writer: RoleModel
    judge: RoleModel
    session: Session

    @property
    def stand_in(self) -> bool:
        return self.writer.route.backend.stand_in or self.judge.route.backend.stand_in

    async def score(self, output: str) -> Score:
        return await judged(self.assignment, output, self.judge, self.session.app.bus)


async def improve(params: Improve, call: Call) -> Improved:
    """Each round revises the best answer so far, and the best is returned, not the last. No run is stored."""
    async with desk_for(params, call) as desk:
        task, rounds, error = desk.task, list[Round](), ""
        threshold = task.quality_threshold if params.threshold is None else params.threshold
        for number in range(1, (params.rounds or task.max_rounds) + 1):
            try:
                rounds.append(await _round(desk, rounds, params.output))
            except AutoctxError as failure:
                if not rounds:
                    raise
                call.listener.say(f"Round {number} failed, so the best so far is returned. {(error := str(failure))}")
                break
            call.listener.say(f"Round {number}: {rounds[-1].score:.2f}")
            if rounds[-1].score >= threshold:
                break
        best, bill = _best(rounds), desk.session.bill()
    met = best.score >= threshold
    call.listener.say(f"The best is round {best.number} of {count(len(rounds), 'round')}. Spent {bill}.")
    reason = "threshold_met" if met else "error" if error else "max_rounds"
    return Improved(
        best.score,
        best.number,
        len(rounds),
        met,
        best.output,
        reason,
        error,
        tuple(rounds),
        desk.stand_in,
        bill.calls,
        bill.cost_usd,
    )


@asynccontextmanager
async def desk_for(params: OneTask, call: Call) -> AsyncIterator[Desk]:
    task, library = _task(params, call), Library(call.app, params.scenario) if params.scenario else None
    assignment = task.assignment(library.calibration() if library else ())
    learned = [*(f"- {lesson}" for lesson in library.playbook.lessons), library.guidance()] if library else []
    roles = Roles(call.app, params)
    async with Session(call, fresh=True) as session:
        writer = await session.model("competitor", await roles.route("competitor"), params.max_tokens, measured=False)
        judge = await session.model("judge", await roles.route("judge", main=False))
        session.budget.ceiling = Ceiling.of(params.max_calls, params.max_cost, [writer, judge])
        desk = Desk(task, assignment, compress("\n".join(learned).strip(), CAPS["playbook"]), writer, judge, session)
        note = " A stand-in answers, so the scores mean nothing." * desk.stand_in
        call.listener.say(f"Working with {writer.ref}. The ceiling is {session.budget.ceiling}.{note}")
        yield desk


def _task(params: OneTask, call: Call) -> AgentTask:
    given = {"task_prompt": params.prompt, "judge_rubric": params.rubric, "reference_context": params.reference}
    if not params.scenario:
        if not (params.prompt.strip() and params.rubric.strip()):
            raise InputError("Give the task as --prompt and say what is good as --rubric, or name a --scenario.")
        return AgentTask.of(given | {"max_rounds": USUAL_ROUNDS})
    if (saved := task_named(call.app, params.scenario)).kind != "agent_task":
        raise InputError(f"{params.scenario} is not an agent task. Search it with: autoctx run {params.scenario}")
    overrides: dict[str, Any] = {name: text for name, text in given.items() if text}
    return attrs.evolve(loads(saved.spec, AgentTask), **overrides)


async def _round(desk: Desk, earlier: list[Round], given: str) -> Round:
    if earlier:
        best, last = _best(earlier), earlier[-1]
        objections = critique(best.score, best.reasoning, last.reasoning * (last is not best))
        output = await desk.task.write(desk.writer, desk.known, best.output, objections, len(earlier))
    else:
        output = given.strip() or await desk.task.write(desk.writer, desk.known)
    score = await desk.score(output)
    return Round(len(earlier) + 1, score.value, score.feedback, output)


def _best(rounds: list[Round]) -> Round:
    """A tie keeps the earlier."""
    return max(rounds, key=lambda one: one.score)
