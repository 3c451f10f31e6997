"""The queue's operations. DBOS is slow to import, so it is loaded only when there is a queue to look at."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from autocontext import Op
from autocontext.errors import InputError
from autocontext.operations import Call, Nothing, Operation, Result, param
from autocontext.queue.records import UNFINISHED, Job, State, own_queue, queue_url
from autocontext.queue.repeating import NOT_AGAIN
from autocontext.records import Json
from autocontext.store import now
from autocontext.text import aligned, count, one_line

if TYPE_CHECKING:
    from autocontext.queue.desk import Desk


@attrs.frozen(kw_only=True)
class Add:
    spec_name: str = param(
        "A saved scenario: a task is improved, and any other is run.", "", flags=("-s", "--spec"), metavar="NAME"
    )
    task_prompt: str = param("A task, in place of a saved one's.", "", flags=("-p", "--prompt"))
    rubric: str = param("What a good answer to it is like.", "", flags=("-r", "--rubric"))
    initial_output: str = param("An answer to start from.", "", flags=("-o", "--output"))
    max_rounds: int | None = param("Answers to judge, at most.", None, flags=("-n", "--rounds"), minimum=1)
    quality_threshold: float | None = param("Stop at this score.", None, flags=("--threshold",), minimum=0, maximum=1)
    browser_url: str = param("A page for a task to refer to, if the worker's policy allows it.", "", metavar="URL")
    operation: str = param("Or any long operation, by its command's or its tool's name.", "", metavar="NAME")
    arguments: Json | None = param("That operation's arguments.", None)
    priority: int = param("Higher goes first.", 0, minimum=-1_000_000, maximum=1_000_000)
    carry: tuple[Path, ...] = param("Another file or folder that it needs. Repeatable.", (), local_only=True)


@attrs.frozen
class Which:
    task_id: str = param("The job.", positional=True)


@attrs.frozen
class Again(Which):
    max_calls: int | None = param("A new ceiling on its calls.", None, minimum=1)
    max_cost: float | None = param("A new ceiling on its cost.", None, minimum=0, metavar="USD")
    no_max_cost: bool = param("Take its --max-cost off, which leaves the command's default ceiling.", False)


@attrs.frozen
class Latest:
    failed: bool = param("Only those that have failed for good.", False)
    limit: int = param("How many to show.", 20, minimum=1, maximum=100_000)


@attrs.frozen
class Old:
    older_than: float = param("Since they ended.", 30.0, minimum=0, maximum=100_000, metavar="DAYS")
    all_projects: bool = param("Other projects' too, whose results may not have come home.", False, local_only=True)


@attrs.frozen
class Task(Result):
    task_id: str
    operation: str
    status: State
    priority: int
    queued_at: str
    worker: str
    activity: str
    error: str
    result: Json | None
    text: str
    """The result as a person reads it."""
    result_exit_code: int

    @classmethod
    def of(cls, job: Job, *, whole: bool = True) -> Task:
        order, outcome = job.order, job.outcome
        found = (outcome.result, outcome.text, outcome.exit_code) if outcome and whole else (None, "", 0)
        return cls(
            order.id,
            order.operation,
            job.state,
            order.priority,
            job.queued_at,
            job.worker,
            job.activity,
            job.error,
            *found,
        )

    def render(self) -> str:
        following = {"pending": "wait", "running": "wait", "failed": "queue retry"}.get(self.status)
        higher = " --max-calls N --max-cost USD" * ("ceiling" in self.error.removesuffix(NOT_AGAIN))
        higher += " --no-max-cost" * ("--max-cost cannot be kept. Use --max-calls" in self.error)
        lines = [
            ("Job", f"{self.task_id} ({self.operation})"),
            ("Status", ": ".join(filter(None, (self.status, self.activity)))),
            ("Error", self.error),
            ("Next", f"autoctx {following} {self.task_id}{higher}" if following else ""),
        ]
        return self.text or aligned(line for line in lines if line[1])


@attrs.frozen
class Tasks(Result):
    tasks: tuple[Task, ...]

    def render(self) -> str:
        rows = (
            (t.task_id, t.operation, t.queued_at[:16].replace("T", " "), t.status, one_line(t.error or t.activity, 90))
            for t in self.tasks
        )
        return aligned(rows) or "There is none."


@attrs.frozen
class Counts(Result):
    pending: int = 0
    running: int = 0
    completed: int = 0
    failed: int = 0
    canceled: int = 0
    workers: int = 0
    """Seats, of which a worker has as many as its concurrency."""

    def render(self) -> str:
        advice = {
            "Start a worker: autoctx worker": self.pending and not self.workers,
            "See why: autoctx queue list --failed": self.failed,
            "Nothing has been queued. For a run: autoctx status RUN": not any(attrs.astuple(self)),
        }
        table = aligned((name.capitalize(), f"{number:,}") for name, number in attrs.asdict(self).items())
        return "\n".join([table, *(line for line, fits in advice.items() if fits)])


@attrs.frozen
class Pruned(Result):
    pruned: int

    def render(self) -> str:
        return f"Deleted {count(self.pruned, 'job')}."


async def add(params: Add, call: Call) -> Task:
    """It is checked now, and done by whichever worker is free, with that worker's keys."""
    operation, arguments = _wanted(params, call)
    if params.browser_url and (
        operation.op.name != "improve" or not params.browser_url.startswith(("http://", "https://"))
    ):
        raise InputError("--browser-url is an http or https address, for a task that is to be improved.")
    with _desk(call) as desk:
        order = await desk.submit(operation, arguments, params.priority, params.browser_url, params.carry)
    return Task(order.id, order.operation, "pending", order.priority, now(), "", "", "", None, "", 0)


