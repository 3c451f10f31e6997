"""`solve`, `run` and `resume`."""

import secrets
from collections.abc import Mapping

import attrs

from autocontext.calls import NoProviderError, RoleModel, Session, pinned_route, route_for
from autocontext.errors import InputError
from autocontext.evolve.drafting import Draft, Live, draft, redraft
from autocontext.evolve.job import Job
from autocontext.evolve.options import SearchOptions, Solve
from autocontext.evolve.planning import Plan, make_job, make_plan, proven_active, require_one_call_fits, require_rows
from autocontext.evolve.proposing.roles import INSTRUCTIONS
from autocontext.evolve.report import Report
from autocontext.evolve.runner import Runner
from autocontext.evolve.runs import Run, Runs, checked_name
from autocontext.evolve.scoring import make_scorer
from autocontext.knowledge import Bundle, Shelf, Task
from autocontext.operations import Call, param
from autocontext.promotion import Candidate, Provenance, Registry
from autocontext.scenario import Scorer, Scoring


@attrs.frozen(kw_only=True)
class RunAgain(SearchOptions):
    name: str = param("The scenario.", "", positional=True)
    scenario: str = param("The scenario, as an option.", "", metavar="NAME")


@attrs.frozen
class Resume:
    run: str = param("A run, or a scenario for its latest run.", positional=True)


async def solve(params: Solve, call: Call) -> Report | Plan:
    """Searches for better instructions, lessons and examples on part of the data, then tests the best
    context on the rest, which the search never saw. Only a context that wins there becomes active."""
    return await start(call, draft(params, Live(), Runs(call.app.store)), params, Live())


async def run(params: RunAgain, call: Call) -> Report | Plan:
    """The data files are read again, so rows added since count. The model is the one used before, unless
    another is configured."""
    runs = Runs(call.app.store)
    name = params.name or params.scenario or call.app.settings.get(project_key="default_scenario")
    if not name:
        raise InputError("Name a scenario. `autoctx list` shows them.")
    earlier = runs.job(runs.find(name))
    return await start(call, redraft(earlier), params, Live(), earlier)


async def resume(params: Resume, call: Call) -> Report:
    """It keeps its rows, models and ceilings, and repeats only the calls that were in flight."""
    return await carry_on(call, params.run, Live())


async def start(
    call: Call, drafted: Draft, options: SearchOptions, live: Live, earlier: Job | None = None
) -> Report | Plan:
    app, runs = call.app, Runs(call.app.store)
    run_id = checked_name(options.run_id, "A run id") if options.run_id else f"run-{secrets.token_hex(4)}"
    models: dict[str, RoleModel] = {}
    scorer = _scorer(call, drafted.recipe.task, models, live)
    async with Session(app, run_id, concurrency=options.concurrency) as session:
        try:
            for role in ("competitor", *INSTRUCTIONS, *(["judge"] if scorer.calls else [])):
                before = earlier.models.get(role) if earlier else None
                route = route_for(app, role, options, main=role == "competitor", fallback=before)
                models[role] = await session.model(role, route, options.max_tokens if role == "competitor" else None)
        except NoProviderError:
            if not options.dry_run:
                raise
            models.clear()
        job = make_job(call, drafted, options, scorer, models)
        plan = make_plan(call, drafted, job, scorer, models)
        if options.dry_run:
            return plan
        require_rows(job)
        require_one_call_fits(job, models["competitor"])
        for model in models.values():
            model.route.require_key()
        with runs.owning(run_id):
            if runs.get(run_id):
                raise InputError(f"Run {run_id} exists. Continue it with `autoctx resume {run_id}`, or use another id.")
            baseline = _baseline(call, job, run_id, models["competitor"].max_tokens)
            new = Run(run_id, job.task.name, job.ceiling.calls, baseline.id)
            runs.create(new, job)
            call.listener.say(f"Run {run_id}\n\n{plan.render()}\n")
            return await Runner(call, new, job, session, models, scorer).finish()


async def carry_on(call: Call, name: str, live: Live) -> Report:
    runs = Runs(call.app.store)
    run_id = runs.find(name).id
    with runs.owning(run_id):
        stored = runs.find(run_id)
        if stored.report:
            return stored.report
        job = runs.job(stored)
        async with Session(call.app, run_id, concurrency=job.concurrency) as session:
            models = {
                role: await session.model(
                    role, pinned_route(call.app, role, ref), job.max_tokens if role == "competitor" else None
                )
                for role, ref in job.models.items()
            }
            call.listener.say(f"Resuming run {run_id} after {session.bill()}. Its ceiling is {job.ceiling}.")
            return await Runner(call, stored, job, session, models, _scorer(call, job.task, models, live)).finish()


def _scorer(call: Call, task: Task, models: Mapping[str, RoleModel], live: Live) -> Scorer:
    return make_scorer(
        call, task.scorer, Scoring(task.goal, task.rubric, models.__getitem__, call.app.bus), live.scorer
    )


def _baseline(call: Call, job: Job, run_id: str, max_tokens: int) -> Candidate:
    """The context to beat. Until one has been promoted, that is the user's latest prompt."""
    registry = Registry(call.app.store)
    with Runs(call.app.store).transaction():
        if active := proven_active(registry, job.task.name, job.environment):
            return active
        bundle = Bundle(job.task, max_tokens, None, job.start.items)
        seed = Shelf(registry).keep(bundle, job.environment, Provenance("human", run_id))
        registry.activate(seed, "the prompt that the scenario starts from")
        return seed
