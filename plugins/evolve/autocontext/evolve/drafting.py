"""Reads what the user gave into a scenario. Nothing is stored or spent here."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from autocontext.calls import DEFAULT_MAX_COST
from autocontext.context import Context, Edit, Item
from autocontext.datasets import Columns, Dataset, Source, choose_columns, read_table
from autocontext.errors import InputError
from autocontext.evolve.cast import Functions
from autocontext.evolve.job import Job, Recipe
from autocontext.evolve.options import Solve
from autocontext.evolve.runs import Runs
from autocontext.evolve.scoring import choose_scorer
from autocontext.evolve.userfunctions import name_of
from autocontext.files import read_text
from autocontext.knowledge import (
    CONVERSATION,
    INSTRUCTION,
    MAX_PROMPT_BYTES,
    Prompt,
    Task,
    checked_name,
    component_context,
)
from autocontext.records import digest
from autocontext.redaction import without_secrets
from autocontext.text import column_key, normalise, one_line

Rows = Sequence[Mapping[str, object]]


@attrs.frozen
class Live:
    """Python objects that take the place of files and names."""

    data: Rows | None = None
    sealed: Rows | None = None
    must_pass: Rows | None = None
    components: Mapping[str, str] | None = None
    functions: Functions = attrs.Factory(Functions)


@attrs.frozen
class Draft:
    recipe: Recipe
    data: Dataset
    sealed: Dataset | None
    must_pass: Dataset | None
    continuing: bool = False
    """Whether to go on from the active context, whatever prompt it began as."""
    margin: float | None = None
    """Set if the aim is only to be cheaper."""
    instead: Context | None = None
    """The finalist, if there is to be no search."""
    no_model: bool = False
    usual_usd: float = DEFAULT_MAX_COST
    """The ceiling on cost, if the user sets none."""
    fresh: bool = False
    """Whether it must not reuse other runs' replies, since it is to be an independent trial."""


def draft(params: Solve, live: Live, runs: Runs) -> Draft:
    goal = goal_of(params)
    if params.prompt and params.prompt_text:
        raise InputError("Give --prompt or --prompt-text, not both.")
    if params.pass_mark != 1 and params.must_pass is None and live.must_pass is None:
        raise InputError("--pass-mark is for the rows of --must-pass.")
    given = live.functions
    program = params.program or (name_of(given.program) if given.program else "")
    if sum(map(bool, (program, params.command, params.app))) > 1:
        raise InputError("Give one of --program, --command and --app.")
    if params.app and (params.prompt or params.prompt_text or params.components):
        raise InputError("An app's prompts are found by running it, so --app takes no prompt or component.")
    if (params.components or live.components) and not (program or params.command):
        raise InputError("Components are for your own agent: add --program or --command.")
    prompt = None if program or params.command or params.app else _prompt(params, goal)

    source = params.data if live.data is None else live.data
    assert source is not None
    named = Columns(params.input_columns, params.expected_column or None, params.group_column, params.class_column)
    table = read_table(source, named.named)
    placeholders = prompt.columns_used(table.columns) if prompt else ()
    data, name = Dataset.of(table, choose_columns(table, named, placeholders)), name_for(params, runs)
    # A row keeps its key, and so its side of the split, when others with another system message join it.
    replaced = [runs.recipe(run).task.replaced_system for run in runs.latest(name, 1)]
    replaced += [digest(prompt.context(data.columns.inputs).text(INSTRUCTION))] if prompt else []
    data = data.with_conversations(replaced)
    columns = data.columns
    if data.system and not (params.prompt or params.prompt_text or params.components or live.components):
        params = attrs.evolve(params, prompt_text=data.system)
        prompt = prompt and Prompt.literal(data.system)
    scorer = (
        name_of(given.scorer)
        if given.scorer
        else params.scorer or _scorer_for(data, params.rubric, bool(prompt or params.app))
    )
    if not params.expected_column:
        _require_varied_answers(data)

    rubric = without_secrets(params.rubric)
    task = Task(name, goal, columns.inputs, columns.expected, scorer, rubric, False, program, params.command)
    context = prompt.context(columns.inputs) if prompt else _components(params, live, goal)
    sent = data.system or (context.text(INSTRUCTION) if prompt else "")
    task = attrs.evolve(task, replaced_system=sent and digest(sent), app=params.app)
    if columns.conversation:
        context = context.edited(Edit("", (Item(CONVERSATION, "parameter", json.dumps(columns.conversation)),)))
    files = _lasting(params.data if live.data is None else None), _lasting(params.sealed), _lasting(params.must_pass)
    recipe = Recipe(task, context, columns, params.rules, params.repeats, params.static, *files)
    recipe = attrs.evolve(recipe, sealed_in_python=live.sealed is not None)
    if not params.app:
        require_same_shape(recipe, runs)
    sealed, must_pass = (
        _more(path if rows is None else rows, recipe)
        for rows, path in ((live.sealed, params.sealed), (live.must_pass, params.must_pass))
    )
    return Draft(recipe, data, sealed, must_pass)


