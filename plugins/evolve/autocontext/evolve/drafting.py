"""Reads what the user gave into a scenario. Nothing is stored or spent here."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from autocontext.datasets import Columns, Dataset, Source, choose_columns, read_table
from autocontext.errors import InputError
from autocontext.evolve.job import Job, Recipe
from autocontext.evolve.options import Solve
from autocontext.evolve.runs import Runs, checked_name
from autocontext.evolve.scoring import ScoreFunction, choose_scorer, name_of
from autocontext.knowledge import Prompt, Task
from autocontext.records import digest
from autocontext.redaction import without_secrets
from autocontext.text import column_key, normalise

Rows = Sequence[Mapping[str, object]]


@attrs.frozen
class Live:
    """Python objects that take the place of files and names."""

    data: Rows | None = None
    sealed: Rows | None = None
    scorer: ScoreFunction | None = None


@attrs.frozen
class Draft:
    recipe: Recipe
    data: Dataset
    sealed: Dataset | None
    continuing: bool = False
    """Whether to go on from the active context, whatever prompt it began as."""


def draft(params: Solve, live: Live, runs: Runs) -> Draft:
    goal = without_secrets(params.goal.strip())
    if not goal:
        raise InputError('Say what the model should do, as in: autoctx solve "Route each ticket" --data FILE')
    if params.prompt and params.prompt_text:
        raise InputError("Give --prompt or --prompt-text, not both.")
    prompt = Prompt.read(params.prompt) if params.prompt else Prompt.parse(params.prompt_text or goal)
    table = read_table(params.data if live.data is None else live.data, (*params.input_columns, params.expected_column))
    columns = choose_columns(table, params.input_columns, params.expected_column, prompt.columns_used(table.columns))
    data = Dataset.of(table, columns)
    sealed: Source | None = params.sealed if live.sealed is None else live.sealed
    scorer = name_of(live.scorer) if live.scorer else params.scorer or ("judge" if params.rubric else _scorer_for(data))
    if not params.expected_column:
        _require_varied_answers(data)
    name = checked_name(params.name, "A name") if params.name else _name_for(goal, runs)
    task = Task(name, goal, columns.inputs, columns.expected, scorer, without_secrets(params.rubric))
    _require_same_inputs(task, runs)
    paths = (_lasting(params.data if live.data is None else None), _lasting(params.sealed))
    recipe = Recipe(task, prompt.context(columns.inputs), params.static, *paths)
    return Draft(recipe, data, None if sealed is None else Dataset.like(sealed, columns))


def redraft(earlier: Job) -> Draft:
    """A scenario as its files are today. Rows that came from Python are taken from the earlier run."""
    recipe, split = earlier.recipe, earlier.split
    columns = Columns(recipe.task.input_columns, recipe.task.expected_column)
    if recipe.data is None:
        return Draft(recipe, Dataset("data", columns, split.search), Dataset("sealed", columns, split.sealed), True)
    sealed = Dataset.like(recipe.sealed, columns) if recipe.sealed else None
    return Draft(recipe, Dataset.like(recipe.data, columns), sealed, True)


def _scorer_for(data: Dataset) -> str:
    return choose_scorer(data.labelled().cases if data.columns.expected else data.cases)


def _require_varied_answers(data: Dataset) -> None:
    answers = {case.expected for case in data.cases}
    if len(data.cases) >= 20 and len(answers) == 1 and None not in answers:
        raise InputError(
            f"{data.source}: the column {data.columns.expected!r} is the same in every row. If it really is "
            "the expected answer, or another column is, say so with --expected-column."
        )


def _lasting(path: Path | None) -> Path | None:
    return path and path.absolute()


def _name_for(goal: str, runs: Runs) -> str:
    """The goal's first words, made distinct if another goal begins the same way."""
    name = "-".join(re.findall(r"[^\W_]+", normalise(goal))[:4])[:48] or "task"
    taken = any(runs.recipe(run).task.goal != goal for run in runs.latest(name, 1))
    return f"{name}-{digest(goal)[:6]}" if taken else name


def _require_same_inputs(task: Task, runs: Runs) -> None:
    for run in runs.latest(task.name, 1):
        before = runs.recipe(run).task.input_columns
        if sorted(map(column_key, before)) != sorted(map(column_key, task.input_columns)):
            raise InputError(
                f"The scenario {task.name} takes {', '.join(before)}, but this data has "
                f"{', '.join(task.input_columns)}. Rename the columns, or choose another --name."
            )
