"""OpenAI's Chat Completions API, and the servers that imitate it."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from urllib.parse import urlsplit

import attrs

from autocontext.errors import RejectedError
from autocontext.models import Embeddings, Endpoint, Message, OnText, Relayed, Reply, Request, Stop, ToolCall, Usage
from autocontext.providers.dialects import dialect_of
from autocontext.providers.http import HOSTED_CONCURRENCY, HttpProvider, as_function, bearer, settled
from autocontext.providers.schemas import is_strict, without_bounds
from autocontext.records import Json, digest
from autocontext.text import is_loopback

_STOPS: dict[str, Stop] = {"length": "truncated", "model_length": "truncated", "content_filter": "refused"}
_ECHOED = ("reasoning_details", "reasoning_content")
"""Fields of a message that calls tools, which must come back with it."""
_UNSUPPORTED = re.compile(r"(?i)unsupported|not support|only the default|deprecated")
SHORTEST_CACHED = 4000


class ChatCompletions(HttpProvider):
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint, headers: dict[str, str] | None = None, query: str = "") -> None:
        address = urlsplit(base_url := endpoint.base_url.removesuffix(self.path))
        options, headers = dict(endpoint.options), headers or bearer(endpoint)
        if organization := options.pop("organization", ""):
            headers["openai-organization"] = organization
        super().__init__(attrs.evolve(endpoint, options=options), base_url + "/v1" * (not address.path), headers, query)
        self._dialect = dialect = dialect_of(endpoint.backend, address.hostname or "")
        self.price_list = dialect.price_list
        self.max_tokens, self.most_concurrency = (4096, HOSTED_CONCURRENCY) if dialect.hosted else (2048, 0)
        self._reasoning_models: set[str] = set()
        self.relays = frozenset(("/v1/chat/completions", "/v1/embeddings", *["/v1/responses"] * dialect.responses))

    def relay(self, path: str, body: Json, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Relayed]:
        passed = {"openai-beta": headers.get("openai-beta", "")}
        if body.get("stream") and path.endswith(self.path) and self._dialect.usage_on_request:
            body = body | {"stream_options": body.get("stream_options") or {"include_usage": True}}
        return self.transport.relay(path.removeprefix("/v1"), body | self.extra, passed)

    async def complete(self, request: Request) -> Reply:
        return await self._adapting(super().complete, request)

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        return await self._adapting(partial(super().stream, on_text=on_text), request)

    async def _adapting(self, send: Callable[[Request], Awaitable[Reply]], request: Request) -> Reply:
        """Behind a gateway or a deployment's name, a reasoning model is known only by what it refuses."""
        known = request.model in self._reasoning_models
        try:
            return await send(request)
        except RejectedError as error:
            if known or not (_UNSUPPORTED.search(str(error)) and re.search("temperature|max_tokens", str(error))):
                raise
        self._reasoning_models.add(request.model)
        return await send(request)

    def body(self, request: Request, *, streamed: bool) -> Json:
        dialect, reasons = self._dialect, request.model in self._reasoning_models
        body: Json = {"model": request.model, "messages": list(map(self._message, request.messages))}
        body["max_completion_tokens" if reasons else dialect.length_field] = request.max_tokens
        if request.effort:
            outer, _, inner = dialect.effort_field.partition(".")
            body[outer] = {inner: request.effort} if inner else request.effort
        elif request.model.startswith(dialect.takes_temperature) and not reasons:
            body["temperature"] = request.temperature
        if request.tools:
            body["tools"] = list(map(as_function, request.tools))
            body |= {"tool_choice": request.tool_choice} if request.tool_choice else {}
        if request.stop:
            body["stop"] = request.stop
        if request.schema:
            schema = without_bounds(request.schema) if dialect.hosted else request.schema
            described = {"name": "reply", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        if dialect.cache_key and len(request.system) >= SHORTEST_CACHED:
            body["prompt_cache_key"] = digest(request.system[:SHORTEST_CACHED])[:32]
        if streamed:
            body |= {
                "stream": True,
                **({"stream_options": {"include_usage": True}} if dialect.usage_on_request else {}),
            }
        return body

    def _message(self, message: Message) -> Json:
        sent: Json = {"role": message.role, "content": message.content}
        if message.images:
            images = ({"type": "image_url", "image_url": {"url": url}} for url in message.images)
            sent["content"] = [{"type": "text", "text": message.content}, *images]
        if message.role == "tool":
            sent["tool_call_id"] = message.tool_call_id
        if message.tool_calls:
            native = message.native.get(self.backend, {})
            sent |= native.get("message", {})
            sent["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                | native.get("calls", {}).get(call.id, {})
                for call in message.tool_calls
            ]
        return sent

    def read(self, body: Json) -> Reply:
        choice = body["choices"][0]
        message, usage = choice["message"], body.get("usage") or {}
        if choice.get("finish_reason") == "error":
            raise ValueError("the upstream model failed")
        text = _text(message.get("content") or message.get("refusal"))
        calls, extras = [], {}
        for number, call in enumerate(message.get("tool_calls") or ()):
            function, call_id = call["function"], call.get("id") or f"call_{number}"
            given = function.get("arguments") or "{}"
            calls.append(ToolCall(call_id, function["name"], given if isinstance(given, str) else json.dumps(given)))
            extras[call_id] = {key: call[key] for key in call.keys() - {"id", "type", "function", "index"}}
        stop, kept = settled("refused" if message.get("refusal") else _STOPS.get(choice.get("finish_reason")), calls)
        native = {"message": {key: message[key] for key in _ECHOED if message.get(key)}, "calls": extras}
        cost = float(usage["cost"]) if self._dialect.states_cost and usage.get("cost") is not None else None
        return Reply(text, _usage(usage), stop, cost, tool_calls=kept, native={self.backend: native} if kept else {})

    def assembly(self, on_text: OnText) -> _Assembly:
        return _Assembly(on_text)

    async def embed(self, model: str, texts: Sequence[str]) -> Embeddings:
        def read(body: Json) -> Embeddings:
            ordered = sorted(body["data"], key=lambda entry: entry.get("index") or 0)
            return Embeddings([list(map(float, e["embedding"])) for e in ordered], _usage(body.get("usage") or {}))

        return await self.transport.exchange("/embeddings", {"model": model, "input": list(texts)}, read)

    def cost(self, model: str, usage: Usage) -> float | None:
        if self._dialect.owner:
            return 0.0 if is_loopback(self.transport.base_url) else None
        return super().cost(model, usage)

    async def models(self) -> list[str]:
        return await self.transport.exchange("/models", None, lambda body: [m["id"] for m in body["data"] or []])

    async def obstacle(self) -> str:
        def recognise(body: Json) -> str:
            ours = any(self._dialect.owner in ("", model.get("owned_by")) for model in body["data"])
            return "" if ours else f"{self.transport.base_url} serves no {self.backend} model."

        return "" if self._dialect.hosted else await self.transport.probe("/models", recognise)


@attrs.define
class _Assembly:
    on_text: OnText
    _texts: dict[str, list[str]] = attrs.Factory(dict)
    _details: list[Json] = attrs.Factory(list)
    _calls: list[Json] = attrs.Factory(list)
    _usage: Json | None = None
    _finish: str | None = None

    def feed(self, event: Json) -> None:
        self._usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or self._usage
        for choice in (event.get("choices") or ())[:1]:
            # A server that cannot stream sends the whole message.
            delta = choice.get("delta") or choice.get("message") or {}
            self._finish = choice.get("finish_reason") or self._finish
            for field in ("content", "refusal", "reasoning_content"):
                self._texts.setdefault(field, []).append(text := _text(delta.get(field)))
                if text and field != "reasoning_content":
                    self.on_text(text)
            self._details += delta.get("reasoning_details") or ()
            for piece in delta.get("tool_calls") or ():
                self._extend(piece)

    def _extend(self, piece: Json) -> None:
        # Gemini gives every call the same index or none, and tells them apart by id.
        index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        same = (c for c in reversed(self._calls) if c.get("index") == index and call_id in (None, "", c.get("id")))
        if (call := next(same, None)) is None:
            self._calls.append(call := {"function": {"name": "", "arguments": ""}})
        call |= {key: value for key, value in piece.items() if value not in (None, "") and key != "function"}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""

    def body(self) -> Json:
        if not self._finish:
            raise ValueError("the stream ended early")
        message = {field: "".join(pieces) for field, pieces in self._texts.items()}
        whole = {**message, "tool_calls": self._calls, "reasoning_details": self._details}
        return {"choices": [{"message": whole, "finish_reason": self._finish}], "usage": self._usage}


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return str(content or "")


def _usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    tokens_in, tokens_out, total = (int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total"))
    read, written = (int(details.get(name) or 0) for name in ("cached_tokens", "cache_write_tokens"))
    tokens_in += (read + written) * (read + written > tokens_in)  # Some servers count the cache apart.
    # Gemini bills its thinking, and counts it only in the total.
    return Usage(tokens_in, max(tokens_out, total - tokens_in), read, written)