def redraft(earlier: Job) -> Draft:
    """A scenario as its files are today. Rows that came from Python are taken from the earlier run."""
    recipe, split, columns = earlier.recipe, earlier.split, earlier.recipe.columns
    if recipe.rubric:
        recipe = attrs.evolve(recipe, task=attrs.evolve(recipe.task, rubric=read_rubric(recipe.rubric)))
    kept = [case for case in split.search if case.key in earlier.must_pass]
    must_pass = _more(recipe.must_pass, recipe) or (Dataset("must_pass", columns, kept) if kept else None)
    data = _more(recipe.data, recipe) or Dataset("data", columns, split.search)
    if columns.group and not data.columns.group:
        raise InputError(f"{data.source} has lost the column {columns.group!r} that groups its rows. Put it back.")
    as_before = recipe.data is None or recipe.sealed_in_python
    sealed = Dataset("sealed", columns, split.sealed) if as_before else _more(recipe.sealed, recipe)
    return Draft(recipe, data, sealed, must_pass, continuing=True)


def _more(source: Source | None, recipe: Recipe) -> Dataset | None:
    if source is None:
        return None
    columns = recipe.columns
    found = Dataset.like(source, columns, recipe.task.replaced_system)
    if columns.group and not found.columns.group:
        return attrs.evolve(found, notes=(*found.notes, f"{found.source} has no column {columns.group!r} to group by."))
    return found


def read_rubric(path: Path) -> str:
    return without_secrets(read_text(path, MAX_PROMPT_BYTES).strip())


def _prompt(params: Solve, goal: str) -> Prompt:
    if params.prompt and " " in str(params.prompt) and not os.path.exists(params.prompt):  # noqa: PTH110
        raise InputError(
            f"There is no file {one_line(str(params.prompt), 60)!r}. For a prompt itself, use --prompt-text."
        )
    return Prompt.read(params.prompt) if params.prompt else Prompt.parse(params.prompt_text or goal)


def _components(params: Solve, live: Live, goal: str) -> Context:
    texts = dict(live.components or {})
    for given in params.components:
        name, _, path = given.partition("=")
        if not path or name in texts:
            raise InputError(f"A component is NAME=FILE, with a name of its own, not {given!r}.")
        texts[name] = read_text(Path(path), MAX_PROMPT_BYTES).strip()
    if texts and (params.prompt or params.prompt_text):
        raise InputError("Give a prompt or components, not both.")
    for name, text in texts.items():
        if not isinstance(text, str):
            raise InputError(f"The component {name} must be text.")
        checked_name(name, "A component's name")
    prompt = read_text(params.prompt, MAX_PROMPT_BYTES).strip() if params.prompt else params.prompt_text or goal
    return component_context(texts or {"prompt": prompt})


def _scorer_for(data: Dataset, rubric: str, prompted: bool) -> str:
    if rubric:
        return "judge"
    if data.columns.expected:
        return choose_scorer(data.labelled().cases)
    return "judge" if prompted else "own"


def _require_varied_answers(data: Dataset) -> None:
    answers = {case.expected for case in data.cases}
    if len(data.cases) >= 20 and len(answers) == 1 and None not in answers:
        raise InputError(
            f"{data.source}: the column {data.columns.expected!r} is the same in every row. If it really is "
            "the expected answer, or another column is, say so with --expected-column."
        )


def _lasting(path: Path | None) -> Path | None:
    return path and path.absolute()


def goal_of(params: Solve) -> str:
    if not params.goal.strip():
        raise InputError('Say what the model should do, as in: autoctx solve "Route each ticket" --data FILE')
    return without_secrets(params.goal.strip())


def name_for(params: Solve, runs: Runs) -> str:
    """The name given, or the goal's first words, made distinct if another goal begins the same way."""
    if params.name:
        return checked_name(params.name, "A name")
    goal = goal_of(params)
    name = "-".join(re.findall(r"[^\W_]+", normalise(goal))[:4])[:48] or "task"
    taken = any(runs.recipe(run).task.goal != goal for run in runs.latest(name, 1))
    return f"{name}-{digest(goal)[:6]}" if taken else name


def require_same_shape(recipe: Recipe, runs: Runs) -> None:
    """A scenario's contexts are compared with one another, so they must all fit the same use."""

    def shape(of: Recipe) -> str:
        inputs, components = sorted(map(column_key, of.task.input_columns)), sorted(of.prompt.instructions)
        given = f"an agent (components: {', '.join(components)})" if components else "a prompt"
        return f"{given} that takes the {'conversation' if of.columns.conversation else 'column'} {', '.join(inputs)}"

    for run in runs.latest(recipe.task.name, 1):
        if (before := shape(runs.recipe(run))) != shape(recipe):
            raise InputError(
                f"The scenario {run.scenario} is {before}, but this is {shape(recipe)}. Choose another --name."
            )
        if runs.recipe(run).task.originals != recipe.task.originals:
            raise InputError(f"The app's prompts are not those that {run.scenario} began with. Choose another --name.")
