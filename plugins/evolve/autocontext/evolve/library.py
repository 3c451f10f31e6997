"""`solve` for Python programs and notebooks."""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from os import PathLike
from typing import Any

import attrs

from autocontext.app import App, block
from autocontext.calls import ModelOptions, Roles, Session
from autocontext.errors import CallError, InputError
from autocontext.evolve.cast import Cast, Functions
from autocontext.evolve.drafting import Live, Rows
from autocontext.evolve.ops.searching import Resume, RunAgain, Shrink, begin, carry_on, economise, run_again
from autocontext.evolve.options import Solve
from autocontext.evolve.planning import Plan
from autocontext.evolve.report import Report
from autocontext.evolve.userfunctions import Function, name_of
from autocontext.knowledge import Task
from autocontext.operations import Call, parameters
from autocontext.scenario import Case, Score
from autocontext.terminal import Terminal

Data = str | PathLike[str] | Rows


def solve(goal: str, data: Data | None = None, **options: Any) -> Report:
    """Improve a prompt or a program on `data`, a file or a list of dicts, and test the result on rows it never saw.

    `options` are those of `autoctx solve`, with underscores. `sealed` and `must_pass` may be rows too,
    `scorer` and `program`
    functions, `components` a dict of texts, and `prompt` a list of chat messages.
    """
    if options.get("dry_run"):
        raise InputError("For a dry run, call `plan` with the same arguments.")
    report = _start(options | {"goal": goal, "data": data})
    assert isinstance(report, Report)
    return report


def plan(goal: str, data: Data | None = None, **options: Any) -> Plan:
    """What `solve` would do and cost with these arguments. No model is called."""
    planned = _start(options | {"goal": goal, "data": data, "dry_run": True})
    assert isinstance(planned, Plan)
    return planned


def run(name: str, *, scorer: Function | None = None, program: Function | None = None, **options: Any) -> Report:
    """Search a scenario from its active context. `options` are those of `autoctx run`, such as `output_dir`."""
    if "generations" in options:
        options["iterations"] = options.pop("generations")
    params = parameters(options | {"name": name}, RunAgain)
    report = _perform(lambda call: run_again(call, params, Functions(scorer, program)))
    if isinstance(report, Plan):
        raise InputError("`run` takes no dry_run in Python.")
    return report


def shrink(
    name: str, *, scorer: Function | None = None, program: Function | None = None, **options: Any
) -> Report | Plan:
    """Prove that a smaller context, or another `model`, is as good. `options` are those of `autoctx shrink`."""
    params = parameters(options | {"name": name}, Shrink)
    return _perform(lambda call: economise(call, params, Functions(scorer, program)))


def resume(
    run_id: str, *, scorer: Function | None = None, program: Function | None = None, **ceilings: float
) -> Report:
    """Finish a run. A function that cannot be imported must be given again."""
    params = parameters({"run_id": run_id, **ceilings}, Resume)
    return _perform(lambda call: carry_on(call, params, Functions(scorer, program)))


def score_one(
    goal: str,
    input: str,
    output: str,
    expected: str | None,
    *,
    scorer: str | Function,
    rubric: str = "",
    **options: Any,
) -> Score:
    """Score one answer as `solve` would, with the same options."""
    model = parameters(
        {name: options[name] for name in attrs.fields_dict(ModelOptions) if name in options}, ModelOptions
    )
    named, function = (scorer, None) if isinstance(scorer, str) else (name_of(scorer), scorer)

    async def work(call: Call) -> Score:
        cast = Cast.of(call, Task("", goal, ("input",), None, named, rubric), Functions(function), metered=False)
        if cast.scorer.needs_expected and expected is None:
            raise CallError(f"The {named} scorer needs an expected answer.")
        async with Session(call) as session:
            for role in cast.judges:
                cast.models[role] = await session.model(role, await Roles(call.app, model).route(role, main=False))
            return await cast.scorer.score(Case({"input": input}, expected), output)

    return _perform(work)


def _start(options: dict[str, Any]) -> Report | Plan:
    def take(name: str, is_object: Callable[[object], bool]) -> Any:
        """Remove an option that holds a Python object, which no other door could have given."""
        return options.pop(name) if options.get(name) is not None and is_object(options[name]) else None

    data, sealed, must_pass = (
        take(name, lambda value: not isinstance(value, str | PathLike)) for name in ("data", "sealed", "must_pass")
    )
    components = take("components", lambda value: isinstance(value, Mapping))
    live = Live(data, sealed, must_pass, components, Functions(take("scorer", callable), take("program", callable)))
    if messages := take("prompt", lambda value: isinstance(value, list)):
        options["prompt_text"] = json.dumps(messages)
    params = parameters(options, Solve)
    return _perform(lambda call: begin(call, params, live))


def _perform[T](work: Callable[[Call], Awaitable[T]]) -> T:
    with App() as app, closing(Terminal()) as terminal:
        return block(lambda: work(Call(app, terminal)))
