"""`solve`, `run`, `shrink` and `resume`."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from autocontext.calls import Ceiling, ModelOptions, NoProviderError, Roles, Route, Session
from autocontext.context import Context
from autocontext.errors import InputError
from autocontext.evolve.apps import APP
from autocontext.evolve.arena import arena_of
from autocontext.evolve.cast import BASELINE, Cast, Functions
from autocontext.evolve.drafting import Draft, Live, draft, require_same_shape
from autocontext.evolve.job import Job
from autocontext.evolve.naming import draft_named, moved, scenario_named
from autocontext.evolve.options import SearchOptions, Solve
from autocontext.evolve.planning import (
    Plan,
    make_job,
    make_plan,
    require_cheaper_model,
    require_one_call_fits,
    require_provable_margin,
    require_rows,
)
from autocontext.evolve.probing import probed
from autocontext.evolve.report import Report
from autocontext.evolve.runner import Runner
from autocontext.evolve.runs import Run, Runs
from autocontext.evolve.synthesis import draft_without_data
from autocontext.evolve.userfunctions import import_function
from autocontext.knowledge import BUNDLE_FILE, TRIAL, Bundle, Library, Shelf, checked_name
from autocontext.operations import Call, param, parameters, require_inside
from autocontext.promotion import PRODUCTION, Candidate, Provenance, Registry


@attrs.frozen(kw_only=True)
class RunAgain(SearchOptions):
    name: str = param("The scenario.", "", positional=True)
    scenario: str = param("The scenario, as an option.", "", metavar="NAME")
    no_model: bool = param("Search a game by numbers alone.", False)
    output_dir: Path | None = param("Keep runs and knowledge in this folder.", None, metavar="FOLDER", local_only=True)


@attrs.frozen(kw_only=True)
class Shrink(SearchOptions):
    name: str = param("The scenario.", positional=True)
    margin: float = param("The loss that would not matter.", 5.0, minimum=1, maximum=50, metavar="POINTS")
    locks: tuple[str, ...] = param("What may not be removed, as for `solve`. Repeatable.", (), flags=("--lock",))


@attrs.frozen
class Resume:
    run_id: str = param("A run, or a scenario for its latest run.", positional=True)
    max_calls: int | None = param("A new ceiling on the run's calls, those made so far included.", None, minimum=1)
    max_cost: float | None = param("The same, on its cost.", None, minimum=0, metavar="USD")


async def solve(params: Solve, call: Call) -> Report | Plan:
    """Searches for better instructions, lessons and examples on part of the data, then tests the best
    context on the rest, which the search never saw. Only a context that wins there becomes active."""
    return await begin(call, params, Live())


async def run(params: RunAgain, call: Call) -> Report | Plan:
    """The data files are read again, so rows added since count. The model is the one that the active context
    was measured on, unless another is configured."""
    return await run_again(call, params, Functions())


async def run_share(call: Call, options: Mapping[str, object], usual_usd: float, *, fresh: bool = False) -> Report:
    """One of several runs, which has only its part of the default ceiling."""
    report = await run_again(call, parameters(options, RunAgain), Functions(), usual_usd=usual_usd, fresh=fresh)
    assert isinstance(report, Report)
    return report


async def run_again(call: Call, params: RunAgain, given: Functions, **terms: Any) -> Report | Plan:
    """`terms` are further fields of its `Draft`."""
    name = scenario_named(call, params.name or params.scenario)
    with moved(call, params.output_dir) as there:
        drafted, earlier = draft_named(name, params.seed, there.app, call.app)
        if params.no_model and not (
            drafted.recipe.task.kind and not arena_of(call.app, drafted.recipe.task).needs_model
        ):
            raise InputError(f"{name} cannot be searched without a model.")
        return await start(there, attrs.evolve(drafted, no_model=params.no_model, **terms), params, given, earlier)


async def shrink(params: Shrink, call: Call) -> Report | Plan:
    """Removes the active context's examples, lessons and paragraphs one at a time, and reports what each was worth.
    With another --model or --provider, it adapts the context to that model instead. The result becomes active only if
    sealed rows show that it is cheaper and loses less than the margin."""
    return await economise(call, params, Functions())


async def economise(call: Call, params: Shrink, given: Functions) -> Report | Plan:
    drafted, earlier = draft_named(params.name, params.seed, call.app)
    if not earlier or drafted.recipe.task.kind:
        raise InputError(f"Only a scenario that `solve` has made can be shrunk, and {params.name} is none.")
    rules = attrs.evolve(drafted.recipe.rules, locks=tuple(dict.fromkeys(drafted.recipe.rules.locks + params.locks)))
    drafted = attrs.evolve(drafted, recipe=attrs.evolve(drafted.recipe, rules=rules), margin=params.margin / 100)
    if earlier.task.has_program and params.model not in ("", earlier.models["coach"].model):
        raise InputError("Your agent calls its own models, so only its context can be shrunk. Leave out --model.")
    active = Library(call.app, earlier.task.name, earlier.environment).active()
    if active and (params.max_tokens or active.max_tokens) < active.max_tokens:
        raise InputError(f"{params.name} was measured with --max-tokens {active.max_tokens}, so it needs no fewer.")
    return await start(call, drafted, params, given, earlier)


async def resume(params: Resume, call: Call) -> Report:
    """It keeps its rows, models and ceilings, and repeats only the calls that were in flight."""
    return await carry_on(call, params, Functions())


async def begin(call: Call, params: Solve, live: Live) -> Report | Plan:
    params = attrs.evolve(params, run_id=_run_id(params))
    if not call.local:
        require_inside((Path(given.partition("=")[2]) for given in params.components), call.app)
    agent = live.functions.program or (import_function(call, params.program, "program") if params.program else None)
    live = attrs.evolve(live, functions=attrs.evolve(live.functions, program=agent))
    if callable(own := getattr(agent, "components", None)) and not (params.components or live.components):
        # An agent of ours knows its own texts.
        live = attrs.evolve(live, components=own())
    if params.data or live.data is not None:
        drafted = draft(params, live, Runs(call.app.store))
    else:
        drafted = await draft_without_data(call, params, live)
    if params.app:
        drafted = await probed(call, drafted, params)
        require_same_shape(drafted.recipe, Runs(call.app.store))
    return await start(call, drafted, params, live.functions)


async def start(
    call: Call, drafted: Draft, options: SearchOptions, given: Functions, earlier: Job | None = None
) -> Report | Plan:
    app, runs = call.app, Runs(call.app.store)
    max_tokens = options.max_tokens or (earlier.max_tokens if earlier else None)
    options = attrs.evolve(options, run_id=(run_id := _run_id(options)), max_tokens=max_tokens)
    library = Library(app, drafted.recipe.task.name, TRIAL + options.sandbox if options.sandbox else PRODUCTION)
    if options.sandbox and not library.folder.is_dir():
        raise InputError(f"{library.scenario} has no sandbox {options.sandbox!r}. `autoctx sandbox list` shows them.")
    drafted = attrs.evolve(drafted, recipe=attrs.evolve(drafted.recipe, calibration=library.calibration()))
    cast = Cast.of(
        call,
        drafted.recipe.task,
        given,
        metered=drafted.recipe.is_metered(options.max_cost),
        repeats=drafted.recipe.repeats,
        calibration=drafted.recipe.calibration,
    )
    models = cast.models

    roles = Roles(app, options)

    async def route(role: str) -> Route:
        if drafted.no_model:
            raise NoProviderError
        before = earlier.models.get(role) if earlier and earlier.has_model else None
        if before and drafted.fresh:
            before = attrs.evolve(before, effort="")  # It may be the very thing that is compared.
        if drafted.margin is not None and before and role != "competitor":
            # The options name the cheaper model, which is not to write its own lessons or judge its own answers.
            return await roles.pinned(role, before)
        return await roles.route(role, main=role == "competitor", usual=before)

    async with Session(call, run_id, concurrency=options.concurrency, fresh=drafted.fresh) as session:
        try:
            await cast.engage(session, cast.roles, route, options.max_tokens)
            if drafted.margin is not None and earlier and not cast.program:
                await _engage_baseline(session, roles, cast, earlier)
        except NoProviderError:
            if not options.dry_run:
                raise
            models.clear()
        job, unedited = make_job(call, drafted, options, cast)
        plan = make_plan(call, drafted, job, cast)
        if options.dry_run:
            return plan
        require_rows(job)
        require_cheaper_model(models)
        require_provable_margin(call, job, cast)
        require_one_call_fits(job, models["competitor"])
        for model in models.values():
            model.route.require_key()
        with runs.owning(run_id):
            if runs.get(run_id):
                raise InputError(f"Run {run_id} exists. Continue it with `autoctx resume {run_id}`, or use another id.")
            baseline = _baseline(
                call, job, unedited, run_id, models["competitor"].max_tokens, continuing=drafted.continuing
            )
            new = Run(run_id, job.task.name, job.environment, job.ceiling.calls, baseline.id)
            runs.create(new, job)
            call.listener.say(f"Run {run_id}\n\n{plan.render()}\n")
            return await Runner(call, new, job, session, cast).finish()


async def _engage_baseline(session: Session, roles: Roles, cast: Cast, earlier: Job) -> None:
    before, now = earlier.models["competitor"], cast.models["competitor"]
    if before.with_effort != now.ref.with_effort:
        route = await roles.pinned("competitor", before)
        cast.models[BASELINE] = await session.model(BASELINE, route, now.max_tokens)


async def carry_on(call: Call, params: Resume, given: Functions) -> Report:
    runs = Runs(call.app.store)
    run_id = runs.find(params.run_id).id
    with runs.owning(run_id):
        stored = runs.find(run_id)
        if stored.report:
            call.listener.say(f"{run_id} is finished. To search on: autoctx run {stored.scenario}")
            return stored.report
        if stored.state == "canceled":
            raise InputError(f"{run_id} was canceled. Begin another with: autoctx run {stored.scenario}")
        job = runs.job(stored)
        had = None if job.ceiling.unpriced else job.ceiling.usd
        cast = Cast.of(
            call,
            job.task,
            given,
            metered=job.recipe.is_metered(had if params.max_cost is None else params.max_cost),
            repeats=job.recipe.repeats,
            calibration=job.recipe.calibration,
        )
        async with Session(call, run_id, concurrency=job.concurrency) as session:
            others = [role for role in job.models if role not in ("competitor", APP)]
            roles = Roles(call.app, ModelOptions())

            async def route(role: str) -> Route:
                if not job.has_model:
                    raise NoProviderError
                first, *spares = [
                    await roles.pinned(role, ref) for ref in (job.models[role], *job.spares.get(role, ()))
                ]
                return attrs.evolve(first, spares=tuple(spares))

            await cast.engage(session, others, route, job.max_tokens)
            ceiling = attrs.evolve(job.ceiling, calls=params.max_calls or job.ceiling.calls)
            if params.max_cost is not None:
                ceiling = Ceiling.of(ceiling.calls, params.max_cost, cast.models.values())
            bill = session.bill()
            spent = ceiling.calls <= bill.calls or (ceiling.usd is not None and ceiling.usd < (bill.cost_usd or 0))
            if spent and ceiling != job.ceiling:
                raise InputError(f"{run_id} has had {bill} already, and a ceiling is for the whole run. Raise it.")
            stored = runs.limited(stored, ceiling)
            call.listener.say(f"Resuming run {run_id} after {bill}. Its ceiling is {ceiling}.")
            now = attrs.evolve(job, ceiling=ceiling, models={role: model.ref for role, model in cast.models.items()})
            return await Runner(call, stored, now, session, cast).finish()


def _run_id(options: SearchOptions) -> str:
    return checked_name(options.run_id, "A run id") if options.run_id else f"run-{secrets.token_hex(4)}"


def _baseline(
    call: Call, job: Job, unedited: Context | None, run_id: str, max_tokens: int, *, continuing: bool
) -> Candidate:
    """The context to beat. Until one has been promoted, that is the user's latest prompt."""
    registry, library = Registry(call.app.store), Library(call.app, job.task.name, job.environment)
    before = library.active()
    with Runs(call.app.store).transaction():
        baseline = registry.standing(job.task.name, job.environment)
        # What a playbook brings, as from an import, has to win like any other edit.
        first = (None if baseline else unedited) or job.start
        bundle, made = Bundle(job.task, max_tokens, None, first.items), Provenance("human", run_id, seed=True)
        if not baseline or baseline.id == job.displaces:
            standing, baseline = baseline, Shelf(registry).keep(bundle, job.environment, made)
            if not standing:
                registry.activate(baseline, "the prompt that the scenario starts from")
        elif BUNDLE_FILE not in registry.payload(baseline):
            # A bare prompt is served with the columns of the scenario's first bundle.
            Shelf(registry).keep(bundle, job.environment, made)
    known = [before.context] if before else [first] if continuing and unedited else []
    library.publish(known, f"the start of {run_id}")
    return baseline
