"""A run and its generations as data, for whoever draws them. And the scenarios that have an active context."""

import attrs

from autocontext.context import Context
from autocontext.errors import InputError
from autocontext.evolve.generation import Generation
from autocontext.evolve.lineage import Lineage
from autocontext.evolve.ops.viewing import Status, Which, best_of, status_of
from autocontext.evolve.proof import Change
from autocontext.evolve.report import Report
from autocontext.evolve.runs import Runs
from autocontext.evolve.tree import Tree
from autocontext.knowledge import Library, Shelf, changed_lines
from autocontext.operations import Call, Nothing, Result, param
from autocontext.promotion import Registry, State
from autocontext.text import clip

LONGEST_DIFF = 2000


@attrs.frozen
class Step:
    number: int
    proposer: str
    decision: str
    score: float | None
    parent_score: float | None
    rows: int
    calls: int
    change: str

    @classmethod
    def of(cls, one: Generation) -> Step:
        score, before = (one.score, one.parent_score) if one.pairs else (None, None)
        change = one.veto or " ".join(edit.summary for edit in one.edits or one.dropped)
        return cls(one.number, one.proposer, one.decision, score, before, one.pairs, one.calls, clip(change, 600))


@attrs.frozen
class Trajectory(Result):
    run_id: str
    generations: tuple[Step, ...]


@attrs.frozen
class Details(Result):
    run: Status
    goal: str
    environment: str
    headline: str
    report: Report | None
    generations: tuple[Step, ...]
    lineage: Tree
    diff: tuple[str, ...]
    """From the baseline to the best context. Each line begins with +, - or a space."""
    changed_cases: tuple[Change, ...]
    finalist: str | None
    """Its candidate, if that is not the baseline itself."""
    finalist_state: State | None


@attrs.frozen
class AtGeneration(Which):
    generation: int | None = param("If not given, the latest.", None, minimum=1, maximum=10**9)


@attrs.frozen
class Sample:
    output: str | None
    score: float | None
    feedback: str


@attrs.frozen
class GenerationDetail(Result):
    run_id: str
    generation: Step
    gate_decision: str
    wins: int
    losses: int
    analysis: tuple[str, ...]
    diff: tuple[str, ...]
    samples: tuple[Sample, ...]


@attrs.frozen
class Analysis(Result):
    run_id: str
    analysis: tuple[str, ...]


@attrs.frozen
class Solved:
    name: str
    goal: str
    environment: str
    proven: bool
    score: float | None


@attrs.frozen
class AllSolved(Result):
    scenarios: tuple[Solved, ...]


async def details(params: Which, call: Call) -> Details:
    """Its verdict, generations and lineage, what its best context changes, and the cases that it fixed and broke."""
    runs, shelf = Runs(call.app.store), Shelf(Registry(call.app.store))
    generations = runs.generations(run := runs.find(params.run_id))
    finalist = shelf.registry.get(run.finalist) if run.finalist not in ("", run.baseline) else None
    return Details(
        run=status_of(call, run),
        goal=runs.recipe(run).task.goal,
        environment=run.environment,
        headline=run.report.headline if run.report else "",
        report=run.report,
        generations=tuple(map(Step.of, generations)),
        lineage=Tree.of(run.id, Lineage(runs.start(run), generations)),
        diff=_diff(shelf.bundle(shelf.registry.get(run.baseline)).context, best_of(call, run).context),
        changed_cases=runs.changes(run),
        finalist=finalist.id if finalist else None,
        finalist_state=finalist.state if finalist else None,
    )


async def trajectory(params: Which, call: Call) -> Trajectory:
    runs = Runs(call.app.store)
    run = runs.find(params.run_id)
    return Trajectory(run.id, tuple(map(Step.of, runs.generations(run))))


async def generation(params: AtGeneration, call: Call) -> GenerationDetail:
    runs = Runs(call.app.store)
    generations = runs.generations(run := runs.find(params.run_id))
    if not 0 < (number := params.generation or len(generations)) <= len(generations):
        raise InputError(f"{run.id} has {len(generations)} generations.")
    *earlier, found = generations[:number]
    parent = runs.start(run).edited(*(edit for one in earlier if one.adopted for edit in one.edits))
    samples = tuple(Sample(one.output, one.score, one.feedback or one.error) for one in found.samples)
    diff = _diff(parent, parent.edited(*found.edits))
    return GenerationDetail(
        run.id, Step.of(found), found.gate_decision, found.wins, found.losses, found.analysis, diff, samples
    )


async def analysis(params: Which, call: Call) -> Analysis:
    runs = Runs(call.app.store)
    generations = runs.generations(run := runs.find(params.run_id))
    return Analysis(run.id, tuple(f"Generation {one.number}: {said}" for one in generations for said in one.analysis))


async def solved(params: Nothing, call: Call) -> AllSolved:
    libraries = (Library.find(call.app, name) for name in sorted(Runs(call.app.store).scenarios()))
    return AllSolved(
        tuple(
            Solved(
                library.scenario,
                active.task.goal,
                library.environment,
                active.proven,
                active.evidence.score if active.evidence else None,
            )
            for library in libraries
            if (active := library.active())
        )
    )


def _diff(before: Context, after: Context) -> tuple[str, ...]:
    return tuple(changed_lines(before, after)[:LONGEST_DIFF])
