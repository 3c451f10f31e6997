"""One project's plugins, settings, events, store and artifacts, and the way in from blocking code."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from autocontext.artifacts import Artifacts
from autocontext.extensions import Bus
from autocontext.hooks import Op
from autocontext.operations import Operation
from autocontext.plugins import Plugins
from autocontext.settings import Settings
from autocontext.store import Store


class App:
    def __init__(
        self, plugins: Plugins | None = None, *, cwd: Path | None = None, environ: Mapping[str, str] | None = None
    ) -> None:
        self.plugins = plugins or Plugins.installed()
        self.settings = Settings.load((cwd or Path()).resolve(), os.environ if environ is None else environ)
        self.runs_folder = self.settings.path("RUNS_ROOT", project_key="runs_dir", default=self.settings.root / "runs")
        self.store = Store(
            self.settings.path("DB_PATH", project_key="db_path", default=self.runs_folder / "autocontext.sqlite3"),
            self.runs_folder,
        )

    @cached_property
    def bus(self) -> Bus:
        bus = Bus(self.plugins, fail_fast=self.settings.flag("EXTENSION_FAIL_FAST"))
        for reference in self.settings.get("EXTENSIONS").split(","):
            if reference.strip():
                bus.load(reference.strip(), self.settings.cwd)
        return bus

    @property
    def artifacts(self) -> Artifacts:
        return Artifacts(self.runs_folder, self.bus)

    def apart(self) -> Self:
        """The same with a connection of its own, for another thread."""
        other = copy(self)
        other.bus, other.store = self.bus, Store(self.store.path, self.runs_folder)
        return other

    def operation(self, name: str) -> Operation:
        return Operation.load(self.plugins.find("operations", Op, name), self.plugins)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()


def block[T](work: Callable[[], Awaitable[T]]) -> T:
    """Run async work to its end, even where a loop is already running, as in a notebook."""
    started: Future[asyncio.Task[Any]] = Future()

    async def main() -> T:
        task = asyncio.current_task()
        assert task is not None
        started.set_result(task)
        return await work()

    if asyncio._get_running_loop() is None:
        return asyncio.run(main())
    with ThreadPoolExecutor(1) as thread:
        finished = thread.submit(asyncio.run, main())
        try:
            return finished.result()
        except KeyboardInterrupt:
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise
