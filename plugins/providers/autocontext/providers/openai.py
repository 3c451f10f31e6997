"""OpenAI's Chat Completions API, and the servers that imitate it."""

from urllib.parse import urlsplit

import attrs

from autocontext.errors import InputError
from autocontext.models import Endpoint, Provider, Reply, Request, Stop, Usage, plain
from autocontext.providers.schemas import without_bounds
from autocontext.providers.transport import Transport
from autocontext.records import Json

_STOPS: dict[str, Stop] = {"length": "truncated", "content_filter": "refused"}


class ChatCompletions(Provider):
    max_tokens = 2048
    default_url = ""

    def __init__(self, endpoint: Endpoint) -> None:
        base_url = (endpoint.base_url or self.default_url).removesuffix("/chat/completions")
        if not urlsplit(base_url).path:
            base_url += "/v1"
        headers = {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
        self._transport = Transport(base_url, headers, endpoint.timeout)

    async def complete(self, request: Request) -> Reply:
        body = {"model": request.model, "messages": plain(request.messages), **self.sampling(request)}
        if request.schema:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return await self._transport.exchange("/chat/completions", body, _reply)

    def sampling(self, request: Request) -> Json:
        return {"max_tokens": request.max_tokens, "temperature": request.temperature}

    def cost(self, model: str, usage: Usage) -> float | None:
        from autocontext.providers.prices import list_price

        return list_price(model, usage, self._transport.base_url)

    async def models(self) -> list[str]:
        return await self._transport.exchange("/models", None, lambda body: [m["id"] for m in body["data"] or []])

    async def close(self) -> None:
        await self._transport.close()


class OpenAI(ChatCompletions):
    max_tokens = 4096
    default_url = "https://api.openai.com/v1"

    async def complete(self, request: Request) -> Reply:
        return await super().complete(attrs.evolve(request, schema=without_bounds(request.schema)))

    def sampling(self, request: Request) -> Json:
        # Reasoning models refuse a temperature, and only the older families never reason.
        takes_temperature = request.model.removeprefix("ft:").startswith(("gpt-3", "gpt-4"))
        temperature = {"temperature": request.temperature} if takes_temperature else {}
        return {"max_completion_tokens": request.max_tokens, **temperature}


class Ollama(ChatCompletions):
    concurrency = 2
    default_url = "http://localhost:11434/v1"

    def cost(self, model: str, usage: Usage) -> float:
        return 0.0


def compatible(endpoint: Endpoint) -> Provider:
    if not endpoint.base_url:
        raise InputError("openai-compatible needs an address: --base-url or AUTOCONTEXT_AGENT_BASE_URL.")
    return (OpenAI if endpoint.base_url == OpenAI.default_url else ChatCompletions)(endpoint)


def _reply(body: Json) -> Reply:
    choice = body["choices"][0]
    message, usage = choice["message"], body.get("usage") or {}
    if choice.get("finish_reason") == "error":
        raise ValueError("the upstream model failed")
    details = usage.get("prompt_tokens_details") or {}
    counts = (
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
        details.get("cached_tokens"),
        details.get("cache_write_tokens"),
    )
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    stop = "refused" if message.get("refusal") else _STOPS.get(choice.get("finish_reason"), "complete")
    return Reply(str(text), Usage(*(int(count or 0) for count in counts)), stop)
