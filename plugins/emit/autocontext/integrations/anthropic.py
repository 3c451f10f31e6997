"""Traces the official Anthropic client's Messages."""

import json
from collections.abc import Iterator

from autocontext.integrations.exchange import Exchange, Json, message, tool_call
from autocontext.integrations.sessions import autocontext_session
from autocontext.integrations.tapping import instrument
from autocontext.production_traces import FileSink, TraceSink

__all__ = ["FileSink", "TraceSink", "autocontext_session", "instrument_client"]
_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def instrument_client[Client](
    client: Client, *, sink: TraceSink | None = None, app_id: str | None = None, environment_tag: str | None = None
) -> Client:
    """A copy of the client that records its calls."""
    protocols: dict[str, type[Exchange]] = {"/v1/messages": Messages}
    return instrument("anthropic", protocols, client, sink=sink, app_id=app_id, environment_tag=environment_tag)


class Messages(Exchange):
    def asked(self) -> Iterator[Json]:
        if self.body.get("system"):
            yield message("system", self.body["system"])
        for said in self.body["messages"]:
            blocks = said["content"] if isinstance(said["content"], list | tuple) else ()
            results = [block for block in blocks if block.get("type") == "tool_result"]
            yield from (message("tool", result.get("content")) for result in results)
            if not results or len(results) < len(blocks):
                calls = [tool_call(block.get("name"), block.get("input")) for block in blocks if _is_call(block)]
                yield message(said["role"], said["content"], calls)

    def take_reply(self, reply: Json) -> None:
        self.id, self.model = reply.get("id") or "", reply.get("model") or ""
        self._take_ending(reply, reply.get("usage"))
        for place, block in enumerate(reply.get("content") or ()):
            self._take_block(place, block)

    def take_event(self, event: Json) -> None:
        kind, delta = event.get("type"), event.get("delta") or {}
        if kind == "message_start":
            self.take_reply(event["message"])
        elif kind == "content_block_start":
            self._take_block(event["index"], event["content_block"])
        elif kind == "message_delta":
            self._take_ending(delta, event.get("usage"))
        elif delta.get("type") == "text_delta":
            self.pieces.append(delta["text"])
        elif delta.get("type") == "input_json_delta" and event["index"] in self.calls:
            self.calls[event["index"]][1].append(delta["partial_json"])

    def tokens(self) -> tuple[int, int]:
        """Its own count of input leaves out what was cached."""
        return sum(self.usage.get(name) or 0 for name in _INPUTS), self.usage.get("output_tokens") or 0

    def _take_block(self, place: int, block: Json) -> None:
        if _is_call(block):
            self.calls[place] = block.get("name") or "", [json.dumps(block["input"])] if block.get("input") else []
        elif block.get("type") == "text":
            self.pieces.append(block.get("text") or "")

    def _take_ending(self, said: Json, usage: Json | None) -> None:
        self.finish_reason = said.get("stop_reason") or ""
        self.usage |= {name: value for name, value in (usage or {}).items() if value is not None}


def _is_call(block: Json) -> bool:
    return str(block.get("type")).endswith("tool_use")
