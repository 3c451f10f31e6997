"""`apply` and `check`: a context at work."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import attrs

from autocontext.calls import BatchOptions, Bill, Ceiling, ModelRef, RoleModel, Roles, Route, Session
from autocontext.conversation import turns_of
from autocontext.datasets import Columns, Dataset
from autocontext.errors import AutoctxError, InputError
from autocontext.evolve.cast import Cast, Functions
from autocontext.evolve.comparisons import json_object
from autocontext.evolve.competitors import replies_needed
from autocontext.evolve.evaluation import SMALLEST_BLOCK, Evaluator, Outcome, require_some_score
from autocontext.evolve.report import STAND_IN_NOTE
from autocontext.evolve.scoring import check_cases, is_function
from autocontext.knowledge import Bundle, Shelf, Task, is_bundle_path
from autocontext.models import plain
from autocontext.operations import Call, Result, param
from autocontext.promotion import Registry, Sample, smallest_visible_drop
from autocontext.records import Json, digest, structure, unstructure
from autocontext.scenario import Case, input_key
from autocontext.text import aligned, count

ROWS_A_PART = 64
MOST_ERRORS = 0.1
"""The share of rows that `check` may leave unscored."""


@attrs.frozen(kw_only=True)
class _Serve(BatchOptions):
    name: str = param("A scenario, or the path of a bundle.", positional=True)
    scorer: str = param("A scorer to use in place of the scenario's own.", "", metavar="NAME")
    program: str = param("A function to use in place of the scenario's own agent.", "", metavar="MODULE:FN")
    command: str = param("A command to use in place of the scenario's own agent.", "", local_only=True)


@attrs.frozen(kw_only=True)
class Apply(_Serve):
    input: str = param("One input: its text, a JSON object if there are several columns, or chat messages.", "")
    data: Path | None = param("A file of inputs. If it has expected answers, they are scored.", None)
    fresh: bool = param("Ask again for rows that this model has already answered.", False)


@attrs.frozen(kw_only=True)
class Check(_Serve):
    data: Path = param("Rows like those that the context was measured on.")


@attrs.frozen
class Answers(Result):
    outputs: tuple[str | None, ...]
    lines: tuple[int, ...]
    """Where each output's row stands in the file."""
    scores: tuple[float | None, ...]
    score: float | None
    errors: tuple[str, ...]
    model: str
    answered_by: tuple[str, ...]
    """For each output. It differs from `model` after a fallback."""
    stand_in: bool
    calls: int
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    notes: tuple[str, ...]

    def render(self) -> str:
        if self.lines == (0,):
            return self.outputs[0] or ""
        marks = ("" if score is None else f"{score:.2g}" for score in self.scores)
        shown = ("(error)" if output is None else output.replace("\n", "\\n") for output in self.outputs)
        rows = ("\t".join(filter(None, row)) for row in zip(map(str, self.lines), marks, shown, strict=True))
        scored = sum(score is not None for score in self.scores)
        total = [] if self.score is None else [f"Score {self.score:.1%} on {count(scored, 'row')}"]
        return "\n".join([*rows, *total])

    @property
    def exit_code(self) -> int:
        return AutoctxError.exit_code if self.errors else 0


@attrs.frozen
class Checked(Result):
    regression: bool
    score: float
    rows: int
    measured_score: float
    measured_rows: int
    noise: float
    """A drop larger than this is a regression."""
    model: str
    stand_in: bool
    calls: int
    cost_usd: float | None
    notes: tuple[str, ...]

    def render(self) -> str:
        lines = [
            ("Measured", f"{self.measured_score:.1%} on {count(self.measured_rows, 'row')}"),
            ("Now", f"{self.score:.1%} on {count(self.rows, 'row')}, with {self.model}"),
            ("Noise", f"a drop of up to {100 * self.noise:.1f} points could be chance"),
        ]
        return f"{'Regression.' if self.regression else 'No regression.'}\n\n{aligned(lines)}"

    @property
    def exit_code(self) -> int:
        return int(self.regression)


async def apply(params: Apply, call: Call) -> Answers:
    """It uses the model that the context was measured on, unless another is configured. For a file it prints
    each row's line number, its score if it has one, and its output."""
    if bool(params.input.strip()) == bool(params.data):
        raise InputError("Give either --input TEXT or --data FILE.")
    bundle = _find(call, params.name)
    if params.data:
        data = Dataset.like(params.data, _columns(bundle), bundle.task.replaced_system)
        return await answer(
            call,
            params,
            bundle,
            data,
            score=bool(any(case.expected for case in data.cases) or params.scorer or bundle.task.scorer == "own"),
            fresh=params.fresh,
        )
    several = len(bundle.task.input_columns) > 1
    chat = bundle.renderer.conversation and plain(turns_of(params.input, texts=True))
    case = Case(bundle.inputs((several and json_object(params.input)) or chat or params.input))
    answers = await answer(call, params, bundle, Dataset("", _columns(bundle), [case]), score=False, fresh=True)
    if answers.errors:
        raise AutoctxError(answers.errors[0])
    return answers


