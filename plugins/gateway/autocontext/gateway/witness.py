"""Makes a trace of an agent's task, as if it were one call to a model."""

import attrs

from autocontext.agents import Event
from autocontext.gateway.wires import Chat
from autocontext.integrations import Recording
from autocontext.models import Message, Reply


@attrs.define
class Witness:
    """A listener. The trace has what the agent was asked and what it said last, and none of the steps between."""

    wire: Chat
    recording: Recording
    _last: Message | None = None

    def __call__(self, event: Event) -> None:
        if event.depth:
            return
        if event.type == "message" and event.data["message"].role == "assistant":
            self._last = event.data["message"]
        elif event.type == "task-end":
            self._finish(event)

    def _finish(self, end: Event) -> None:
        recording, spent = self.recording, end.data
        said = self._last if spent["state"] in ("completed", "input_required") else None
        text, calls = spent.get("text") or (said.content if said else ""), said.tool_calls if said else ()
        reply = self.wire.reply(Reply(text, spent["usage"], "tool_calls" if calls else "complete", tool_calls=calls))
        recording.take_reply(reply if said else reply | {"choices": []})
        recording.exchange.failure = spent.get("error", "")
        recording.metadata["costUsd"] = spent["cost_usd"]
        recording.finish(abandoned=not said)
