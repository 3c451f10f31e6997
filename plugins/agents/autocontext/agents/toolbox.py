"""Runs the tool calls of one reply, at once, under the policy."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial

import attrs

from autocontext.agents.actions import Action, ActionCall, ActionResult, Middleware, as_text
from autocontext.agents.history import CallState, History
from autocontext.agents.jobs import Job
from autocontext.agents.policy import Approval
from autocontext.agents.telemetry import fail, span
from autocontext.background import invoke
from autocontext.calls import fan_out
from autocontext.errors import BudgetError, InputError
from autocontext.models import Message, Tool, ToolCall
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.redaction import redact, without_secrets
from autocontext.text import abridge

LATER = "later"
AT_ONCE = 16
LONGEST_RESULT = 30_000
LOGGED_LENGTH = 2000
_REFUSED = "Refused: this was not approved."
UNKNOWN = "Interrupted before it gave a result, so it may or may not have taken effect. Check before you repeat it."
_NOT_RUN = "Not run."


@attrs.define
class Toolbox:
    actions: Mapping[str, Action]
    middleware: Sequence[Middleware]
    job: Job
    history: History
    seconds: float
    client_tools: Sequence[Tool] = ()
    pending: list[Approval] = attrs.Factory(list)
    handed: list[ToolCall] = attrs.Factory(list)
    answer: str | None = None
    """The result of a `final` tool."""
    _changing: asyncio.Lock = attrs.Factory(asyncio.Lock)

    async def settle(self) -> None:
        """Answer the history's open calls, unless some are left `pending`."""
        calls = self.history.unanswered
        results = await fan_out(
            lambda entry: self._result(entry[0], *entry[1]), list(enumerate(self.history.calls())), AT_ONCE
        )
        if not self.pending:
            answers = zip(calls, results, strict=True)
            self.add(
                *(Message("tool", text, tool_call_id=call.id) for call, text in answers if call not in self.handed)
            )

    def add(self, *messages: Message) -> None:
        self.history.add(*messages)
        for message in messages:
            self.job.emit("message", message=message)

    async def _result(self, position: int, state: CallState, recorded: str) -> str:
        asked = self.history.unanswered[position]
        action = self.actions.get(asked.name)
        if state == "done":
            return recorded
        if any(tool.name == asked.name for tool in self.client_tools):
            self.handed.append(asked)
            return _NOT_RUN
        if action is None:
            return f"There is no tool called {asked.name!r}. There are: {', '.join(self.actions)}."
        if state == "started" and action.effect != "read":
            return UNKNOWN
        try:
            if not isinstance(arguments := json.loads(asked.arguments or "{}"), dict):
                raise ValueError
        except ValueError, RecursionError:
            return "Invalid arguments: they are not one JSON object."
        job = self.job
        call = ActionCall(asked.name, arguments, asked.id, job.tenant, self.history.id, job.workspace)
        if objection := job.policy.objection(action, call):
            return objection
        if state in ("new", "pending") and job.policy.asks_for(action):
            state = await self._ask(position)
        if state in ("pending", "refused"):
            return _REFUSED
        # Changes to the workspace are made in the order in which they were asked for.
        async with self._changing if action.effect in ("write", "execute") else nullcontext():
            self.history.mark(position, "started")
            result = await self._execute(action, call, asked.arguments)
        self.history.mark(position, "done", result.text)
        if action.final and not result.is_error and self.answer is None:
            self.answer = result.text
        return result.text

    async def _ask(self, position: int) -> CallState:
        approval, approve = self.history.mark(position, "pending"), self.job.approve
        self.job.emit("approval", approval=approval)
        if approve == LATER and not (self.job.parent or self.job.on_trial):
            self.pending.append(approval)
            return "pending"
        approved = callable(approve) and await invoke(approve, approval) is True
        state: CallState = "approved" if approved else "refused"
        self.history.mark(position, state)
        return state

    async def _execute(self, action: Action, call: ActionCall, arguments: str) -> ActionResult:
        job = self.job
        run: Callable[[ActionCall], Awaitable[ActionResult]] = action.execute
        for layer in reversed(self.middleware):
            run = partial(_through, layer, run)
        self._log(call, arguments, phase="start")
        job.emit("tool-start", name=call.name, id=call.id, arguments=call.arguments)
        with span("execute_tool", call.name) as opened:
            try:
                async with asyncio.timeout(
                    None if action.effect in ("execute", "delegate") else self.seconds
                ) as deadline:
                    result = await run(call)
            except BudgetError:
                raise
            except asyncio.CancelledError:
                if (running := asyncio.current_task()) and running.cancelling():
                    raise
                result = ActionResult(UNKNOWN, is_error=True)
            except FOREIGN_FAILURES as error:
                said = str(error) if isinstance(error, InputError) else describe(error)
                result = ActionResult(UNKNOWN if deadline.expired() else redact(said), is_error=True)
            if result.is_error:
                fail(opened, "tool_error")
        result = attrs.evolve(
            result, text=abridge(without_secrets(as_text(result.text)), LONGEST_RESULT) or "(no output)"
        )
        if job.listeners and result.data is not None and without_secrets(data := as_text(result.data)) != data:
            result = attrs.evolve(result, data=None)
        shown = abridge(result.text, LOGGED_LENGTH)
        self._log(
            call,
            arguments,
            **({"phase": "error", "error": shown} if result.is_error else {"phase": "end", "stdout": shown}),
        )
        job.emit("tool-end", name=call.name, id=call.id, result=result)
        return result

    def _log(self, call: ActionCall, arguments: str, **details: str) -> None:
        if self.job.log:
            cwd = call.workspace.cwd if call.workspace else ""
            about = {
                "tool": call.name,
                "toolName": call.name,
                "callId": f"{self.history.first_kept + len(self.history.messages)}:{call.id}",
                "cwd": cwd,
            }
            redaction = {"envKeys": [], "redacted": False}
            self.job.log.append(
                "tool_call",
                about | {"argsSummary": abridge(arguments, LOGGED_LENGTH), "redaction": redaction, **details},
            )


async def _through(
    layer: Middleware, following: Callable[[ActionCall], Awaitable[ActionResult]], call: ActionCall
) -> ActionResult:
    return await layer(call, following)


def abandon(history: History) -> None:
    """Close the calls of a task that was left, so that the session can take a new message."""
    texts = [
        result if state == "done" else UNKNOWN if state == "started" else _NOT_RUN for state, result in history.calls()
    ]
    history.add(
        *(Message("tool", text, tool_call_id=call.id) for call, text in zip(history.unanswered, texts, strict=True))
    )
