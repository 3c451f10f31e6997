"""What a task passes down to those that it starts, and what it gives back."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

import attrs

from autocontext import logs
from autocontext.agents.policy import Approval, Policy
from autocontext.calls import DEFAULT_MAX_COST, Ceiling, RoleModel, Session, Tally, total_cost
from autocontext.errors import BudgetError, CallError
from autocontext.models import Reply, ToolCall, Usage
from autocontext.operations import Call
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.records import Json
from autocontext.sessions import SessionLog, new_id
from autocontext.workspace import Workspace

State = Literal["working", "input_required", "completed", "cancelled", "failed"]
MAX_DEPTH = 4


class StuckError(BudgetError):
    """A task has gone round too many times. Unlike a spent budget, that says something of the task."""


class UnusableError(CallError):
    """The model answered, but not so that the task can go on. That is no failure of its provider."""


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
    parent: Job | None = None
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
