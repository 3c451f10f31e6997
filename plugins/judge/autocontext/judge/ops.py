"""`autoctx judge`."""

import json
import re
from pathlib import Path

import attrs

from autocontext.calls import Ceiling, ModelOptions, Roles, Session
from autocontext.errors import InputError
from autocontext.files import read_text
from autocontext.judge.judging import ATTEMPTS, assess
from autocontext.judge.rubric import Assignment, Dimension, Rubric, Submission
from autocontext.models import Message, Request
from autocontext.operations import Call, Result, param
from autocontext.records import structure, unstructure
from autocontext.scenario import CalibrationExample
from autocontext.text import aligned


@attrs.frozen(kw_only=True)
class Judge(ModelOptions):
    prompt: str = param("The task that was set.", "", flags=("-p", "--prompt"))
    output: str = param("The output to score.", flags=("-o", "--output"))
    rubric: str = param("What a good output is like.", "", flags=("-r", "--rubric"))
    scenario: str = param("A scenario whose task, rubric and human feedback to use.", "", metavar="NAME")
    reference: str = param("A correct answer to compare with.", "")
    dimensions: tuple[str, ...] = param(
        "A part to score separately; the score is their weighted mean. Repeatable.",
        (),
        flags=("--dimension",),
        metavar="NAME[=WEIGHT]",
    )
    calibration: Path | None = param("JSON list of {agent_output, human_score, human_notes} to set the scale.", None)


@attrs.frozen
class Judgement(Result):
    score: float
    reasoning: str
    dimension_scores: dict[str, float]
    model: str
    stand_in: bool
    calls: int
    cost_usd: float | None

    def render(self) -> str:
        scores = aligned(
            (name, f"{value:.2f}") for name, value in (("Score", self.score), *self.dimension_scores.items())
        )
        warning = "\n\nThis came from a stand-in, not a model: the score means nothing." if self.stand_in else ""
        return f"{scores}\n\n{self.reasoning}{warning}"


async def judge(params: Judge, call: Call) -> Judgement:
    """A verdict that is unreadable, cut off or out of range is asked for again. After three calls, that is
    an error, never a score."""
    calibration = _read_calibration(params.calibration) if params.calibration else ()
    dimensions = tuple(map(_dimension, params.dimensions))
    if params.scenario:
        set_task = await _assignment(params.scenario, call)
    elif params.prompt and params.rubric:
        set_task = Assignment(params.prompt, Rubric(params.rubric))
    else:
        raise InputError("Give the task as --prompt and say what is good as --rubric, or name a --scenario.")
    own = set_task.rubric
    rubric = Rubric(params.rubric or own.text, dimensions or own.dimensions, calibration or own.calibration)
    submission = Submission(params.prompt or set_task.prompt, params.output, params.reference or set_task.reference)
    return await judge_once(call, attrs.evolve(params, model=params.model or set_task.model), rubric, submission)


async def _assignment(name: str, call: Call) -> Assignment:
    """Scenarios are a floor above, so they are reached as any door reaches them."""
    shown = unstructure(await call.app.operation("scenario show").perform({"name": name}, call))
    if not shown["assignment"]:
        raise InputError(f"{name} scores itself, so it has no rubric to judge by.")
    return structure(shown["assignment"], Assignment)


async def judge_once(call: Call, options: ModelOptions, rubric: Rubric, submission: Submission) -> Judgement:
    async with Session(call, fresh=True) as session:
        model = await session.model(
            "judge", await Roles(call.app, options).route("judge"), options.max_tokens, measured=False
        )
        # Room for each attempt to time out once.
        session.budget.ceiling = Ceiling(2 * ATTEMPTS * (1 + len(model.spares)))
        score = await assess(model, call.app.bus, rubric, submission)
        bill = session.bill()
    used = session.latest or model
    stand_in = used.route.backend.stand_in
    return Judgement(score.value, score.feedback, score.dimensions, str(used.ref), stand_in, bill.calls, bill.cost_usd)


def _dimension(text: str) -> Dimension:
    if not (match := re.fullmatch(r"([^=]+)(?:=\s*(\d*\.?\d+))?", text.strip())):
        raise InputError(f"A dimension is NAME or NAME=WEIGHT, such as accuracy=2, not {text!r}.")
    return Dimension(match[1].strip(), weight=float(match[2] or 1))


def _read_calibration(path: Path) -> tuple[CalibrationExample, ...]:
    try:
        return tuple(structure(example, CalibrationExample) for example in json.loads(read_text(path, 2_000_000)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} should be a JSON list of objects with agent_output, human_score (0 to 1) and human_notes: {error}"
        ) from error


@attrs.frozen(kw_only=True)
class Generate(ModelOptions):
    prompt: str = param("The task.", "")
    scenario: str = param("Or a scenario that sets one.", "", metavar="NAME")


@attrs.frozen
class Generated(Result):
    output: str
    stop: str
    model: str
    stand_in: bool
    cost_usd: float | None


async def generate(params: Generate, call: Call) -> Generated:
    """It gives something to score with evaluate_output."""
    if bool(params.prompt.strip()) == bool(params.scenario):
        raise InputError("Give either a prompt or a scenario.")
    prompt = params.prompt or (await _assignment(params.scenario, call)).prompt
    async with Session(call, fresh=True) as session:
        model = await session.model("competitor", await Roles(call.app, params).route("competitor"), params.max_tokens)
        session.budget.ceiling = Ceiling(2)
        reply = await model.complete(Request((Message("user", prompt),)))
    return Generated(reply.text, reply.stop, str(model.ref), model.route.backend.stand_in, reply.cost_usd)
