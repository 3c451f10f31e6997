"""Ollama's own API. Its OpenAI-compatible one cannot set the context length, and cuts a prompt that is too long."""

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from operator import itemgetter
from uuid import uuid4

import attrs

from autocontext.errors import RejectedError
from autocontext.models import Embeddings, Endpoint, Message, OnText, Reply, Request, ToolCall, Usage, embedded
from autocontext.providers.http import HttpProvider, as_function, bearer, settled
from autocontext.records import Json
from autocontext.text import byte_size

SMALLEST_WINDOW = 4096
"""Ollama's default on a small machine. Asking for any other length reloads the model, so a short prompt does not."""
BYTES_PER_TOKEN = 3


class Ollama(HttpProvider):
    path = "/api/chat"
    max_tokens = 2048
    concurrency = 2

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, endpoint.base_url.removesuffix("/v1").removesuffix("/api"), bearer(endpoint))
        self._options = self.extra.pop("options", {})
        self._windows: dict[str, int] = {}

    async def complete(self, request: Request) -> Reply:
        return await self._with_room(super().complete, request)

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        return await self._with_room(partial(super().stream, on_text=on_text), request)

    async def _with_room(self, send: Callable[[Request], Awaitable[Reply]], request: Request) -> Reply:
        """Ask for the room that the prompt probably needs and, if that is too little, the most that it could."""
        if any(message.images for message in request.messages):
            await self._require_vision(request.model)
        size = sum(byte_size(message.content) + 20 for message in request.messages)
        size += len(json.dumps(list(map(as_function, request.tools))))
        if (likely := size // BYTES_PER_TOKEN + request.max_tokens) > SMALLEST_WINDOW:
            self._widen(request.model, likely)
        try:
            return await send(request)
        except RejectedError as error:
            if "context" not in str(error):
                raise
        self._widen(request.model, size + request.max_tokens)
        return await send(request)

    async def _require_vision(self, model: str) -> None:
        """Ollama would drop the images, and answer all the same."""
        if "vision" not in await self.transport.exchange("/api/show", {"model": model}, itemgetter("capabilities")):
            raise RejectedError(f"{model} takes no images.")

    def _widen(self, model: str, tokens: int) -> None:
        self._windows[model] = max(self._windows.get(model, SMALLEST_WINDOW), 1 << (tokens - 1).bit_length())

    def body(self, request: Request, *, streamed: bool) -> Json:
        options: Json = {"num_predict": request.max_tokens, "temperature": request.temperature}
        if request.stop:
            options["stop"] = request.stop
        if request.model in self._windows:
            options["num_ctx"] = self._windows[request.model]
        names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        optional = {
            "tools": request.tool_choice != "none" and list(map(as_function, request.tools)),
            "format": request.schema,
        }
        return {
            "model": request.model,
            "messages": [_message(message, names) for message in request.messages],
            "stream": streamed,
            "truncate": False,
            "shift": False,
            "options": options | self._options,
            **{name: value for name, value in optional.items() if value},
            **({"think": request.effort != "none" and request.effort} if request.effort else {}),
        }

    def read(self, body: Json) -> Reply:
        message = body["message"]
        called = [
            ToolCall(
                call.get("id") or uuid4().hex[:9], call["function"]["name"], json.dumps(call["function"]["arguments"])
            )
            for call in message.get("tool_calls") or ()
        ]
        stop, calls = settled("truncated" if body.get("done_reason") == "length" or not body["done"] else None, called)
        return Reply(message["content"], _usage(body), stop, tool_calls=calls)

    def assembly(self, on_text: OnText) -> _Assembly:
        return _Assembly(on_text)

    async def embed(self, model: str, texts: Sequence[str]) -> Embeddings:
        body = {"model": model, "input": list(texts), "truncate": False}
        return await self.transport.exchange("/api/embed", body, lambda b: Embeddings(b["embeddings"], _usage(b)))

    def cost(self, model: str, usage: Usage) -> float | None:
        return None if model.endswith("cloud") or "ollama.com" in self.transport.base_url else 0.0

    async def models(self) -> list[str]:
        return await self.transport.exchange("/api/tags", None, _names)

    async def obstacle(self) -> str:
        return await self.transport.probe(
            "/api/tags", lambda b: "" if _names(b) else "It has no model: ollama pull NAME"
        )


@attrs.define
class _Assembly:
    on_text: OnText
    _pieces: list[str] = attrs.Factory(list)
    _calls: list[Json] = attrs.Factory(list)
    _last: Json = attrs.Factory(dict)

    def feed(self, event: Json) -> None:
        self._last, message = event, event.get("message") or {}
        self._calls += message.get("tool_calls") or ()
        if text := message.get("content"):
            self._pieces.append(text)
            self.on_text(text)

    def body(self) -> Json:
        if not self._last.get("done"):
            raise ValueError("the stream ended early")
        return self._last | {"message": {"content": "".join(self._pieces), "tool_calls": self._calls}}


def _message(message: Message, names: dict[str, str]) -> Json:
    optional = {
        "images": [embedded(url)[1] for url in message.images],
        "tool_calls": [{"function": {"name": c.name, "arguments": c.parsed}} for c in message.tool_calls],
        "tool_name": names.get(message.tool_call_id),
    }
    return {"role": message.role, "content": message.content} | {key: value for key, value in optional.items() if value}


def _usage(body: Json) -> Usage:
    return Usage(body.get("prompt_eval_count") or 0, body.get("eval_count") or 0)


def _names(body: Json) -> list[str]:
    """Those that can chat come first."""

    def embeds(model: Json) -> bool:
        return "embed" in model["name"] or "bert" in (model.get("details") or {}).get("family", "")

    return [model["name"] for model in sorted(body["models"] or (), key=embeds)]
