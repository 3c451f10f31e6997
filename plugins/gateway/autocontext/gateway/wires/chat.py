"""OpenAI's Chat Completions."""

from collections.abc import Iterator, Sequence
from typing import Self

from autocontext import integrations
from autocontext.errors import InputError
from autocontext.gateway.wires.wire import Slot, Wire, message, schema_in, tool
from autocontext.models import Message, Reply, Request, ToolCall
from autocontext.records import Json

_FINISHES = {"complete": "stop", "tool_calls": "tool_calls", "truncated": "length", "refused": "content_filter"}


class Chat(Wire):
    path, exchange, id_prefix = "/v1/chat/completions", integrations.Chat, "chatcmpl-"
    named_events, last_frame = False, b"data: [DONE]\n\n"

    @classmethod
    def of(cls, model: str, conversation: Sequence[Message]) -> Self:
        return cls({"model": model, "messages": list(map(_spelt, conversation))})

    def system(self) -> Slot | None:
        first = self.body["messages"][0]
        return Slot.first_text(first, "content") if first["role"] in ("system", "developer") else None

    def converse(self, turns: Sequence[Json]) -> None:
        self.body["messages"] = turns

    def request(self) -> Request:
        body = self.body
        for name in ("logprobs", "audio", "functions", *["n"] * (body.get("n") != 1)):
            if body.get(name):
                raise InputError(f"This backend does not take `{name}`.")
        choice = body.get("tool_choice")
        return self.assembled(
            map(_message, body["messages"]),
            [tool(one["function"]) for one in body.get("tools") or ()],
            [choice["function"]["name"]] if isinstance(choice, dict) else choice,
            schema=schema_in(body.get("response_format")),
            max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
            effort=body.get("reasoning_effort"),
            stop=body.get("stop"),
        )

    def reply(self, reply: Reply) -> Json:
        said: Json = {"role": "assistant", "content": reply.text or (None if reply.tool_calls else ""), "refusal": None}
        said |= {"tool_calls": list(map(_call, reply.tool_calls))} if reply.tool_calls else {}
        choice = {"index": 0, "message": said, "finish_reason": _FINISHES[reply.stop], "logprobs": None}
        return self._head("chat.completion") | {"choices": [choice], "usage": _usage(reply)}

    def opening(self) -> list[Json]:
        return [self._chunk({"role": "assistant", "content": ""})]

    def piece(self, text: str) -> list[Json]:
        return [self._chunk({"content": text})]

    def closing(self, reply: Reply) -> Iterator[Json]:
        for index, call in enumerate(reply.tool_calls):
            yield self._chunk({"tool_calls": [_call(call) | {"index": index}]})
        yield self._chunk({}, _FINISHES[reply.stop])
        if isinstance(options := self.body.get("stream_options"), dict) and options.get("include_usage"):
            yield self._head("chat.completion.chunk") | {"choices": [], "usage": _usage(reply)}

    def _chunk(self, delta: Json, finish: str | None = None) -> Json:
        return self._head("chat.completion.chunk") | {
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]
        }

    def _head(self, kind: str) -> Json:
        return {"id": self.id, "object": kind, "created": self.created, "model": self.model}


def _message(said: Json) -> Message:
    calls = (ToolCall(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in said.get("tool_calls") or ())
    return message(
        said["role"], said.get("content"), tool_calls=tuple(calls), tool_call_id=said.get("tool_call_id") or ""
    )


def _spelt(said: Message) -> Json:
    images = ({"type": "image_url", "image_url": {"url": url}} for url in said.images)
    content = [{"type": "text", "text": said.content}, *images]
    return {"role": said.role, "content": content, "tool_calls": list(map(_call, said.tool_calls))}


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "prompt_tokens": usage.tokens_in,
        "completion_tokens": usage.tokens_out,
        "total_tokens": usage.tokens_in + usage.tokens_out,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    }
