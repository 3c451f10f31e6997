"""Finds what a scenario's name stands for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from autocontext import Offer
from autocontext.app import App
from autocontext.datasets import Columns, Dataset
from autocontext.errors import InputError
from autocontext.evolve.arena import arena_of
from autocontext.evolve.cast import BASELINE
from autocontext.evolve.drafting import Draft, redraft
from autocontext.evolve.job import Job, Recipe
from autocontext.evolve.rules import Rules
from autocontext.evolve.runs import Runs
from autocontext.knowledge import Shelf, Task
from autocontext.operations import Call
from autocontext.promotion import PRODUCTION, Registry
from autocontext.settings import PREFIX, PROJECT_FILE


def scenario_named(call: Call, given: str) -> str:
    if not (name := given or call.app.settings.get(project_key="default_scenario")):
        raise InputError("Name a scenario. `autoctx scenario list` shows them.")
    return name


def draft_named(name: str, seed: int | None, *apps: App) -> tuple[Draft, Job | None]:
    """The scenario as it is defined today, and its last job. It will be run in the first of `apps`."""
    earlier = next(filter(None, (_last_job(app, name) for app in apps)), None)
    if earlier and not earlier.task.kind:
        return redraft(earlier), earlier
    found = _defined(apps[-1], earlier.task.name if earlier else name, earlier)
    if isinstance(found, Draft):
        return found, earlier
    arena, columns = arena_of(apps[0], found), Columns(found.input_columns, None)
    search, sealed = arena.cases(Runs(apps[0].store).count(found.name) if seed is None else seed)
    recipe = Recipe(found, arena.start, columns, Rules(), 1, True, None, None, None)
    return Draft(recipe, Dataset("", columns, search), Dataset("", columns, sealed), None, continuing=True), earlier


def task_named(app: App, name: str) -> Task:
    """Without reading its data."""
    runs = Runs(app.store)
    if (run := runs.last(name)) and not (task := runs.recipe(run).task).kind:
        return task
    found = _defined(app, name, runs.job(run) if run else None)
    return found.recipe.task if isinstance(found, Draft) else found


@contextmanager
def moved(call: Call, folder: Path | None) -> Iterator[Call]:
    """The same call, with its runs and knowledge in a project of their own."""
    if folder is None:
        yield call
        return
    settings, folder = call.app.settings, folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / PROJECT_FILE).exists():
        (folder / PROJECT_FILE).write_text("{}\n")
    places = {"RUNS_ROOT": "runs", "DB_PATH": "runs/autocontext.sqlite3", "KNOWLEDGE_ROOT": "knowledge"}
    environ = {**settings.environ, **{PREFIX + name: str(folder / place) for name, place in places.items()}}
    call.listener.say(f"To see or resume this run, work in {folder}.")
    with App(call.app.plugins, cwd=settings.cwd, environ=environ) as app:
        yield attrs.evolve(call, app=app)


def _defined(app: App, name: str, earlier: Job | None) -> Task | Draft:
    sources = (app.plugins.load(offer) for offer in app.plugins.offers("scenario_sources", Offer).values())
    found: Task | Draft | None = next(
        filter(None, (source(app, name) for source in sources)), earlier.task if earlier else None
    )
    if not found:
        raise InputError(f"There is no run or scenario called {name!r}. `autoctx scenario list` shows the scenarios.")
    return found


def _last_job(app: App, name: str) -> Job | None:
    """With the models that measured the active context, which those of a run that won nothing do not replace."""
    runs = Runs(app.store)
    if not (last := runs.get(name) or runs.last(name, PRODUCTION) or runs.last(name)):
        return None
    shelf = Shelf(Registry(app.store))
    active = shelf.registry.active(last.scenario, last.environment)
    evidence = active and shelf.bundle(active).evidence
    run = (evidence and runs.get(evidence.run_id)) or last
    job, measured = runs.job(last), runs.lineup(run)
    models = job.models | measured.models
    if BASELINE in measured.models and not (active and active.id == run.finalist != run.baseline):
        models["competitor"] = models[BASELINE]
    return attrs.evolve(job, models=models, max_tokens=measured.max_tokens)
