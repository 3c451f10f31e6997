"""What goes to a worker, and what comes back."""

import os
from pathlib import Path
from typing import Literal

import attrs

from autocontext.app import App
from autocontext.operations import param
from autocontext.records import Json
from autocontext.settings import PREFIX

State = Literal["pending", "running", "completed", "failed", "canceled"]
UNFINISHED = ("pending", "running")
JOBS, PARTS = "jobs", "parts"


@attrs.frozen
class Places:
    """The submitter's, as absolute paths."""

    cwd: Path
    root: Path
    runs: Path
    knowledge: Path
    database: Path

    @classmethod
    def of(cls, app: App) -> Places:
        settings = app.settings
        return cls(
            *map(absolute, (settings.cwd, settings.root, app.runs_folder, settings.knowledge_folder, app.store.path))
        )

    def opened(self, under: Path | None, own: App) -> App:
        """That project, or its copy under a folder, with the keys, presets and extensions of one's `own`."""
        named = {"RUNS_ROOT": self.runs, "KNOWLEDGE_ROOT": self.knowledge, "DB_PATH": self.database}
        variables = {PREFIX + name: str(moved(under, path)) for name, path in named.items()}
        variables[f"{PREFIX}CONFIG_DIR"] = str(own.settings.config_folder)
        app = App(own.plugins, cwd=moved(under, self.cwd), environ={**own.settings.environ, **variables})
        app.bus = own.bus
        return app


@attrs.frozen
class Part:
    job: str
    start: int
    stop: int
    key: str


@attrs.frozen
class Order:
    id: str
    operation: str
    arguments: Json
    local: bool
    """False if a model or a network client asked for it."""
    places: Places
    travels: bool
    """If not, it is done in the project's own folder."""
    priority: int = 0
    browser_url: str = ""
    part: Part | None = None
    version: Literal[1] = 1

    @property
    def job(self) -> str:
        return self.part.job if self.part else self.id


@attrs.frozen
class Outcome:
    result: Json
    text: str = ""
    exit_code: int = 0


def queue_url(app: App) -> str:
    """Empty for the project's own queue."""
    return app.settings.get("QUEUE_URL")


def absolute(path: Path) -> Path:
    """With no `..`, and with links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def moved(under: Path | None, path: Path) -> Path:
    """A copy keeps the whole of each path, so relative ones still lead to the same files."""
    return under / path.relative_to(path.anchor) if under else path


def own_queue(app: App) -> Path:
    return app.store.path.with_name(f"{app.store.path.name}.queue")


@attrs.frozen
class Job:
    order: Order
    state: State
    queued_at: str
    worker: str
    activity: str
    error: str
    outcome: Outcome | None

    @property
    def job_id(self) -> str:
        return self.order.id


@attrs.frozen(kw_only=True)
class Shift:
    concurrency: int = param("Jobs at once, each in a process of its own.", 1, minimum=1, maximum=256)
    poll_interval: float = param(
        "Seconds between looks at an empty queue.", 1.0, minimum=0.01, maximum=3600, metavar="S"
    )
    once: bool = param("Stop when the queue is empty.", False)
    rate_limit: float | None = param(
        "Calls a minute to each provider, by all workers together.", None, minimum=0.1, metavar="N"
    )
    drain: float = param("Seconds that jobs get to finish, on SIGTERM.", 300.0, minimum=0, metavar="S")
