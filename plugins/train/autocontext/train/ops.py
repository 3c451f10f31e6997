"""`train`."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs

from autocontext import Offer
from autocontext.calls import DEFAULT_MAX_CALLS, DEFAULT_MAX_COST, BatchOptions, Bill
from autocontext.context import Context, Edit, Item
from autocontext.errors import AutoctxError, PluginError
from autocontext.evolve import Report, Runs, Teacher
from autocontext.files import read_text, write_atomically
from autocontext.knowledge import CONVERSATION, TRAINED, Bundle, Prompt, Renderer, Shelf, Task, checked_name
from autocontext.models import plain
from autocontext.operations import Call, Result, param
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.promotion import PRODUCTION, Provenance, Registry
from autocontext.records import digest, dumps, loads
from autocontext.scenario import Case
from autocontext.text import aligned, count, estimate_tokens
from autocontext.train.contract import Trained, Training
from autocontext.train.syllabus import Syllabus

MODELS = "models"
RECORD = "training.json"
_HERE = "{folder}"
"""Stands in a record for its own folder, which may have been moved, or made on another machine."""
USUAL_EXAMPLES = 1500
"""Small files are gone through until the model has seen about this many."""


@attrs.frozen(kw_only=True)
class Train(BatchOptions):
    scenario: str = param("The scenario, whose active context and model it must be as good as.", metavar="NAME")
    dataset: Path | None = param("Rows to learn. If not given, the scenario's search rows.", None)
    backend: str = param("cpu, cuda, mlx, or a plugin's.", "cpu", metavar="NAME")
    base_model: str = param("A Hugging Face name, or a folder.", "HuggingFaceTB/SmolLM2-135M-Instruct", metavar="NAME")
    epochs: int | None = param(
        "Passes over the rows. If not given, from 2 to 10 by their number.", None, minimum=1, maximum=1000
    )
    learning_rate: float = param("At its highest.", 5e-4, minimum=1e-8, maximum=1)
    rank: int = param("Of the adapter.", 16, minimum=1, maximum=1024)
    batch_size: int = param("Rows in a step.", 8, minimum=1, maximum=4096)
    seed: int = param("Of the order and the first weights.", 0, minimum=0, maximum=2**32 - 1)
    margin: float = param("The loss that would not matter.", 5.0, minimum=1, maximum=50, metavar="POINTS")
    include_private: bool = param("Also learn the rows marked never_quote.", False, local_only=True)
    no_gate: bool = param("Only train. It stays an unproven candidate.", False)
    dry_run: bool = param("Check the dataset, and stop.", False)


@attrs.frozen
class Distilled(Result):
    scenario: str
    rows: int
    sealed_left_out: int
    epochs: int
    notes: tuple[str, ...]
    provider: str = ""
    model: str = ""
    candidate: str = ""
    gate: Report | None = None

    def render(self) -> str:
        lines = [
            ("Rows", f"{self.rows:,}, for {count(self.epochs, 'epoch')}"),
            *(("Note", note) for note in self.notes),
            ("Model", self.model and f"--provider {self.provider} --model {self.model}"),
            ("Candidate", self.candidate + ", unproven" * bool(self.candidate and not self.gate)),
        ]
        return "\n\n".join(
            filter(None, (self.gate.render() if self.gate else "", aligned(line for line in lines if line[1])))
        )


@attrs.frozen
class _Record:
    trained: Trained
    base_model: str
    rows: int
    version: Literal[1] = 1


async def train(params: Train, call: Call) -> Distilled:
    """It learns with the goal alone for its prompt, and never from sealed rows. Rows with no answer get the active
    context's. It then becomes active only if sealed rows show it as good. The same command goes on after a stop."""
    name, offer = (
        checked_name(params.scenario, "A scenario's name"),
        call.app.plugins.find("trainers", Offer, params.backend),
    )
    teacher = Teacher.of(call, name)
    syllabus = Syllabus.of(params.dataset, teacher, private=params.include_private)
    epochs = params.epochs or min(max(round(USUAL_EXAMPLES / len(syllabus.cases)), 2), 10)
    alone = [f"{name} has no rows of its own, so nothing tests this model. `solve` it first."] * (not teacher)
    unanswered = sum(not case.expected for case in syllabus.cases)
    asked = [f"The scenario's model is called for {count(unanswered, 'row')} with no answer."] * bool(unanswered)
    found = Distilled(name, len(syllabus.cases), syllabus.sealed, epochs, (*syllabus.notes, *alone, *asked))
    if params.dry_run:
        return found
    cases, paid = await _answered(syllabus.cases, teacher, params)
    columns = syllabus.columns
    task = teacher.earlier.task if teacher else Task(name, name, columns.inputs, columns.expected, "exact")
    chat = [Item(CONVERSATION, "parameter", json.dumps(columns.conversation))] if columns.conversation else []
    context = Prompt.literal(task.goal).context(task.input_columns).edited(Edit("", tuple(chat)))
    if teacher:
        teacher.spend(cases)
    label, trained = await _trained(call, attrs.evolve(params, epochs=epochs), offer, _conversations(context, cases))
    context = context.edited(Edit("", (Item(TRAINED, "parameter", json.dumps(label)),)))
    found = attrs.evolve(found, rows=len(cases), provider=trained.provider, model=trained.model)
    room = params.max_tokens or 3 * max(estimate_tokens(case.expected or "") for case in cases) + 16
    if teacher and not params.no_gate:
        report = await _examined(teacher, context, trained, attrs.evolve(params, max_tokens=room), paid)
        return attrs.evolve(found, gate=report, candidate=Runs(call.app.store).find(report.run_id).finalist)
    kept = Shelf(Registry(call.app.store)).keep(
        Bundle(task, room, None, context.items), PRODUCTION, Provenance("autocontext-run", label)
    )
    return attrs.evolve(found, candidate=kept.id)


