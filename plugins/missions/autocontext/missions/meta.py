"""`meta` for Python programs."""

from os import PathLike, fspath
from typing import Any

from autocontext.app import App, block
from autocontext.missions.ops import Meta, Status, meta
from autocontext.operations import Call, parameters
from autocontext.terminal import Terminal


class MetaAgent:
    """`options` are those of `autoctx meta`, such as `test_command`, `direction` and `provider`."""

    def __init__(self, goal: str, *, measure: str, workdir: str | PathLike[str] = ".", **options: Any) -> None:
        self._arguments = {"goal": goal, "measure": measure, "workdir": fspath(workdir), **options}

    def run(self, max_steps: int = 5) -> Status:
        params = parameters(self._arguments | {"max_steps": max_steps}, Meta)
        with App() as app:
            return block(lambda: meta(params, Call(app, Terminal())))
