"""Anthropic's Messages."""

import json
from collections.abc import Iterator, Sequence

from autocontext import integrations
from autocontext.gateway.wires.wire import Slot, Wire, arguments_of, message, schema_in, tool
from autocontext.models import Message, Reply, Request, ToolCall
from autocontext.records import Json

_STOPS = {"complete": "end_turn", "tool_calls": "tool_use", "truncated": "max_tokens", "refused": "refusal"}
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}
_APART = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class Messages(Wire):
    path, vendor, exchange, id_prefix = "/v1/messages", "anthropic", integrations.Messages, "msg_"
    _texting = False

    @property
    def user(self) -> str:
        metadata = self.body.get("metadata")
        return str(metadata.get("user_id") or "") if isinstance(metadata, dict) else ""

    def system(self) -> Slot | None:
        return Slot.first_text(self.body, "system")

    def converse(self, turns: Sequence[Json]) -> None:
        slot = self.system()
        assert slot is not None
        # In place, since the app may have marked it for the cache.
        slot.holder[slot.key] = "\n\n".join(turn["content"] for turn in turns if turn["role"] == "system")
        self.body["messages"] = [turn for turn in turns if turn["role"] != "system"]

    def request(self) -> Request:
        body = self.body
        system = [message("system", body["system"])] if body.get("system") else []
        choice, output = body.get("tool_choice") or {}, body.get("output_config") or {}
        return self.assembled(
            [*system, *(one for said in body["messages"] for one in _messages(said))],
            # Those without a schema are run by Anthropic's own servers.
            [tool(one, "input_schema") for one in body.get("tools") or () if "input_schema" in one],
            [choice["name"]]
            if "name" in choice
            else {"any": "required"}.get(choice.get("type", ""), choice.get("type")),
            schema=schema_in(output.get("format")),
            max_tokens=body.get("max_tokens"),
            stop=body.get("stop_sequences"),
        )

    def reply(self, reply: Reply) -> Json:
        content = [{"type": "text", "text": reply.text}] * bool(reply.text) + list(map(_use, reply.tool_calls))
        head = {"id": self.id, "type": "message", "role": "assistant", "model": self.model, "content": content}
        return head | {"stop_reason": _STOPS[reply.stop], "stop_sequence": None, "usage": _usage(reply)}

    def opening(self) -> list[Json]:
        return [{"type": "message_start", "message": self.reply(Reply("")) | {"stop_reason": None}}]

    def piece(self, text: str) -> Iterator[Json]:
        if not self._texting:
            self._texting = True
            yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}

    def closing(self, reply: Reply) -> Iterator[Json]:
        if self._texting:
            yield {"type": "content_block_stop", "index": 0}
        for index, block in enumerate(map(_use, reply.tool_calls), self._texting):
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | {"input": {}}}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": _STOPS[reply.stop], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": _usage(reply)}
        yield {"type": "message_stop"}

    @classmethod
    def error(cls, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}


def _messages(said: Json) -> Iterator[Message]:
    if isinstance(blocks := said["content"], str):
        yield message(said["role"], blocks)
        return
    results = [block for block in blocks if block["type"] == "tool_result"]
    answers = [message("tool", result.get("content"), tool_call_id=result["tool_use_id"]) for result in results]
    for answer, result in zip(answers, results, strict=True):
        yield Message(
            "tool", "Error: " * bool(result.get("is_error")) + answer.content, tool_call_id=answer.tool_call_id
        )
    calls = tuple(ToolCall(b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use")
    rest = message(said["role"], [block for block in blocks if block["type"] not in _APART], tool_calls=calls)
    # Other APIs take images from the user only.
    images = (*(image for answer in answers for image in answer.images), *rest.images)
    if rest.content or images or calls:
        yield Message(rest.role, rest.content, images, calls)


def _use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "input_tokens": usage.tokens_in - usage.cache_read - usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.tokens_out,
    }