async def _answered(cases: Sequence[Case], teacher: Teacher | None, params: Train) -> tuple[list[Case], Bill]:
    known, unknown = [case for case in cases if case.expected], [case for case in cases if not case.expected]
    if not (teacher and unknown):
        return known, Bill()
    answers = await teacher.answer(unknown, params)
    known += (attrs.evolve(case, expected=said) for case, said in zip(unknown, answers.outputs, strict=True) if said)
    return known, Bill(answers.calls, cost_usd=answers.cost_usd)


def _conversations(context: Context, cases: Sequence[Case]) -> list[list[dict[str, str]]]:
    renderer = Renderer(context)
    return [
        [*plain(renderer.messages(case.inputs)), {"role": "assistant", "content": case.expected or ""}]
        for case in cases
    ]


async def _trained(call: Call, params: Train, offer: Offer, said: list[list[dict[str, str]]]) -> tuple[str, Trained]:
    assert params.epochs is not None
    settings = (
        params.backend,
        params.base_model,
        said,
        params.epochs,
        params.learning_rate,
        params.rank,
        params.batch_size,
        params.seed,
    )
    label = f"{params.scenario}-{digest(settings)[:10]}"
    folder = call.app.runs_folder / MODELS / label
    call.app.store.prepare()
    with call.app.store.exclusively(label, f"{label} is being trained already."):
        if (folder / RECORD).exists():
            call.listener.say(f"{label} was trained before.")
            kept = loads(read_text(folder / RECORD), _Record).trained
            return label, attrs.evolve(kept, model=kept.model.replace(_HERE, str(folder)))

        def progress(done: int, total: int, loss: float | None) -> None:
            call.listener.progress(done, total, "training" + ("" if loss is None else f", loss {loss:.3f}"))

        training = Training(*settings, folder, folder / "checkpoints", progress)
        verb = "Going on with" if any(training.scratch.glob("*")) else "Training"
        call.listener.say(
            f"{verb} {params.base_model} on {count(len(said), 'row')}, in {count(training.steps, 'step')}."
        )
        training.scratch.mkdir(parents=True, exist_ok=True)
        try:
            trained: Trained = await call.app.plugins.load(offer)(training)
        except AutoctxError, OSError:
            raise
        except FOREIGN_FAILURES as error:
            raise PluginError(f"The backend {offer.name} failed: {describe(error)}") from error
        record = _Record(
            attrs.evolve(trained, model=trained.model.replace(str(folder), _HERE)), params.base_model, len(said)
        )
        write_atomically(folder / RECORD, dumps(record))
        shutil.rmtree(training.scratch)
    return label, trained


async def _examined(teacher: Teacher, context: Context, trained: Trained, params: Train, paid: Bill) -> Report:
    """The teacher's answers and the gate share the ceilings."""
    usd = DEFAULT_MAX_COST if params.max_cost is None and paid.cost_usd else params.max_cost
    options = {
        "provider": trained.provider,
        "model": trained.model,
        "margin": params.margin,
        "max_tokens": params.max_tokens,
        "max_calls": max((params.max_calls or DEFAULT_MAX_CALLS) - paid.calls, 1),
        "max_cost": usd and max(usd - (paid.cost_usd or 0), 0),
    }
    try:
        return await teacher.examine(context, options)
    except AutoctxError as error:
        error.args = (f"{error}\nThe model is kept, so the same command does not train it again.",)
        raise