async def status(params: Nothing, call: Call) -> Counts:
    """It also takes in what this project's jobs have made."""
    if not _exists(call):
        return Counts()
    with _desk(call) as desk:
        await desk.collect()
        counts: Json = dict(desk.board.counts().items())
        return Counts(**counts, workers=len(desk.board.seats(alive=True)))


async def list_jobs(params: Latest, call: Call) -> Tasks:
    if not _exists(call):
        return Tasks(())
    with _desk(call) as desk:
        await desk.collect()
        jobs = await asyncio.to_thread(desk.board.latest, params.limit, "failed" if params.failed else None)
    return Tasks(tuple(Task.of(job, whole=False) for job in jobs))


async def result(params: Which, call: Call) -> Task:
    """Once it has ended, its run, files and ledger are in this project."""
    with _desk(call, params.task_id) as desk:
        job = await asyncio.to_thread(desk.board.find, params.task_id)
        await desk.collect(job.job_id)
        return Task.of(desk.as_it_stands(job))


async def cancel(params: Which, call: Call) -> Task:
    """A worker that has it stops within a second or two."""
    if (await result(params, call)).status in UNFINISHED:
        with _desk(call) as desk:
            await asyncio.to_thread(desk.board.cancel, params.task_id)
    else:
        call.listener.say(f"{params.task_id} had ended already, so nothing was cancelled.")
    return await result(params, call)


async def retry(params: Again, call: Call) -> Task:
    """One that can go on does not pay for its calls again. Any other starts afresh, with a new ceiling."""
    if params.no_max_cost and params.max_cost is not None:
        raise InputError("Give --max-cost or --no-max-cost, not both.")
    if (state := (await result(params, call)).status) not in ("failed", "canceled"):
        raise InputError(f"{params.task_id} is {state}, and only one that has failed or was cancelled can be retried.")
    with _desk(call) as desk:
        ceilings = {name: most for name in ("max_calls", "max_cost") if (most := getattr(params, name)) is not None}
        if params.no_max_cost:
            await asyncio.to_thread(desk.require_no_stored_ceiling, params.task_id)
            ceilings["max_cost"] = None
        if ceilings:
            await asyncio.to_thread(desk.amend, params.task_id, ceilings)
        await asyncio.to_thread(desk.board.retry, params.task_id)
        desk.expect(params.task_id)
    return await result(params, call)


async def prune(params: Old, call: Call) -> Pruned:
    """What this project's have made is taken in first."""
    with _desk(call) as desk:
        await desk.collect()
        awaited, before = set(desk.awaited()), now(days_ago=params.older_than)
        old = [job for job in await asyncio.to_thread(desk.board.ended, before) if job not in awaited]
        chosen = [job for job in old if params.all_projects or desk.is_ours(job)]
        await asyncio.to_thread(desk.board.delete, chosen)
    return Pruned(len(chosen))


def _wanted(params: Add, call: Call) -> tuple[Operation, Json]:
    app = call.app
    task = {
        "prompt": params.task_prompt,
        "rubric": params.rubric,
        "output": params.initial_output,
        "rounds": params.max_rounds,
        "threshold": params.quality_threshold,
    }
    task = {name: value for name, value in task.items() if value not in ("", None)}
    if bool(params.operation) == bool(params.spec_name or task):
        raise InputError(
            "Give a saved scenario with -s, a task with -p and -r, or a command, as in: autoctx queue solve ..."
        )
    if params.operation:
        ops = (op for op in app.plugins.offers("operations", Op).values() if params.operation in (op.name, op.tool))
        if not (op := next(ops, None)) or not op.is_long or op.name.startswith("queue"):
            raise InputError(f"{params.operation!r} is not a long operation, such as solve, run, improve or simulate.")
        return app.operation(op.name), params.arguments or {}
    if params.task_prompt and params.rubric:
        return app.operation("improve"), task | (params.arguments or {})
    if not params.spec_name:
        raise InputError("A task needs both -p and -r.")
    from autocontext.evolve import task_named

    if task_named(app, params.spec_name).kind == "agent_task":
        return app.operation("improve"), task | {"scenario": params.spec_name} | (params.arguments or {})
    if task:
        raise InputError(
            f"{params.spec_name} is not an agent task, so it is run as it is. For options: autoctx queue run ..."
        )
    return app.operation("run"), {"name": params.spec_name} | (params.arguments or {})


def _exists(call: Call) -> bool:
    return bool(queue_url(call.app)) or own_queue(call.app).exists()


@contextmanager
def _desk(call: Call, wanted: str | None = None) -> Iterator[Desk]:
    if wanted is not None and not _exists(call):
        raise InputError(f"There is no job {wanted!r}, since nothing has been queued here.")
    from autocontext.queue.board import Board
    from autocontext.queue.database import Database
    from autocontext.queue.desk import Desk

    with Database(call.app) as db:
        yield Desk(call, Board(db))
