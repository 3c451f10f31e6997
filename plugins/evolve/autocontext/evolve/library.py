"""`solve` for Python programs and notebooks."""

import json
from collections.abc import Awaitable, Callable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TypeVar

from autocontext.app import App, block
from autocontext.errors import InputError
from autocontext.evolve.drafting import Live, Rows, draft
from autocontext.evolve.ops.searching import carry_on, start
from autocontext.evolve.options import Solve
from autocontext.evolve.planning import Plan
from autocontext.evolve.report import Report
from autocontext.evolve.runs import Runs
from autocontext.evolve.scoring import ScoreFunction
from autocontext.operations import Call, parameters
from autocontext.terminal import Terminal

T = TypeVar("T")
Data = str | PathLike[str] | Rows


def solve(
    goal: str, data: Data, *, sealed: Data | None = None, scorer: str | ScoreFunction = "", **options: object
) -> Report:
    """Improve a prompt on `data`, a file or a list of dicts, and test the result on rows it never saw.

    `options` are those of `autoctx solve`, with underscores: `name`, `prompt`, `max_calls` and so on.
    """
    if options.get("dry_run"):
        raise InputError("For a dry run, call `plan` with the same arguments.")
    report = _start(goal, data, sealed, scorer, options)
    assert isinstance(report, Report)
    return report


def plan(
    goal: str, data: Data, *, sealed: Data | None = None, scorer: str | ScoreFunction = "", **options: object
) -> Plan:
    """What `solve` would do and cost with these arguments. No model is called."""
    planned = _start(goal, data, sealed, scorer, options | {"dry_run": True})
    assert isinstance(planned, Plan)
    return planned


def resume(run: str, *, scorer: ScoreFunction | None = None) -> Report:
    """Finish a run. A scorer function that cannot be imported must be given again."""
    return _perform(lambda call: carry_on(call, run, Live(scorer=scorer)))


def _start(
    goal: str, data: Data, sealed: Data | None, scorer: str | ScoreFunction, options: dict[str, object]
) -> Report | Plan:
    (data_path, data_rows), (sealed_path, sealed_rows) = _file_or_rows(data), _file_or_rows(sealed)
    live = Live(data_rows, sealed_rows, None if isinstance(scorer, str) else scorer)
    named = {"goal": goal, "data": data_path or Path(), "sealed": sealed_path, "scorer": "" if live.scorer else scorer}
    if isinstance(options.get("prompt"), list):
        named["prompt_text"] = json.dumps(options.pop("prompt"))
    params = parameters(options | named, Solve)
    return _perform(lambda call: start(call, draft(params, live, Runs(call.app.store)), params, live))


def _file_or_rows(source: Data | None) -> tuple[Path | None, Rows | None]:
    return (Path(source), None) if isinstance(source, str | PathLike) else (None, source)


def _perform(work: Callable[[Call], Awaitable[T]]) -> T:
    with App() as app, closing(Terminal()) as terminal:
        return block(lambda: work(Call(app, terminal)))
