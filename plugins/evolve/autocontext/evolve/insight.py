"""Runs as `analyze` and `investigate` see them."""

from collections.abc import Iterator

from autocontext.analysis import Subject
from autocontext.app import App
from autocontext.errors import InputError
from autocontext.evolve.report import STOPS, in_hindsight
from autocontext.evolve.runs import Runs
from autocontext.knowledge import Shelf
from autocontext.promotion import Registry
from autocontext.records import Json, digest
from autocontext.text import count

RUNS_AS_EVIDENCE = 1000


def subject(app: App, name: str) -> Subject:
    """Its measures are those of the context that it ended with."""
    runs, registry = Runs(app.store), Registry(app.store)
    if not (report := (run := runs.find(name)).report):
        raise InputError(f"{run.id} is {run.state}, so it has no result yet. See: autoctx status {run.id}")
    finalist, job = registry.get(run.finalist), runs.job(run)
    context = Shelf(registry).bundle(finalist).context
    trials = next((found.trials for found in registry.evaluations(finalist) if found.run_id == run.id), ())
    advice = {
        "Add rows, so that a smaller gain can be proved.": report.verdict == "not_shown_better" and report.interval,
        f"Go on with a higher --max-calls: autoctx run {run.scenario}": report.stop_reason == "budget",
        f"Check the {count(len(report.suspects), 'row')} whose answers look wrong.": report.suspects,
        report.next_command: True,
    }
    return Subject(
        id=run.id,
        headline=in_hindsight(report.headline, superseded=runs.is_superseded(run)),
        settings={
            "scenario": run.scenario,
            "model": report.model,
            "scorer": job.task.scorer,
            "rows": f"{count(len(trials), f'{report.measured_on} row')} {digest(sorted(t.row for t in trials))[:6]}",
            "instruction": "\n".join(item.text for item in context.of("instruction")),
            "lessons": "\n".join(item.text for item in context.items if item.kind == "lesson"),
            "examples": str(sum(item.kind == "example" for item in context.items)),
            **{item.id: item.text for item in context.of("parameter")},
        },
        measures={
            "score": {trial.row: trial.score for trial in trials},
            "tokens": {trial.row: trial.tokens_in + trial.tokens_out for trial in trials},
            "seconds": {trial.row: trial.seconds for trial in trials},
        },
        findings=[*report.changes, f"It stopped because {STOPS[report.stop_reason]}.", *report.notes],
        next_steps=[step for step, applies in advice.items() if applies],
    )


def evidence(app: App) -> Iterator[Json]:
    names = "verdict", "model", "baseline_score", "best_score", "rows_measured", "calls", "cost_usd", "changes", "notes"
    for run in reversed(Runs(app.store).latest("", RUNS_AS_EVIDENCE)):
        facts = {"id": run.id, "time": run.started_at, "scenario": run.scenario, "state": run.state, "error": run.error}
        yield facts | {name: getattr(run.report, name, None) for name in names}
