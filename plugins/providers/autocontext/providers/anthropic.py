"""Anthropic's Messages API."""

from autocontext.models import Endpoint, Provider, Reply, Request, Stop, Usage, plain
from autocontext.providers.schemas import without_bounds
from autocontext.providers.transport import Transport
from autocontext.records import Json

VERSION = "2026-10-21"
_STOPS: dict[str, Stop] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "refused",
}


class Anthropic(Provider):
    def __init__(self, endpoint: Endpoint) -> None:
        base_url = endpoint.base_url.removesuffix("/v1") or "https://api.anthropic.com"
        headers = {"authorization": f"Bearer {endpoint.api_key}", "anthropic-version": VERSION}
        self._transport = Transport(base_url, headers, endpoint.timeout)

    async def complete(self, request: Request) -> Reply:
        # This version of the API refuses any sampling parameter.
        body: Json = {
            "model": request.model,
            "max_tokens": request.max_tokens,
            "messages": plain([message for message in request.messages if message.role != "system"]),
        }
        if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
            body["system"] = system
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": without_bounds(request.schema)}}
        return await self._transport.exchange("/v1/messages", body, _reply)

    def cost(self, model: str, usage: Usage) -> float | None:
        from autocontext.providers.prices import list_price

        return list_price(model, usage, self._transport.base_url)

    async def close(self) -> None:
        await self._transport.close()


def _reply(body: Json) -> Reply:
    fresh, read, written, out = (
        int((body.get("usage") or {}).get(f"{name}_tokens") or 0)
        for name in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    return Reply(text, Usage(fresh + read + written, out, read, written), _STOPS.get(body["stop_reason"], "complete"))