async def check(params: Check, call: Call) -> Checked:
    """Scores the context afresh and compares that with the score that it carries. Exits with 1 if it has
    dropped by more than chance explains, which happens to an unchanged setup about once in a hundred runs."""
    bundle = _find(call, params.name)
    if (evidence := bundle.evidence) is None:
        raise InputError(f"{params.name} has never been measured. Finish a run of it first.")
    if params.scorer and params.scorer != bundle.task.scorer and not is_function(bundle.task.scorer):
        raise InputError(
            f"{params.name} was measured with the {bundle.task.scorer} scorer, so it must be checked with it."
        )
    data = Dataset.like(params.data, _columns(bundle), bundle.task.replaced_system)
    # A repeated input is no further evidence.
    data = attrs.evolve(data, cases=list({case.key: case for case in data.cases}.values()))
    answers = await answer(call, params, bundle, data, score=True, fresh=True)
    scores = [score for score in answers.scores if score is not None]
    if not scores or len(answers.errors) > MOST_ERRORS * len(data.cases):
        raise AutoctxError(f"{count(len(answers.errors), 'row')} could not be scored. {answers.errors[0]}")
    before, now = Sample(evidence.rows, evidence.score, evidence.variance), Sample.of(scores)
    noise = smallest_visible_drop(before, now)
    return Checked(
        regression=before.mean - now.mean > noise,
        score=now.mean,
        rows=now.rows,
        measured_score=before.mean,
        measured_rows=before.rows,
        noise=noise,
        model=answers.model,
        stand_in=answers.stand_in,
        calls=answers.calls,
        cost_usd=answers.cost_usd,
        notes=answers.notes,
    )


async def answer(call: Call, params: _Serve, bundle: Bundle, data: Dataset, *, score: bool, fresh: bool) -> Answers:
    app, evidence = call.app, bundle.evidence
    task = _task(params, bundle, score=score)
    calibration = evidence.calibration if evidence else ()
    cast = Cast.of(call, task, Functions(), metered=params.max_cost is not None, calibration=calibration)
    models = cast.models
    if score and cast.scorer.needs_expected:
        check_cases(cast.scorer, task.scorer, data.labelled().cases, data.source)
    measured_on = None
    if evidence and not task.has_program:
        measured_on = ModelRef(
            evidence.provider, evidence.model, "elsewhere" * evidence.moved, evidence.preset, evidence.effort
        )
    roles = Roles(app, params)

    async def route(role: str) -> Route:
        found = await roles.route(role, main=role == "competitor", usual=measured_on)
        return _same_judge(call, found, evidence.judge, params) if role == "judge" and evidence else found

    async with Session(call, concurrency=params.concurrency, fresh=fresh) as session:
        await cast.engage(
            session, cast.judges if score else (), route, params.max_tokens or bundle.max_tokens, scoring=score
        )
        model = models["competitor"]
        ceiling = Ceiling.of(params.max_calls, params.max_cost, models.values())
        session.budget.ceiling = ceiling
        if (
            needed := len(data.cases) * (("judge" in models) + replies_needed(bundle.renderer, data.cases))
        ) > ceiling.calls:
            raise InputError(
                f"That may take {needed:,} calls, and the ceiling is {ceiling.calls:,}. Raise --max-calls."
            )
        notes = [*data.notes, *_cautions(bundle, model, data.cases if score else ())]
        if data.source:
            call.listener.say(f"Answering {count(len(data.cases), 'row')} with {model.ref}. The ceiling is {ceiling}.")
        for note in notes:
            call.listener.say(note)
        evaluator = cast.evaluator(scoring=score, bulk=True)

        async def part(chosen: range) -> Json:
            return {
                "outcomes": unstructure(await _run(call, evaluator, bundle, data.cases[chosen.start : chosen.stop]))
            }

        same = digest(
            [bundle.fingerprint, [str(one.ref) for one in models.values()], [case.key for case in data.cases]]
        )
        parts = await session.crew.share_out(len(data.cases), ROWS_A_PART, same, part)
        outcomes = [structure(one, Outcome) for found in parts for one in found["outcomes"]] or await _run(
            call, evaluator, bundle, data.cases
        )
        bill = session.bill()
    return _answers(call, data, outcomes, model, bill, notes)


