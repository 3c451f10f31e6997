"""OpenAI's Responses. Where it is translated, nothing is stored, so each request carries its whole conversation."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count

import attrs

from autocontext import integrations
from autocontext.errors import InputError
from autocontext.gateway.wires.wire import Slot, Wire, arguments_of, message, schema_in, tool
from autocontext.models import Message, Reply, Request, Tool, ToolCall
from autocontext.records import Json, closed_object

_CUT_SHORT = {"truncated": "max_output_tokens", "refused": "content_filter"}
_FREE_TEXT = closed_object({"input": {"type": "string"}})
"""A custom tool takes a text, which other APIs can give only as an argument."""


class Responses(Wire):
    path, exchange, id_prefix = "/v1/responses", integrations.Responses, "resp_"

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._numbers, self._pieces = count(), list[str]()

    def system(self) -> Slot | None:
        if self.body.get("instructions"):
            return Slot(self.body, "instructions")
        first = next((item for item in self._input if item.get("type", "message") == "message"), {})
        return Slot.first_text(first, "content") if first.get("role") in ("system", "developer") else None

    def converse(self, turns: Sequence[Json]) -> None:
        self.body.pop("instructions", None)
        self.body["input"] = turns

    def request(self) -> Request:
        body = self.body
        for name in ("previous_response_id", "conversation", "prompt", "background"):
            if body.get(name):
                raise InputError(f"This backend stores nothing, so it takes no `{name}`. Send the whole conversation.")
        choice = body.get("tool_choice")
        return self.assembled(
            self._messages(),
            [_tool(name, described) for name, described in self._tools.items()],
            [choice["name"]] if isinstance(choice, dict) else choice,
            schema=schema_in((body.get("text") or {}).get("format")),
            max_tokens=body.get("max_output_tokens"),
        )

    def reply(self, reply: Reply) -> Json:
        output = [self._said(reply.text)] * bool(reply.text) + list(map(self._called, reply.tool_calls))
        usage, reason = reply.usage, _CUT_SHORT.get(reply.stop)
        counts = {
            "input_tokens": usage.tokens_in,
            "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "output_tokens": usage.tokens_out,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.tokens_in + usage.tokens_out,
        }
        ending = {"output": output, "usage": counts, "incomplete_details": reason and {"reason": reason}}
        return self._response("incomplete" if reason else "completed") | ending

    def opening(self) -> list[Json]:
        return [self._event(kind, response=self._response("in_progress")) for kind in ("created", "in_progress")]

    def piece(self, text: str) -> Iterator[Json]:
        if not self._pieces:
            empty = self._said("")
            yield self._event(
                "output_item.added", output_index=0, item=empty | {"content": [], "status": "in_progress"}
            )
            yield self._event("content_part.added", **self._place, part=empty["content"][0])
        self._pieces.append(text)
        yield self._event("output_text.delta", **self._place, delta=text, logprobs=[])

    def closing(self, reply: Reply) -> Iterator[Json]:
        whole = self.reply(attrs.evolve(reply, text="".join(self._pieces)))
        for index, item in enumerate(whole["output"]):
            if item["type"] == "message":
                yield self._event("output_text.done", **self._place, text=item["content"][0]["text"], logprobs=[])
                yield self._event("content_part.done", **self._place, part=item["content"][0])
            else:
                field = "arguments" if "arguments" in item else "input"
                place = {"item_id": item["id"], "output_index": index}
                yield self._event(
                    "output_item.added", output_index=index, item=item | {field: "", "status": "in_progress"}
                )
                yield self._event(f"{item['type']}_{field}.delta", **place, delta=item[field])
                yield self._event(f"{item['type']}_{field}.done", **place, name=item["name"], **{field: item[field]})
            yield self._event("output_item.done", output_index=index, item=item)
        yield self._event(whole["status"], response=whole)

    def failure(self, status: int, message: str) -> Json:
        error = {"code": "rate_limit_exceeded" if status == 429 else "server_error", "message": message}
        return self._event("failed", response=self._response("failed") | {"error": error})

    @property
    def _input(self) -> list[Json]:
        given = self.body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @cached_property
    def _tools(self) -> dict[str, Json]:
        """Those that the client runs, by a name that includes their namespace."""
        added = (one for item in self._input if item.get("type") == "additional_tools" for one in item["tools"])
        found: dict[str, Json] = {}
        for outer in (*(self.body.get("tools") or ()), *added):
            inner = [one | {"namespace": outer["name"]} for one in outer["tools"]] if "tools" in outer else [outer]
            found |= {_name(one): one for one in inner if one["type"] in ("function", "custom")}
        return found

    def _messages(self) -> list[Message]:
        found = [message("system", self.body["instructions"])] if self.body.get("instructions") else []
        for item in self._input:
            if (kind := item.get("type", "message")) == "message":
                found.append(message(item["role"], item["content"]))
            elif kind in ("function_call", "custom_tool_call"):
                arguments = item["arguments"] if kind == "function_call" else json.dumps({"input": item["input"]})
                said = found.pop() if found and found[-1].role == "assistant" else Message("assistant", "")
                call = ToolCall(item["call_id"], _name(item), arguments)
                found.append(attrs.evolve(said, tool_calls=(*said.tool_calls, call)))
            elif kind in ("function_call_output", "custom_tool_call_output"):
                found.append(message("tool", item["output"], tool_call_id=item["call_id"]))
            elif kind not in ("reasoning", "additional_tools"):
                raise InputError(f"This backend takes no input of type {kind!r}.")
        return found

    def _said(self, text: str) -> Json:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {
            "id": f"msg_{self.id}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }

    def _called(self, call: ToolCall) -> Json:
        described = self._tools.get(call.name, {"name": call.name, "type": "function"})
        item: Json = {key: described[key] for key in ("name", "namespace") if key in described}
        item |= {"id": f"fc_{call.id}", "call_id": call.id, "status": "completed"}
        if described["type"] == "custom":
            return item | {"type": "custom_tool_call", "input": str(arguments_of(call).get("input", ""))}
        return item | {"type": "function_call", "arguments": call.arguments}

    def _response(self, status: str) -> Json:
        head = {"id": self.id, "object": "response", "created_at": self.created, "model": self.model, "status": status}
        echoed = {"tools": self.body.get("tools") or [], "tool_choice": self.body.get("tool_choice") or "auto"}
        return head | echoed | {"output": [], "error": None, "parallel_tool_calls": True}

    @property
    def _place(self) -> Json:
        return {"item_id": f"msg_{self.id}", "output_index": 0, "content_index": 0}

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}


def _name(described: Json) -> str:
    return "__".join(filter(None, (described.get("namespace"), described["name"])))


def _tool(name: str, described: Json) -> Tool:
    return tool(described | {"name": name} | ({"parameters": _FREE_TEXT} if described["type"] == "custom" else {}))
