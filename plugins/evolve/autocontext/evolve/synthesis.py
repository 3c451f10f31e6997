"""For a goal with no data: a model drafts a rubric and cases, saved as files for the user to edit."""

import csv
import io
from pathlib import Path

import attrs

from autocontext import logs
from autocontext.artifacts import Artifacts
from autocontext.calls import LONGEST_BOUND, Ceiling, Roles, Session, ask_for, fan_out, was_cut
from autocontext.errors import AutoctxError, CallError, InputError
from autocontext.evolve.drafting import Draft, Live, draft, goal_of, name_for, read_rubric
from autocontext.evolve.options import Solve
from autocontext.evolve.report import SYNTHETIC_NOTE
from autocontext.evolve.runs import Runs
from autocontext.models import Message, Model
from autocontext.operations import Call
from autocontext.text import normalise

KINDS_OF_CASE = 12
CASES_PER_KIND = 12
FEWEST_CASES = 20
FEWEST_CALLS = 100

DESIGN = f"""\
You design the evaluation of an assistant that has the goal below.

Write a rubric by which a judge can score any one reply from 0 to 1: what a reply must get right, what costs \
marks, and what earns none. Make it demanding enough that a mediocre reply scores about 0.5. Then list \
{KINDS_OF_CASE} clearly different kinds of input that the assistant will meet: the common ones, and also \
the hard, ambiguous and unusual."""

WRITE = f"""\
You write test inputs for an assistant that has the goal below.

Write {CASES_PER_KIND} inputs of the kind that is asked for, as real users would send them. Vary the facts, \
length, tone and wording, so that no two are paraphrases. Each must stand alone, with all the material that a \
reply needs. Write only the inputs, with no replies or numbering."""


@attrs.frozen
class _Design:
    rubric: str
    kinds: tuple[str, ...]


@attrs.frozen
class _Inputs:
    inputs: tuple[str, ...]


@attrs.frozen
class Files:
    folder: Path

    @property
    def cases(self) -> Path:
        return self.folder / "cases.csv"

    @property
    def rubric(self) -> Path:
        return self.folder / "rubric.md"

    def save(self, artifacts: Artifacts, rubric: str, inputs: list[str]) -> None:
        """A rubric that is already there is the user's, and stays."""
        if not self.rubric.exists():
            artifacts.write(self.rubric.name, rubric + "\n")
        table = io.StringIO()
        # A spreadsheet would run a cell that starts like a formula. The space is dropped again on reading.
        cells = ([f" {text}" if text[0] in "=+-@" else text] for text in inputs)
        csv.writer(table, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([["input"], *cells])
        artifacts.write(self.cases.name, table.getvalue())


async def draft_without_data(call: Call, params: Solve, live: Live) -> Draft:
    runs = Runs(call.app.store)
    files = Files(call.app.settings.root / "scenarios" / name_for(params, runs))
    if not files.cases.exists():
        if (params.max_calls or FEWEST_CALLS) < FEWEST_CALLS:
            raise InputError(f"Drafting cases and judging replies to them needs --max-calls {FEWEST_CALLS} or more.")
        # Stand-in rows find mistakes in the other arguments, and size a plan, before anything is spent.
        rows = [{"input": f"case {number}"} for number in range(KINDS_OF_CASE * CASES_PER_KIND)]
        sketch = draft(
            attrs.evolve(params, rubric=params.rubric or "To be drafted."), attrs.evolve(live, data=rows), runs
        )
        if params.dry_run:
            note = f"A model will first draft the cases and the rubric, into {files.folder}."
            return attrs.evolve(sketch, data=attrs.evolve(sketch.data, notes=(note, SYNTHETIC_NOTE)))
        if (await Roles(call.app, params).route("architect", main=False)).backend.stand_in:
            # They are not saved, or a real model would be measured on them later.
            return attrs.evolve(sketch, data=attrs.evolve(sketch.data, notes=("The cases are placeholders.",)))
        await _draft_files(call, params, files)
    else:
        call.listener.say(f"Using the cases and rubric in {files.folder}. Delete that folder to have new ones drafted.")
    rubric = params.rubric or read_rubric(files.rubric)
    drafted = draft(attrs.evolve(params, data=files.cases, rubric=rubric), live, runs)
    task = attrs.evolve(drafted.recipe.task, synthetic=True)
    return attrs.evolve(
        drafted, recipe=attrs.evolve(drafted.recipe, task=task, rubric=None if params.rubric else files.rubric)
    )


async def _draft_files(call: Call, params: Solve, files: Files) -> None:
    async with Session(call, params.run_id, concurrency=params.concurrency) as session:
        model = await session.model(
            "architect", await Roles(call.app, params).route("architect", main=False), measured=False
        )
        session.budget.ceiling = Ceiling.of(params.max_calls, params.max_cost, [model])
        call.listener.say(f"No data was given, so {model.ref} drafts some. The ceiling is {session.budget.ceiling}.")
        session.on_call = lambda: call.listener.progress(session.budget.calls, 1 + KINDS_OF_CASE, "drafting")
        rubric, inputs = await _synthesise(model, goal_of(params))
    files.save(Artifacts(files.folder, call.app.bus), params.rubric or rubric, inputs)
    call.listener.say(f"Saved {len(inputs)} cases and a rubric in {files.folder}, for you to read and edit.")


async def _synthesise(model: Model, goal: str) -> tuple[str, list[str]]:
    """A rubric, and distinct inputs."""
    asked = Message("system", DESIGN), Message("user", f"Goal: {goal}")
    design = await ask_for(model, asked, _Design, rubric=LONGEST_BOUND, kinds=KINDS_OF_CASE)

    async def write(kind: str) -> tuple[str, ...]:
        asked = Message("system", WRITE), Message("user", f"Goal: {goal}\n\nKind of input: {kind}")
        try:
            return (await ask_for(model, asked, _Inputs, inputs=CASES_PER_KIND)).inputs
        except CallError as error:
            logs.logger().warning("lost some cases", kind=kind, error=str(error))
            return ()

    batches = await fan_out(write, design.kinds[:KINDS_OF_CASE], KINDS_OF_CASE)
    inputs = list({normalise(text): text.strip() for batch in batches for text in batch if text.strip()}.values())
    if len(inputs) < FEWEST_CASES or not design.rubric.strip() or was_cut(design.rubric, LONGEST_BOUND):
        raise AutoctxError(
            f"{model.name} could not draft a rubric and {FEWEST_CASES} different cases (it wrote {len(inputs)}). "
            "Give --data, or use a stronger model as the architect."
        )
    return design.rubric.strip(), inputs
