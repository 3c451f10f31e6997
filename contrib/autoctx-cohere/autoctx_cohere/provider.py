"""One attempt at one call. Retries, fallback, budget, ledger and events are autoctx's business."""

import httpx

from autocontext.errors import ProviderError, RejectedError, TransientError
from autocontext.models import Endpoint, Provider, Reply, Request, Usage, plain
from autocontext.records import Json

PRICES = {"command-a-03-2025": (2.5, 10.0)}
"""US dollars a million tokens, in and out."""


class Cohere(Provider):
    most_concurrency = 64

    def __init__(self, endpoint: Endpoint) -> None:
        headers = {"authorization": f"Bearer {endpoint.api_key}"}
        self._client = httpx.AsyncClient(base_url=endpoint.base_url, headers=headers, timeout=endpoint.timeout)

    async def complete(self, request: Request) -> Reply:
        body: Json = {"model": request.model, "messages": plain(request.messages)}
        body |= {"max_tokens": request.max_tokens, "temperature": request.temperature}
        if request.schema:
            body["response_format"] = {"type": "json_object", "json_schema": request.schema}
        answer = await self._send("POST", "/v2/chat", body)
        if answer["finish_reason"] in ("ERROR", "TIMEOUT"):
            raise TransientError("Cohere failed while answering.", billable=True)
        billed = answer["usage"]["billed_units"]
        return Reply(
            "".join(part["text"] for part in answer["message"]["content"] if part["type"] == "text"),
            Usage(int(billed["input_tokens"]), int(billed["output_tokens"])),
            "truncated" if answer["finish_reason"] == "MAX_TOKENS" else "complete",
        )

    def cost(self, model: str, usage: Usage) -> float | None:
        if model not in PRICES:
            return None
        price_in, price_out = PRICES[model]
        return (usage.tokens_in * price_in + usage.tokens_out * price_out) / 1e6

    async def models(self) -> list[str]:
        return [model["name"] for model in (await self._send("GET", "/v1/models?endpoint=chat"))["models"]]

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            response = await self._client.request(method, path, json=body)
        except httpx.TransportError as error:
            sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise TransientError(f"No answer from Cohere: {error!r}.", billable=sent) from error
        if response.is_success:
            return dict(response.json())
        status, message = response.status_code, f"Cohere answered {response.status_code}: {response.text[:300]}"
        if status == 429 or status >= 500:
            raise TransientError(message, status=status)
        raise RejectedError(message) if status in (400, 422) else ProviderError(message)
