"""Takes in a run that was made in a copy of this project. It is promoted here only if its proof still holds here."""

import attrs

from autocontext.app import App
from autocontext.evolve.inheritance import bequeath
from autocontext.evolve.job import Job
from autocontext.evolve.obstacles import obstacle
from autocontext.evolve.report import Report
from autocontext.evolve.runs import Run, Runs
from autocontext.knowledge import Library
from autocontext.promotion import Candidate, Registry, SealedRows
from autocontext.sessions import Journal


def adopt(app: App, there: App, run: Run) -> Report | None:
    """Its report as it stands here."""
    runs, theirs, registry = Runs(app.store), Runs(there.store), Registry(app.store)
    if known := runs.get(run.id):
        return known.report
    job, history = theirs.job(run), theirs.generations(run)
    library = Library(app, run.scenario, run.environment)
    before = library.active()
    with runs.transaction():
        baseline, finalist = _candidates(registry, Registry(there.store), run)
        if not registry.standing(run.scenario, run.environment):
            registry.activate(baseline, "the prompt that the scenario starts from")
        library.publish([before.context] if before else [], f"the start of {run.id}")
        assert run.report is not None
        command, *notes = (
            text.replace(run.finalist, finalist.id) for text in (run.report.next_command, *run.report.notes)
        )
        report = attrs.evolve(run.report, next_command=command, notes=tuple(notes))
        reused = _charge_sealed_rows(app, there, run, job)
        if report.verdict in ("promoted", "kept"):
            report = _promoted(registry, report, job, baseline, finalist, reused)
        ours = attrs.evolve(run, baseline=baseline.id, finalist=finalist.id, report=report)
        runs.create(ours, job)
        for generation in history:
            runs.record(ours, generation)
        runs.record_changes(ours, theirs.changes(run))
    bequeath(library, ours, job, history)
    Journal(app.store).note(
        "generation", "run_completed", {"run_id": run.id, "scenario": run.scenario, "summary": report.headline}
    )
    return report


def _candidates(ours: Registry, theirs: Registry, run: Run) -> tuple[Candidate, Candidate]:
    twins: dict[str, Candidate] = {}
    for one in map(theirs.get, dict.fromkeys((run.baseline, run.finalist))):
        made = attrs.evolve(one.provenance, parents=tuple(twin.id for twin in twins.values()))
        twins[one.id] = twin = ours.register(
            one.scenario, one.environment, theirs.payload(one), made, one.identity.context
        )
        for found in (found for found in theirs.evaluations(one) if found.run_id == run.id):
            ours.attach(twin, attrs.evolve(found, baseline=found.baseline and twins[run.baseline].id))
    return twins[run.baseline], twins[run.finalist]


def _charge_sealed_rows(app: App, there: App, run: Run, job: Job) -> bool:
    """Whether its rows were used here meanwhile, so that its test was easier than it should have been."""
    if not (claim := SealedRows(there.store, run.environment).held(run.id)):
        return False
    return SealedRows(app.store, run.environment).repeat(run.id, job.sealed_order(), claim)


def _promoted(
    registry: Registry, report: Report, job: Job, baseline: Candidate, finalist: Candidate, reused: bool
) -> Report:
    proof = next(
        (found for found in registry.evaluations(finalist) if found.run_id == report.run_id and found.comparison), None
    )
    overtaken = "another run has since used the same sealed rows" * reused
    if why := obstacle(registry, job, baseline.id, finalist.id) or overtaken:
        if proof:
            registry.attach(finalist, attrs.evolve(proof, veto=why))
        return attrs.evolve(report, verdict="vetoed", veto=why, next_command=f"autoctx run {report.scenario}")
    registry.activate(
        finalist, f"{'won on sealed rows in' if proof else 'the best round of'} run {report.run_id}", proof
    )
    return report
