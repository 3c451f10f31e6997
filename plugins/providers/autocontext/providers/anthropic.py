"""Anthropic's Messages API."""

import json
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from itertools import groupby

import attrs

from autocontext.models import Endpoint, Message, OnText, Relayed, Reply, Request, Stop, ToolCall, Usage, embedded
from autocontext.providers.http import HOSTED_CONCURRENCY, HttpProvider, bearer, settled
from autocontext.providers.schemas import without_bounds
from autocontext.records import Json

VERSION = "2026-10-21"
LONGEST_WHOLE_REPLY = 16_000
"""A connection that waits silently for more tokens than this may be dropped."""
SHORTEST_CACHED = 3000
"""In characters. Nothing shorter reaches any model's minimum."""
PREFIXES_REMEMBERED = 64
_CACHE = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "refused",
}


class Anthropic(HttpProvider):
    path = "/v1/messages"
    price_list = "anthropic"
    relays = frozenset((path, f"{path}/count_tokens"))
    most_concurrency = HOSTED_CONCURRENCY

    def __init__(self, endpoint: Endpoint) -> None:
        headers = {**bearer(endpoint), "anthropic-version": VERSION}
        super().__init__(endpoint, endpoint.base_url.removesuffix("/v1"), headers)
        self._key = endpoint.api_key
        self._prefixes: deque[int] = deque(maxlen=PREFIXES_REMEMBERED)

    async def complete(self, request: Request) -> Reply:
        if request.max_tokens > LONGEST_WHOLE_REPLY:
            return await self.stream(request, lambda text: None)
        return await super().complete(request)

    def relay(self, path: str, body: Json, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Relayed]:
        """A body is written for its client's version of the API, and the earlier one wants the key elsewhere."""
        version = headers.get("anthropic-version", VERSION)
        passed = {"anthropic-version": version, "anthropic-beta": headers.get("anthropic-beta", "")}
        passed |= {"authorization": "", "x-api-key": self._key} if version < VERSION else {}
        return self.transport.relay(path, body | self.extra, passed)

    def body(self, request: Request, *, streamed: bool) -> Json:
        # This version of the API refuses any sampling parameter.
        body: Json = {"model": request.model, "max_tokens": request.max_tokens, "messages": self._messages(request)}
        if system := request.system:
            body["system"] = [{"type": "text", "text": system, **_CACHE}] if self._recurs(system) else system
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            body |= _CACHE  # A conversation with tools comes back a little longer each time.
            if request.tool_choice:
                body["tool_choice"] = {"type": "any" if request.tool_choice == "required" else request.tool_choice}
        if request.stop:
            body["stop_sequences"] = request.stop
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": without_bounds(request.schema)}}
        if request.effort:
            body["thinking"] = {"type": "adaptive"}
            body.setdefault("output_config", {})["effort"] = request.effort
        return body | {"stream": True} if streamed else body

    def _recurs(self, system: str) -> bool:
        """Writing to the cache costs extra, so a prompt is cached only from its second use."""
        if len(system) < SHORTEST_CACHED:
            return False
        if not (seen := hash(system) in self._prefixes):
            self._prefixes.append(hash(system))
        return seen

    def _messages(self, request: Request) -> list[Json]:
        sent = []
        for from_model, run in groupby(request.turns, key=lambda message: message.role == "assistant"):
            blocks = [block for message in run for block in self._blocks(message)]
            only_text = len(blocks) == 1 and blocks[0]["type"] == "text"
            sent.append(
                {"role": "assistant" if from_model else "user", "content": blocks[0]["text"] if only_text else blocks}
            )
        return sent

    def _blocks(self, message: Message) -> list[Json]:
        if native := message.native.get(self.backend):
            return list(native)
        blocks: list[Json] = [{"type": "image", "source": _source(url)} for url in message.images]
        blocks += [{"type": "text", "text": message.content}] if message.content else []
        if message.role == "tool":
            return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]
        used = ({"type": "tool_use", "id": c.id, "name": c.name, "input": c.parsed} for c in message.tool_calls)
        return [*blocks, *used]

    def read(self, body: Json) -> Reply:
        fresh, read, written, out = (
            int((body.get("usage") or {}).get(f"{name}_tokens") or 0)
            for name in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        blocks = body["content"]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        used = [ToolCall(b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"]
        stop, calls = settled(_STOPS.get(body["stop_reason"]), used)
        thought = calls and any("thinking" in block["type"] for block in blocks)
        usage = Usage(fresh + read + written, out, read, written)
        return Reply(text, usage, stop, tool_calls=calls, native={self.backend: blocks} if thought else {})

    def assembly(self, on_text: OnText) -> _Assembly:
        return _Assembly(on_text)

    async def models(self) -> list[str]:
        return await self.transport.exchange("/v1/models?limit=1000", None, lambda b: [m["id"] for m in b["data"]])


@attrs.define
class _Assembly:
    on_text: OnText
    _blocks: dict[int, Json] = attrs.Factory(dict)
    _pieces: dict[tuple[int, str], list[str]] = attrs.Factory(dict)
    _usage: Json = attrs.Factory(dict)
    _stop: str | None = None

    def feed(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self._usage |= message.get("usage") or {}
            case {"type": "content_block_start", "index": index, "content_block": block}:
                self._blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    self._pieces.setdefault((index, field), []).append(delta[field])
                if delta.get("text"):
                    self.on_text(delta["text"])
            case {"type": "message_delta", "delta": delta}:
                self._stop = delta.get("stop_reason") or self._stop
                self._usage |= {name: count for name, count in (event.get("usage") or {}).items() if count}

    def body(self) -> Json:
        if not self._stop:
            raise ValueError("the stream ended early")
        for (index, field), pieces in self._pieces.items():
            if field != "partial_json":
                self._blocks[index][field] = "".join(pieces)
            elif self._stop not in _STOPS:
                self._blocks[index]["input"] = json.loads("".join(pieces) or "{}")
        return {"content": list(self._blocks.values()), "stop_reason": self._stop, "usage": self._usage}


def _source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    media_type, data = embedded(url)
    return {"type": "base64", "media_type": media_type, "data": data}
