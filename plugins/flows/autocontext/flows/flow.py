"""Steps that each take a text and give one, put together. A run with an id goes on where it stopped."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import attrs
from sqlite_utils import Database, Migrations

from autocontext import background
from autocontext.agents import Agent, Job, Listener, Result, Task, as_text, enclosing_job, span
from autocontext.app import App
from autocontext.errors import InputError
from autocontext.operations import Call
from autocontext.records import digest, dumps, loads
from autocontext.store import Store

SCHEMA = Migrations("flows")
Storage = bool | str | PathLike[str]


@SCHEMA()
def v1_steps(db: Database) -> None:
    db.executescript("""
        CREATE TABLE flows_runs (id TEXT PRIMARY KEY, shape TEXT NOT NULL, spent TEXT NOT NULL);
        CREATE TABLE flows_steps (run TEXT NOT NULL, path TEXT NOT NULL, output TEXT NOT NULL, PRIMARY KEY (run, path));
    """)


@attrs.frozen
class Flow:
    name: str
    steps: tuple[Step, ...]
    work: Callable[[Run, str], Awaitable[str]]
    description: str = ""

    def send(self, message: str, **options: Any) -> Result:
        return self.start(message, **options).result()

    def stream(self, message: str, **options: Any) -> Task:
        return self.start(message, recorded=True, **options)

    def start(
        self,
        message: str,
        *,
        run_id: str = "",
        storage: Storage = True,
        tenant: str = "",
        max_calls: int | None = None,
        max_cost: float | None = None,
        on_event: Listener | None = None,
        recorded: bool = False,
    ) -> Task:
        """With a `run_id`, each step's result is stored, and starting it again repeats none that ended."""
        job = Job(self.name, enclosing_job(), [on_event] if on_event else [], recorded, str(tenant or ""), is_flow=True)

        async def work() -> Result:
            with App() as app:
                store = store_of(app, storage if run_id else False)
                job.open_account(Call(app), max_calls, max_cost)
                async with Run(job, store, run_id or job.id).opened(digest([self.shape, message, job.tenant])) as run:
                    with span("invoke_workflow", self.name):
                        return Result(await self.work(run, message), session=run.id)

        return Task(job, work, recorded=recorded)

    @property
    def shape(self) -> list[object]:
        return [self.name, *(step.shape if isinstance(step, Flow) else name_of(step) for step in self.steps)]


Step = Agent | Flow | Callable[[str], object]


def name_of(step: Step) -> str:
    return step.name if isinstance(step, Agent | Flow) else getattr(step, "__name__", type(step).__name__)


def store_of(app: App, storage: Storage) -> Store:
    return app.store if storage is True else Store(Path(storage).absolute() if storage else None)


@attrs.frozen
class Run:
    job: Job
    store: Store
    id: str
    path: str = ""

    @asynccontextmanager
    async def opened(self, shape: str) -> AsyncIterator[Run]:
        db = self.store.open(SCHEMA)
        with self.store.exclusively(f"flow-{digest(self.id)[:32]}", f"The flow run {self.id!r} is busy elsewhere."):
            db.execute("INSERT OR IGNORE INTO flows_runs VALUES (?, ?, ?)", [self.id, shape, dumps(self.job.spent)])
            known, spent = db.execute("SELECT shape, spent FROM flows_runs WHERE id = ?", [self.id]).fetchone()
            if known != shape:
                raise InputError(
                    f"The run {self.id!r} had other steps, another message or another tenant. Use a new run_id."
                )
            self.job.carry_over(loads(spent, Result))
            self.job.on_spending = lambda: db.execute(
                "UPDATE flows_runs SET spent = ? WHERE id = ?", [dumps(self.job.spent), self.id]
            )
            try:
                yield self
            finally:
                self.job.on_spending = None
        self.store.close()

    async def step(self, key: object, step: Step, message: str, **options: Any) -> str:
        """`key` tells this step from its siblings, and `options` are for an agent."""
        inner, name, db = attrs.evolve(self, path=f"{self.path}/{key}"), name_of(step), self.store.open(SCHEMA)
        done = db.execute("SELECT output FROM flows_steps WHERE run = ? AND path = ?", [self.id, inner.path]).fetchone()
        self.job.emit("flow-step-start", step=name, path=inner.path)
        output: str = done[0] if done else await inner._perform(step, message, options)
        if not done:
            db.execute("INSERT INTO flows_steps VALUES (?, ?, ?)", [self.id, inner.path, output])
        self.job.emit("flow-step-complete", step=name, path=inner.path, output=output, replayed=bool(done))
        return output

    async def _perform(self, step: Step, message: str, options: dict[str, Any]) -> str:
        if isinstance(step, Flow):
            return await step.work(self, message)
        if not isinstance(step, Agent):
            returned = await background.invoke(step, message)
            return "" if returned is None else as_text(returned)
        if not message.strip():
            raise InputError(f"The step before {step.name} gave it nothing to work on.")
        if self.store.durable:
            # An agent that stores its sessions goes on from its own last step.
            session = step.session(f"flow:{self.id}{self.path}:{digest(message)[:8]}", tenant=self.job.tenant)
            task = step.resume(session.id, **options) if session.messages() else session.prompt(message, **options)
        else:
            task = step.start(message, **options)
        if (result := await task).state != "completed":
            raise InputError(f"The step {step.name} was {result.state}.")
        return result.text
