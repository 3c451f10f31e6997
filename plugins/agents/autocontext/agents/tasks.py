"""A task under way: the handle that its caller holds, and the job that does it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

import attrs

from autocontext import background, logs
from autocontext.agents.policy import Approval, Policy
from autocontext.calls import DEFAULT_MAX_COST, Ceiling, RoleModel, Session, Tally, total_cost
from autocontext.errors import InputError
from autocontext.models import Reply, ToolCall, Usage
from autocontext.operations import Call
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.records import Json
from autocontext.redaction import redact
from autocontext.sessions import SessionLog, new_id
from autocontext.workspace import Workspace

State = Literal["working", "input_required", "completed", "cancelled", "failed"]
MAX_DEPTH = 4


@attrs.frozen
class Event:
    type: str
    task_id: str
    source: str
    """The agent or flow that it comes from."""
    depth: int
    """How many agents are above that."""
    data: Json

    @property
    def text(self) -> str:
        """The next piece of the task's own reply, or ""."""
        return str(self.data["text"]) if self.type == "text" and not self.depth else ""


Listener = Callable[[Event], object]


@attrs.frozen
class Result:
    text: str
    state: State = "completed"
    output: Any = None
    """The reply as the record that was asked for."""
    task_id: str = ""
    session: str = ""
    pending: tuple[Approval, ...] = ()
    handed: tuple[ToolCall, ...] = ()
    """Calls to the caller's own tools."""
    worktree: str = ""
    """Its folder, if it was kept."""
    calls: int = 0
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    """With `calls` and `usage`, for this task and all below it. None if any price is unknown."""

    def __str__(self) -> str:
        return self.text


@attrs.define
class Job:
    """What a task passes down to those that it starts."""

    source: str
    parent: "Job | None" = None
    listeners: Sequence[Listener] = ()
    streamed: bool = False
    tenant: str = ""
    policy: Policy = attrs.Factory(lambda: Policy("trusted"))
    approve: object = None
    workspace: Workspace | None = None
    log: SessionLog | None = None
    on_trial: bool = False
    """It is being measured, so it must leave nothing behind."""
    is_flow: bool = False
    session: str = ""
    spending: Session | None = None
    on_spending: Callable[[], object] | None = None
    id: str = attrs.Factory(new_id)
    inbox: deque[str] = attrs.Factory(deque)
    spent: Result = attrs.Factory(lambda: Result(""))

    def __attrs_post_init__(self) -> None:
        if parent := self.parent:
            self.listeners = list(dict.fromkeys([*self.listeners, *parent.listeners]))
            self.streamed |= parent.streamed
            self.on_trial, self.spending, self.policy = parent.on_trial, parent.spending, parent.policy
            self.tenant = parent.tenant or self.tenant
            if self.is_flow:
                self.workspace, self.log, self.approve = parent.workspace, parent.log, parent.approve

    @property
    def agent_depth(self) -> int:
        """How many agents are above it."""
        return self.parent.agent_depth + (not self.parent.is_flow) if self.parent else 0

    def open_account(
        self,
        call: Call,
        max_calls: int | None,
        max_cost: float | None,
        models: Iterable[RoleModel] = (),
        usual_calls: int = 2000,
    ) -> None:
        """A ceiling that was set holds for all below it. The usual ones are the first task's alone."""
        outer = self.spending
        if outer and max_calls is None and max_cost is None:
            return
        # Which models its children will use is not known yet.
        usual = outer.budget.ceiling if outer else Ceiling(usual_calls, DEFAULT_MAX_COST, unpriced=("any",))
        calls = usual.calls if max_calls is None else max_calls
        self.spending = Session(call, ledger=Tally())
        self.spending.budget.outer = outer.budget if outer else None
        self.spending.budget.ceiling = (
            attrs.evolve(usual, calls=calls) if max_cost is None else Ceiling.of(calls, max_cost, models)
        )

    def carry_over(self, earlier: Result) -> None:
        """Count what was spent before a restart."""
        assert self.spending is not None
        self.spending.budget.calls += earlier.calls
        self.spending.budget.usd += earlier.cost_usd or 0
        self.add(earlier.calls, earlier.usage, earlier.cost_usd)

    def emit(self, kind: str, **data: object) -> None:
        event = Event(kind, self.id, self.source, self.agent_depth, data)
        for listener in self.listeners:
            try:
                listener(event)
            except FOREIGN_FAILURES as error:
                logs.logger().warning("a listener failed", on=kind, error=describe(error))

    def log_command(self, payload: Json) -> None:
        if self.log:
            self.log.append("shell_command", payload)

    def charge(self, reply: Reply) -> None:
        self.add(1, reply.usage, reply.cost_usd)

    def add(self, calls: int, usage: Usage, usd: float | None) -> None:
        spent = self.spent
        self.spent = Result(
            "", calls=spent.calls + calls, usage=spent.usage + usage, cost_usd=total_cost([spent.cost_usd, usd])
        )
        if self.on_spending:
            self.on_spending()
        if self.parent:
            self.parent.add(calls, usage, usd)

    def billed(self, result: Result) -> Result:
        spent = self.spent
        return attrs.evolve(result, task_id=self.id, calls=spent.calls, usage=spent.usage, cost_usd=spent.cost_usd)

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Job | None] = ContextVar("job", default=None)


