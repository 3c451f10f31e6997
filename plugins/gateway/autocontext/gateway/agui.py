"""One AG-UI run. The client keeps the conversation and the state, and sends them each time."""

import json
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any
from uuid import uuid4

import ag_ui.core as ui
import attrs
from pydantic import ValidationError

from autocontext.agents import Action, Agent, Approval, Event, Listener, Result, Task, define_action
from autocontext.calls import total_cost
from autocontext.errors import AutoctxError, InputError
from autocontext.gateway.outlet import EVENT_STREAM, Outlet
from autocontext.gateway.wires import message, tool, understood
from autocontext.models import Message, ToolCall, Usage
from autocontext.records import Json
from autocontext.redaction import redact

STEP = "agent"
Watch = Callable[[Sequence[Message], str, str], Listener]
"""Gives a task's listener, from its conversation and the ids of its run and thread."""
_YES_OR_NO = {"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}


async def run(agent: Agent, body: Json, outlet: Outlet, watch: Watch) -> None:
    try:
        given = ui.RunAgentInput.model_validate({"threadId": uuid4().hex, "runId": uuid4().hex} | body)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from error
    accepted = outlet.request.headers.get("accept", "")
    async with aclosing(_Run(agent, given, watch).events()) as events:
        if "application/json" in accepted and "text/event-stream" not in accepted:
            spelt = [event.model_dump(mode="json", by_alias=True) async for event in events]
            await outlet.json({"threadId": given.thread_id, "runId": given.run_id, "events": spelt})
            return
        await outlet.begin(200, EVENT_STREAM)
        async for event in events:
            await outlet.write(f"data: {event.model_dump_json(by_alias=True)}\n\n".encode())


class _Run:
    def __init__(self, agent: Agent, given: ui.RunAgentInput, watch: Watch) -> None:
        self._agent, self._given, self._messages = agent, given, list(given.messages)
        self._state = dict(given.state) if isinstance(given.state, dict) else {}
        self._changes: list[Json] = []
        self._speaking, self._activity = "", uuid4().hex
        with understood():
            self._conversation = [*self._background(), *filter(None, map(_read, given.messages))]
            tools = [tool(one.model_dump()) for one in given.tools or ()]
        granted = [self._state_tool()] if self._state else []
        self._options: Json = {"client_tools": tools, "tools": granted}
        self._listener = partial(watch, self._conversation, given.run_id, given.thread_id)

    async def events(self) -> AsyncGenerator[ui.BaseEvent]:
        given, results = self._given, list[Result]()
        yield ui.RunStartedEvent(thread_id=given.thread_id, run_id=given.run_id, parent_run_id=given.parent_run_id)
        yield ui.StateSnapshotEvent(snapshot={} if given.state is None else given.state)
        yield ui.StepStartedEvent(step_name=STEP)
        activity: Json = {"message_id": self._activity, "activity_type": "task"}
        yield ui.ActivitySnapshotEvent(**activity, content={"agent": self._agent.name, "status": "submitted"})
        yield ui.ActivityDeltaEvent.model_validate(activity | {"patch": [_put("status", "working")]})
        try:
            for task in self._tasks():
                try:
                    async for event in task:
                        for told in self._told(event) if not event.depth else ():
                            yield told
                    results.append(await task)
                finally:
                    task.cancel()
        except AutoctxError as error:
            yield ui.RunErrorEvent(message=redact(str(error)), code=type(error).__name__)
            return
        for told in self._ending(results):
            yield told

    def _tasks(self) -> Iterator[Task]:
        if not self._given.resume:
            yield self._agent.reply_to(self._conversation, on_event=self._listener(), **self._options)
        for entry in self._given.resume or ():
            said = entry.payload.get("approved") if isinstance(entry.payload, dict) else entry.payload
            approved = entry.status == "resolved" and said is True
            yield self._agent.decide(
                entry.interrupt_id, approved, streamed=True, on_event=self._listener(), **self._options
            )

    def _told(self, event: Event) -> Iterator[ui.BaseEvent]:
        if event.text:
            yield from self._say(event.text)
        elif event.type == "message" and (said := event.data["message"]).role == "tool":
            self._messages.append(
                one := ui.ToolMessage(id=uuid4().hex, content=said.content, tool_call_id=said.tool_call_id)
            )
            yield ui.ToolCallResultEvent(
                message_id=one.id, tool_call_id=one.tool_call_id, content=one.content, role="tool"
            )
        elif event.type == "message":
            yield from self._finish(event.data["message"])

    def _say(self, text: str) -> Iterator[ui.BaseEvent]:
        if not self._speaking:
            self._speaking = uuid4().hex
            yield ui.TextMessageStartEvent(message_id=self._speaking, role="assistant")
        yield ui.TextMessageContentEvent(message_id=self._speaking, delta=text)

    def _finish(self, said: Message) -> Iterator[ui.BaseEvent]:
        if said.content and not self._speaking:
            yield from self._say(said.content)
        if self._speaking:
            yield ui.TextMessageEndEvent(message_id=self._speaking)
        name, self._speaking = self._speaking or uuid4().hex, ""
        for call in said.tool_calls:
            yield ui.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=call.name, parent_message_id=name)
            yield ui.ToolCallArgsEvent(tool_call_id=call.id, delta=call.arguments)
            yield ui.ToolCallEndEvent(tool_call_id=call.id)
        calls = [
            ui.ToolCall(id=c.id, function=ui.FunctionCall(name=c.name, arguments=c.arguments)) for c in said.tool_calls
        ]
        self._messages.append(ui.AssistantMessage(id=name, content=said.content or None, tool_calls=calls or None))

    def _ending(self, results: list[Result]) -> Iterator[ui.BaseEvent]:
        last, costs = results[-1], total_cost([result.cost_usd for result in results])
        usage = sum((result.usage for result in results), Usage())
        yield ui.StateDeltaEvent.model_validate({"delta": self._changes})
        ended = {"agent": self._agent.name, "status": last.state}
        done = ui.ActivityMessage(id=self._activity, activity_type="task", content=ended)
        earlier = len(self._given.messages)
        yield ui.MessagesSnapshotEvent(messages=[*self._messages[:earlier], done, *self._messages[earlier:]])
        yield ui.StepFinishedEvent(step_name=STEP)
        yield ui.CustomEvent(name="autoctx.cost", value={"calls": sum(r.calls for r in results), "costUsd": costs})
        yield ui.RunFinishedEvent(
            thread_id=self._given.thread_id,
            run_id=self._given.run_id,
            outcome=self._outcome(last),
            usage=[ui.TokenUsage(input_tokens=usage.tokens_in, output_tokens=usage.tokens_out)],
        )

    def _outcome(self, result: Result) -> Any:
        if result.state == "cancelled":
            return ui.RunFinishedCancelledOutcome()
        if result.pending:
            return ui.RunFinishedInterruptOutcome(interrupts=list(map(self._interrupt, result.pending)))
        return ui.RunFinishedSuccessOutcome(pending_tool_call_ids=[call.id for call in result.handed] or None)

    def _interrupt(self, approval: Approval) -> ui.Interrupt:
        calls = (call for said in reversed(self._messages) for call in getattr(said, "tool_calls", None) or ())
        asked = (approval.tool, approval.arguments)
        return ui.Interrupt(
            id=approval.id,
            reason="tool_call",
            message=f"May it call {approval.tool} with {approval.arguments}?",
            tool_call_id=next(
                (call.id for call in calls if (call.function.name, call.function.arguments) == asked), None
            ),
            response_schema=_YES_OR_NO,
        )

    def _background(self) -> list[Message]:
        facts = [f"{one.description}: {one.value}" for one in self._given.context or ()]
        shared = {
            "The state that you share with the user's screen": self._given.state,
            "Also given": self._given.forwarded_props,
        }
        facts += (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in shared.items() if value)
        return [Message("system", "\n".join(facts))] if facts else []

    def _state_tool(self) -> Action:
        def update_state(changes: Annotated[dict[str, Any], "New values, by key. Other keys stay."]) -> str:
            """Change the state that you share with the user's screen."""
            self._changes += (_put(key, value) for key, value in changes.items())
            return "Done."

        return define_action(update_state, effect="read")


def _put(key: str, value: object) -> Json:
    return {"op": "add", "path": "/" + key.replace("~", "~0").replace("/", "~1"), "value": value}


def _read(said: Any) -> Message | None:
    if said.role in ("activity", "reasoning"):
        return None
    content = list(map(_part, said.content)) if isinstance(said.content, list) else said.content
    calls = (ToolCall(c.id, c.function.name, c.function.arguments) for c in getattr(said, "tool_calls", None) or ())
    found = message(said.role, content, tool_calls=tuple(calls), tool_call_id=getattr(said, "tool_call_id", ""))
    return attrs.evolve(found, content=f"Error: {said.error}\n{found.content}") if getattr(said, "error", "") else found


def _part(part: Any) -> Json:
    if part.type == "image" and part.source.type in ("url", "data"):
        prefix = f"data:{part.source.mime_type};base64," if part.source.type == "data" else ""
        return {"image_url": prefix + part.source.value}
    return {"text": part.text} if part.type == "text" else {"type": part.type}
