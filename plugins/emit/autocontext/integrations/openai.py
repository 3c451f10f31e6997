"""Traces the official OpenAI client's Chat Completions and Responses."""

from collections.abc import Iterator

from autocontext.integrations.exchange import Exchange, Json, message, tool_call
from autocontext.integrations.sessions import autocontext_session
from autocontext.integrations.tapping import instrument
from autocontext.production_traces import FileSink, TraceSink

__all__ = ["FileSink", "TraceSink", "autocontext_session", "instrument_client"]


def instrument_client[Client](
    client: Client, *, sink: TraceSink | None = None, app_id: str | None = None, environment_tag: str | None = None
) -> Client:
    """A copy of the client that records its calls."""
    protocols = {"/chat/completions": Chat, "/responses": Responses}
    return instrument("openai", protocols, client, sink=sink, app_id=app_id, environment_tag=environment_tag)


class Chat(Exchange):
    """Of several choices, the first is recorded."""

    def asked(self) -> Iterator[Json]:
        for said in self.body["messages"]:
            calls = [tool_call(*_called(call)) for call in said.get("tool_calls") or ()]
            yield message(said["role"], said.get("content"), calls)

    def take_reply(self, reply: Json) -> None:
        self.id, self.usage = reply.get("id") or self.id, reply.get("usage") or self.usage
        self.model = reply.get("model") or self.model
        for choice in (choice for choice in reply.get("choices") or () if not choice.get("index")):
            said = choice.get("delta") or choice.get("message") or {}
            self.pieces.append(message("assistant", said.get("content") or said.get("refusal"))["content"])
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            for number, call in enumerate(said.get("tool_calls") or ()):
                name, arguments = _called(call)
                place = number if call.get("index") is None else call["index"]
                self.calls.setdefault(place, (name, []))[1].append(arguments)

    def take_event(self, event: Json) -> None:
        self.take_reply(event)

    def tokens(self) -> tuple[int, int]:
        return self.usage.get("prompt_tokens") or 0, self.usage.get("completion_tokens") or 0


class Responses(Exchange):
    def asked(self) -> Iterator[Json]:
        if self.body.get("instructions"):
            yield message("system", self.body["instructions"])
        given = self.body.get("input") or ""
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
            if item.get("role"):
                yield message(item["role"], item.get("content"))
            elif _is_call(item):
                yield message("assistant", "", [tool_call(*_called(item))])
            elif str(item.get("type")).endswith("_output"):
                yield message("tool", item.get("output"))

    def take_reply(self, reply: Json) -> None:
        self.id, self.model, self.usage = reply.get("id") or "", reply.get("model") or "", reply.get("usage") or {}
        self.failure = (reply.get("error") or {}).get("message") or ""
        if reply.get("status") in ("completed", "incomplete"):
            self.finish_reason = (reply.get("incomplete_details") or {}).get("reason") or "completed"
        if output := reply.get("output"):
            said = (message("assistant", item.get("content")) for item in output if item.get("type") == "message")
            self.pieces, self.calls = ["\n".join(part["content"] for part in said)], {}
            for item in output:
                self._take_call(item)

    def take_event(self, event: Json) -> None:
        if (kind := event.get("type")) in ("response.output_text.delta", "response.refusal.delta"):
            self.pieces.append(event["delta"])
        elif kind == "response.output_item.done":
            self._take_call(event["item"])
        elif kind == "error":
            self.failure = event.get("message") or "The stream failed."
        elif event.get("response"):
            self.take_reply(event["response"])

    def _take_call(self, item: Json) -> None:
        if _is_call(item):
            name, arguments = _called(item)
            self.calls[len(self.calls)] = name, [arguments]


def _is_call(item: Json) -> bool:
    return item.get("type") in ("function_call", "custom_tool_call")


def _called(call: Json) -> tuple[str, str]:
    target = call.get("function") or call.get("custom") or call
    return target.get("name") or "", target.get("arguments") or target.get("input") or ""
