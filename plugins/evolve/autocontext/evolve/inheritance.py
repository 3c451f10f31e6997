"""What a run takes from its scenario's knowledge, and what it leaves there."""

from collections.abc import Iterator, Sequence

import attrs

from autocontext.app import App
from autocontext.compaction import Compactor, Ledger, deduplicate
from autocontext.context import Context, Edit
from autocontext.errors import InputError
from autocontext.evolve.arena import arena_of
from autocontext.evolve.drafting import Draft
from autocontext.evolve.generation import Generation
from autocontext.evolve.job import Inheritance, Job, Recipe
from autocontext.evolve.options import SearchOptions
from autocontext.evolve.runs import Run, Runs
from autocontext.knowledge import TRIAL, Archive, Entry, Library, Shelf
from autocontext.promotion import PRODUCTION, Registry
from autocontext.text import one_line

MOST_DEAD_ENDS = 100
DEAD_ENDS = "dead_ends.md"


def inherit(
    app: App, draft: Draft, start: Context, library: Library, options: SearchOptions
) -> tuple[Context, Inheritance, str]:
    """Where to start once the user's edit of the playbook is counted, what else is passed on, and a remark."""
    task, active, runs = draft.recipe.task, library.active(), Runs(app.store)
    compactor = None if options.dry_run else Compactor(Ledger(app.runs_folder / options.run_id), app.bus, task.name)
    edit = Edit("") if draft.margin else library.user_edit(active.context if active else start, compactor)
    if not (active or draft.continuing):
        # The file is from another database, and the prompt that has just been given is the later word.
        edit = attrs.evolve(edit, put=tuple(item for item in edit.put if item.kind == "lesson"))
    edited = start.edited(edit)
    if task.kind and (fault := arena_of(app, task).fault(edited)):
        if any(item.kind == "parameter" for item in edit.put):
            raise InputError(f"What is in {library.folder / 'playbook.md'} cannot be played: {fault}. Correct it.")
        edited = edited.edited(Edit("", tuple(draft.recipe.prompt.of("parameter"))))
    last = runs.last(task.name, library.environment)
    tried = (edit for generation in (runs.generations(last) if last else ()) for edit in generation.dead_ends)
    lessons = [edit for edit in tried if edit.put and edit.put[0].kind == "lesson"][-MOST_DEAD_ENDS:]
    place = PRODUCTION if library.environment.startswith(TRIAL) else library.environment
    heirlooms = () if active and active.proven else Archive(app.store).heirlooms(task.name, place, _about(draft.recipe))
    pinned = tuple(item.id for item in edit.put if item.kind != "parameter")
    remark = f"The search starts from what is in the playbook of {task.name}." if edit.put or edit.remove else ""
    return edited, Inheritance(pinned, tuple(lessons), tuple(heirlooms)), remark


def bequeath(library: Library, run: Run, job: Job, history: Sequence[Generation]) -> None:
    report, store = run.report, library.app.store
    assert report is not None
    if report.verdict in ("promoted", "kept"):
        shelf = Shelf(Registry(store))
        before, after = (shelf.bundle(shelf.registry.get(side)).context for side in (run.baseline, run.finalist))
        library.publish([before, job.start], f"{report.verdict} in {run.id}")
        lessons = [item.text for item in after.of("lesson") if not item.component]
        Archive(store).bequeath(job.task.name, job.environment, _about(job.recipe), lessons)
    if not job.environment.startswith(TRIAL):
        Archive(store).add(_entries(run, job, history))
    facts = "".join(f"\n- {name or 'Also'}: {fact}" for name, fact in report.facts)
    trajectory = "".join(f"\n- {one_line(str(generation), 400)}" for generation in history)
    library.write(f"reports/{run.id}.md", f"# {run.id}\n\n{report.headline}\n{facts}\n\n## Trajectory\n{trajectory}\n")
    if analysis := [f"\n- Generation {g.number}: {one_line(said, 1000)}" for g in history for said in g.analysis]:
        library.write(f"analysis/{run.id}.md", f"# What was made of the failures in {run.id}\n{''.join(analysis)}\n")
    if failed := [f"- {one_line(edit.summary, 400)}" for generation in history for edit in generation.dead_ends]:
        known = library.read(DEAD_ENDS).rstrip() or "# Edits that were tried and lost\n"
        said = set(known.splitlines())
        new = [line for line in deduplicate(failed)[-MOST_DEAD_ENDS:] if line not in said]
        library.write(DEAD_ENDS, "\n".join([known, *new]) + "\n")


def _about(recipe: Recipe) -> str:
    return " ".join([recipe.task.goal, *(item.text for item in recipe.prompt.of("instruction"))])


def _entries(run: Run, job: Job, history: Sequence[Generation]) -> Iterator[Entry]:
    assert run.report is not None
    report, adopted, parent = run.report, [generation for generation in history if generation.adopted], ""
    first = next((generation.parent_score for generation in history if generation.pairs), report.baseline_score)
    steps = [(0, job.start.hash, first, "The starting context.")]
    steps += [(g.number, g.child, g.score, " ".join(edit.summary for edit in g.edits)) for g in adopted]
    for number, context, score, change in steps:
        proven = number == steps[-1][0] and report.verdict == "promoted"
        fitness, name = report.best_score if proven else score, f"gen_{number}_{context[:8]}"
        if fitness is not None:
            yield Entry(name, parent, job.task.name, run.id, number, fitness, proven, job.stand_in, change)
        parent = name