def _same_judge(call: Call, route: Route, before: str, params: _Serve) -> Route:
    """Two judges' scores are not on one scale, and a model that is being tried must not mark its own answers."""
    provider, _, model = before.partition("/")
    if before in ("", str(route.ref)) or route.backend.stand_in:
        return route
    if not (call.app.settings.get("JUDGE_MODEL") or call.app.settings.get("JUDGE_PROVIDER")):
        if provider == route.ref.provider:
            return attrs.evolve(route, ref=attrs.evolve(route.ref, model=model))
        if isinstance(params, Check):
            raise InputError(
                f"It was judged by {before}. Name a judge, as AUTOCONTEXT_JUDGE_PROVIDER={provider}:{model}"
            )
    call.listener.say(f"It was judged by {before}, not {route.ref}, so the scores may not compare.")
    return route


def _task(params: _Serve, bundle: Bundle, *, score: bool) -> Task:
    """The bundle's task, with the code that the user named. A file may not name code for them."""
    task, named_agent = bundle.task, params.program or params.command
    if named_agent and not task.has_program:
        raise InputError(f"{params.name} is a prompt, so it takes no program.")
    unvouched = [
        *([f"--scorer {task.scorer}"] if score and is_function(task.scorer) and not params.scorer else []),
        *([f"--program {task.program}"] if task.program and not named_agent else []),
        *([f"--command {shlex.quote(task.command)}"] if task.command and not named_agent else []),
    ]
    if task.app and not named_agent and is_bundle_path(params.name):
        raise InputError(f"A bundle file cannot run an app. In its project, name the scenario: {task.name}")
    if unvouched and is_bundle_path(params.name):
        raise InputError(f"A bundle file cannot run code by itself. If you trust it, add {' '.join(unvouched)}")
    if named_agent:
        task = attrs.evolve(task, program=params.program, command=params.command, app="")
    return attrs.evolve(task, scorer=(params.scorer or task.scorer) if score else "own")


async def _run(call: Call, evaluator: Evaluator, bundle: Bundle, cases: Sequence[Case]) -> list[Outcome]:
    finished: list[Outcome] = []

    def on_each(_: object, outcome: Outcome) -> None:
        finished.append(outcome)
        call.listener.progress(len(finished), len(cases), "answering")
        if len(finished) == SMALLEST_BLOCK:
            require_some_score(finished)

    return await evaluator.run([(bundle.renderer, case) for case in cases], on_each)


def _answers(
    call: Call, data: Dataset, outcomes: Sequence[Outcome], model: RoleModel, bill: Bill, notes: Sequence[str]
) -> Answers:
    rows = list(zip(data.cases, outcomes, strict=True))
    scores = [outcome.score for outcome in outcomes if outcome.score is not None]
    errors = [f"Line {case.line}: {o.error}" if case.line else o.error for case, o in rows if o.error]
    cut_off = sum(outcome.truncated for outcome in outcomes)
    late_notes = [f"On {count(cut_off, 'row')} the reply was cut off. See --max-tokens."] if cut_off else []
    spares = Counter(
        outcome.model for outcome in outcomes if model.spares and outcome.model not in ("", str(model.ref))
    )
    late_notes += [f"{count(rows, 'row')} fell back to {spare}." for spare, rows in spares.items()]
    for line in (*late_notes, *([*errors[:5], f"Spent {bill}."] if data.source else [])):
        call.listener.say(line)
    return Answers(
        outputs=tuple(outcome.output for outcome in outcomes),
        lines=tuple(case.line for case in data.cases),
        scores=tuple(outcome.score for outcome in outcomes),
        score=fmean(scores) if scores else None,
        errors=tuple(errors),
        model=str(model.ref),
        answered_by=tuple(outcome.model for outcome in outcomes),
        stand_in=model.route.backend.stand_in,
        calls=bill.calls,
        tokens_in=bill.tokens_in,
        tokens_out=bill.tokens_out,
        cost_usd=bill.cost_usd,
        notes=(*notes, *late_notes),
    )


def _cautions(bundle: Bundle, model: RoleModel, scored: Sequence[Case]) -> list[str]:
    notes = [STAND_IN_NOTE] if model.route.backend.stand_in else []
    if not bundle.proven:
        notes.append("This context is unproven: it has not won on sealed rows.")
    if bundle.model not in (None, model.name):
        notes.append(f"It was measured on {bundle.model}, not {model.name}.")
    examples = {input_key(item.inputs) for item in bundle.items if item.kind == "example"}
    if familiar := sum(case.key in examples for case in scored):
        notes.append(f"The search saw {count(familiar, 'row')} of these, so the score may flatter.")
    return notes


def _find(call: Call, name: str) -> Bundle:
    bundle = Bundle.read(Path(name)) if is_bundle_path(name) else Shelf(Registry(call.app.store)).active(name)
    if bundle.task.kind:
        raise InputError(
            f"{name} takes no inputs of yours. See what it has learned: autoctx show {bundle.task.name} --best"
        )
    return bundle


def _columns(bundle: Bundle) -> Columns:
    return Columns(bundle.task.input_columns, bundle.task.expected_column, conversation=bundle.renderer.conversation)
