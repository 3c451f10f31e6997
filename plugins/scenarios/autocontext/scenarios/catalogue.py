"""Finds a scenario's spec: one that is saved, or else one that is shipped. No code beside a spec is ever read."""

import json
from pathlib import Path
from typing import Any

import attrs

from autocontext.app import App
from autocontext.context import Context
from autocontext.datasets import Dataset
from autocontext.errors import InputError
from autocontext.evolve import Draft, Recipe, Rules, Whole
from autocontext.files import read_text, read_yaml
from autocontext.knowledge import Task, checked_name
from autocontext.records import Json, dumps, structure
from autocontext.redaction import without_secrets
from autocontext.scenarios.games import BUILT_IN, Game
from autocontext.scenarios.tasks import AgentTask
from autocontext.settings import snake_cased
from autocontext.worlds import World

SAVED = "_custom_scenarios"
SHIPPED = Path(__file__).with_name("shipped")
DATASET = "dataset.json"
MOST_SPEC_BYTES = 2_000_000
_SPECS = ("agent_task_spec.json", "spec.json", "spec.yaml")


def saved_folder(app: App) -> Path:
    return app.settings.knowledge_folder / SAVED


def names(app: App) -> list[str]:
    saved = (path.name for path in saved_folder(app).glob("[!_.]*") if path.is_dir())
    return sorted({*saved, *BUILT_IN, *(path.stem for path in SHIPPED.glob("*.yaml"))})


def find(app: App, name: str) -> Task | Draft | None:
    if name not in names(app):
        return None
    if not (folder := saved_folder(app) / name).is_dir():
        return task_of(name, BUILT_IN[name]) if name in BUILT_IN else read_spec(name, SHIPPED / f"{name}.yaml")
    path = next((path for path in map(folder.joinpath, (DATASET, *_SPECS)) if path.is_file()), None)
    if not path or not path.resolve().is_relative_to(app.settings.knowledge_folder.resolve()):
        raise InputError(f"{folder} has none of {', '.join(_SPECS)}. Only specs are read, never a scenario's code.")
    return _draft(name, path) if path.name == DATASET else read_spec(name, path)


def read_spec(name: str, path: Path) -> Task:
    found = _json(path, MOST_SPEC_BYTES) if path.suffix == ".json" else read_yaml(path, MOST_SPEC_BYTES)
    try:
        return task_of(name, spec_of(found))
    except ValueError as error:
        raise InputError(f"{path} is not a usable scenario: {error}.") from error


def spec_of(found: object) -> AgentTask | Game | World:
    """Which kind it is follows from its keys."""
    given = snake_cased(found) if isinstance(found, dict) else {}
    if "strategy_params" in given:
        return Game.of(given)
    if "task_prompt" in given:
        return AgentTask.of(given)
    if "checks" in given or "state" in given:
        return structure({key: value for key, value in given.items() if key != "name"}, World)
    raise ValueError("it needs a task_prompt (an agent task), strategy_params (a game), or state and checks (a world)")


def task_of(name: str, spec: AgentTask | Game | World) -> Task:
    text = without_secrets(dumps(spec))
    if isinstance(spec, AgentTask):
        task = Task(name, spec.task_prompt, ("task",), None, "judge", spec.judge_rubric, kind="agent_task")
    elif isinstance(spec, Game):
        task = Task(name, spec.description, ("match",), None, "own", spec.evaluation_criteria, kind="game")
    else:
        goals = " ".join(check.goal for check in spec.checks)
        task = Task(name, spec.briefing, ("episode",), None, "own", goals, kind="world")
    return attrs.evolve(task, name=checked_name(name), spec=text)


def files_of(task: Task) -> dict[str, str]:
    """What saves it, by file name."""
    spec: Json = json.loads(task.spec)
    marker = {"game": "parametric", "agent_task": "agent_task"}.get(task.kind) or spec["family"]
    name = _SPECS[0] if task.kind == "agent_task" else _SPECS[1]
    return {name: json.dumps(spec, indent=2, ensure_ascii=False) + "\n", "scenario_type.txt": marker}


def usable(whole: Whole, name: str) -> Whole:
    """A package may be a stranger's, so one that names code to run is refused."""
    if whole.task.has_program or ":" in whole.task.scorer or whole.task.kind:
        raise ValueError("it is measured by code of its own. If you trust that, give it to `autoctx solve` yourself")
    return attrs.evolve(whole, task=attrs.evolve(whole.task, name=name))


def _draft(name: str, path: Path) -> Draft:
    try:
        whole = usable(structure(_json(path), Whole), name)
    except ValueError as error:
        raise InputError(f"{path} is not a usable scenario: {error}.") from error
    recipe = Recipe(whole.task, Context(whole.items), whole.columns, Rules(), 1, whole.static, None, None, None)
    search, sealed = (Dataset(str(path), whole.columns, rows) for rows in (whole.search, whole.sealed))
    return Draft(recipe, search, sealed, None, continuing=True)


def _json(path: Path, *limit: int) -> Any:
    try:
        return json.loads(read_text(path, *limit))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