def enclosing_job() -> Job | None:
    """That of the task whose tool or step this is, if any."""
    return _current.get()


def current_job() -> Job:
    job = _current.get()
    assert job is not None
    return job


_Link = Future[tuple[Event, "_Link"] | None]


class Task:
    """Await it or call `result`. Iterate over it, sync or async, for its events from the first."""

    def __init__(self, job: Job, work: Callable[[], Awaitable[Result]], *, recorded: bool = False) -> None:
        self._job, self._recorded = job, recorded
        self._first = self._last = _link()
        self._outcome: Future[Result] = _link()
        self._running: asyncio.Task[Any] | None = None
        self._cancelled = False
        if recorded:
            job.listeners = [*job.listeners, self._record]
        self._caller = background.Caller()
        self._caller.submit(self._run(work))

    @property
    def id(self) -> str:
        return self._job.id

    @property
    def state(self) -> State:
        if not self._outcome.done():
            return "working"
        return "failed" if self._outcome.exception() else self._outcome.result().state

    @property
    def spent(self) -> Result:
        """Its `calls`, `usage` and `cost_usd` so far, which a failure leaves readable."""
        return self._job.spent

    def steer(self, text: str) -> bool:
        """Add a message before its next step. False if it is over."""
        return self._in_loop(lambda: self._job.inbox.append(text))

    def cancel(self) -> None:
        def stop() -> None:
            if self._running and not self._cancelled:
                self._running.cancel()
            self._cancelled = True

        self._in_loop(stop)

    def result(self) -> Result:
        """Raises what made it fail."""
        self._caller.blocks()
        try:
            return self._outcome.result()
        except KeyboardInterrupt:
            self.cancel()
            raise

    def __await__(self) -> Generator[Any, None, Result]:
        return self._awaited().__await__()

    def __iter__(self) -> Iterator[Event]:
        link = self._events()
        self._caller.blocks()
        while found := link.result():
            event, link = found
            yield event
        self.result()

    async def __aiter__(self) -> AsyncIterator[Event]:
        link = self._events()
        while found := link.result() if link.done() else await asyncio.wrap_future(link):
            event, link = found
            yield event
        await self

    async def texts(self) -> AsyncIterator[str]:
        """All that it says, in pieces, with a blank line between one step's words and the next's."""
        gap, speaking = "", False
        async for event in self:
            said = event.data["message"] if event.type == "message" and not event.depth else None
            if piece := event.text or (said.content if said and said.role == "assistant" and not speaking else ""):
                yield piece if speaking else gap + piece
                gap = "\n\n"
            speaking = bool(event.text) or (speaking and not said)

    def _events(self) -> _Link:
        if not self._recorded:
            raise InputError("Only a task that was begun with `stream` keeps its events.")
        return self._first

    async def _awaited(self) -> Result:
        try:
            return await asyncio.wrap_future(self._outcome)
        except asyncio.CancelledError:
            self.cancel()
            # Its processes and its session must be let go before whoever cancelled moves on.
            await asyncio.wait([asyncio.wrap_future(self._outcome)])
            raise

    async def _run(self, work: Callable[[], Awaitable[Result]]) -> None:
        job, self._running = self._job, asyncio.current_task()
        try:
            with job.entered():
                job.emit("task-start")
                result = Result("", "cancelled") if self._cancelled else await work()
        except (asyncio.CancelledError, CancelledError):
            result = Result("", "cancelled", session=job.session)
        except BaseException as error:  # noqa: BLE001 - raised where the result is asked for
            job.emit("task-end", state="failed", error=redact(describe(error)), cost_usd=job.spent.cost_usd)
            self._outcome.set_exception(error)
            self._last.set_result(None)
            return
        job.emit("task-end", state=result.state, text=result.text, cost_usd=job.spent.cost_usd)
        self._outcome.set_result(job.billed(result))
        self._last.set_result(None)

    def _record(self, event: Event) -> None:
        if not self._last.done():
            link, self._last = self._last, _link()
            link.set_result((event, self._last))

    def _in_loop(self, change: Callable[[], None]) -> bool:
        def unless_over() -> bool:
            if alive := not self._outcome.done():
                change()
            return alive

        return background.call(unless_over)


def _link() -> "Future[Any]":
    """A future that no one who waits for it can cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
