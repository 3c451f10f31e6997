"""`list`, `status`, `show`, `lineage`, `watch` and `export`."""

import asyncio

import attrs

from autocontext.calls import Bill, SqliteLedger
from autocontext.errors import InputError
from autocontext.evolve.lineage import Lineage
from autocontext.evolve.report import STAND_IN_NOTE, Report, RunVerdict, in_hindsight
from autocontext.evolve.runs import Run, Runs, State
from autocontext.evolve.tree import Tree
from autocontext.knowledge import STAND_IN, Bundle, Library, Shelf, playbook
from autocontext.operations import Call, Result, param
from autocontext.promotion import PRODUCTION, Registry
from autocontext.sessions import SessionLog, Summary, run_session_id
from autocontext.text import aligned, count

POLL_SECONDS = 0.5
UNPROVEN = "Unproven: this context has not won on sealed rows."


@attrs.frozen
class Which:
    run_id: str = param(
        "A run, or a scenario for its latest run. If not given, the latest of all.", "", positional=True
    )


@attrs.frozen
class ListRuns:
    scenario: str = param("Only this scenario's runs.", "", metavar="NAME")
    limit: int = param("How many to show.", 20, minimum=1, maximum=1_000_000)
    before: str = param("Only those older than this run, for the next page.", "", metavar="ID")


@attrs.frozen
class Show(Which):
    best: bool = param("Show the run's best context, or the scenario's active one.", False)


@attrs.frozen
class Status(Result):
    run_id: str
    scenario: str
    environment: str
    status: State
    started_at: str
    generations: int
    calls: int
    max_calls: int
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    verdict: RunVerdict | None
    baseline_score: float | None
    best_score: float | None
    error: str
    runtime_session: Summary | None
    """What an agent's own program was asked, if the run used one."""

    @property
    def outcome(self) -> str:
        measured = self.baseline_score is not None and self.best_score is not None
        scores = f" ({self.baseline_score:.0%} -> {self.best_score:.0%})" if measured else ""
        return (
            (self.verdict or "").replace("_", " ")
            + scores
            + ", by a stand-in" * (measured and self.environment == STAND_IN)
        )

    def render(self) -> str:
        following = {"running": "watch", "completed": "show", "canceled": "show"}.get(self.status, "resume")
        lines = [
            ("Run", f"{self.run_id} of {self.scenario}"),
            ("Status", f"{self.status}, after {count(self.generations, 'generation')}"),
            ("Verdict", self.outcome),
            ("Error", self.error),
            ("Spent", str(Bill(self.calls, self.tokens_in, self.tokens_out, self.cost_usd))),
            ("Session", str(self.runtime_session or "")),
            ("Next", f"autoctx {following} {self.run_id}"),
        ]
        return aligned(line for line in lines if line[1])


@attrs.frozen
class RunList(Result):
    runs: tuple[Status, ...]

    def render(self) -> str:
        rows = [(r.run_id, r.scenario, r.started_at[:16].replace("T", " "), r.status, r.outcome) for r in self.runs]
        heading = ("RUN", "SCENARIO", "STARTED (UTC)", "STATUS", "VERDICT")
        return aligned([heading, *rows]) if rows else "There are no such runs. Start one with `autoctx solve`."


@attrs.frozen
class Shown(Result):
    run: Status
    generations: tuple[str, ...]
    report: Report | None
    best: str | None
    """The best context as Markdown, if it was asked for."""
    proven: bool
    runtime_session: Summary | None
    superseded: bool
    """What it made active no longer is."""

    def render(self) -> str:
        if self.best is not None:
            return f"{'Proven on sealed rows.' if self.proven else UNPROVEN}\n\n{self.best}"
        session = [f"Session  {self.runtime_session}"] if self.report and self.runtime_session else []
        summary = in_hindsight((self.report or self.run).render(), superseded=self.superseded)
        return "\n".join([*self.generations, "", summary, *session]).strip()


async def list_runs(params: ListRuns, call: Call) -> RunList:
    if params.before and not Runs(call.app.store).get(params.before):
        raise InputError(f"There is no run {params.before!r} to list the runs before.")
    return RunList(
        tuple(status_of(call, run) for run in Runs(call.app.store).latest(params.scenario, params.limit, params.before))
    )


async def status(params: Which, call: Call) -> Status:
    """A run is running, interrupted, paused, canceled, failed or completed."""
    return status_of(call, Runs(call.app.store).find(params.run_id))


async def show(params: Show, call: Call) -> Shown:
    runs = Runs(call.app.store)
    run = runs.find(params.run_id)
    if params.best and params.run_id == run.scenario:
        run = runs.last(run.scenario, PRODUCTION) or run
        bundle = Library(call.app, run.scenario, run.environment).active() or best_of(call, run)
    else:
        bundle = best_of(call, run)
    best = playbook(bundle.context) if params.best else None
    if params.best and run.environment == STAND_IN:
        call.listener.say(STAND_IN_NOTE)
    if (superseded := runs.is_superseded(run)) and params.best and params.run_id != run.scenario:
        call.listener.say("What this run promoted has since been replaced or rolled back.")
    now, generations = status_of(call, run), tuple(map(str, runs.generations(run)))
    return Shown(now, generations, run.report, best, bundle.proven, now.runtime_session, superseded)


async def lineage(params: Which, call: Call) -> Tree:
    """Names the best context, its ancestry, the stagnant branches, and the frontier of score against cost."""
    runs = Runs(call.app.store)
    run = runs.find(params.run_id)
    return Tree.of(run.id, Lineage(runs.start(run), runs.generations(run)))


async def watch(params: Which, call: Call) -> Status:
    """Stopping this leaves the run going."""
    runs = Runs(call.app.store)
    run, shown = runs.find(params.run_id), 0
    while True:
        for generation in runs.generations(run, after=shown):
            call.listener.say(str(generation))
            shown = generation.number
        current = status_of(call, run)
        if run.state != "running":
            return current
        call.listener.progress(current.calls, run.max_calls, "proving" if run.finalist else f"generation {shown + 1}")
        await asyncio.sleep(POLL_SECONDS)
        run = runs.find(run.id)


def status_of(call: Call, run: Run) -> Status:
    bill, report = SqliteLedger(call.app.store).bill(run.id), run.report
    return Status(
        run_id=run.id,
        scenario=run.scenario,
        environment=run.environment,
        status=run.state,
        started_at=run.started_at,
        generations=Runs(call.app.store).generation_count(run),
        calls=bill.calls,
        max_calls=run.max_calls,
        tokens_in=bill.tokens_in,
        tokens_out=bill.tokens_out,
        cost_usd=bill.cost_usd,
        verdict=report.verdict if report else None,
        baseline_score=report.baseline_score if report else None,
        best_score=report.best_score if report else None,
        error=run.error,
        runtime_session=SessionLog(call.app.store, run_session_id(run.id)).summary(),
    )


def best_of(call: Call, run: Run) -> Bundle:
    """The finalist or, in an unfinished search, the best context so far."""
    runs, shelf = Runs(call.app.store), Shelf(Registry(call.app.store))
    bundle = shelf.bundle(shelf.registry.get(run.finalist or run.baseline))
    if run.finalist:
        return bundle
    tree = Lineage(runs.start(run), runs.generations(run))
    context = tree.context_of(tree.tip)
    return bundle if context == bundle.context else attrs.evolve(bundle, evidence=None, items=context.items)
