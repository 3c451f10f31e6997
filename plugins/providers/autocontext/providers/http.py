"""What the providers that speak HTTP have in common."""

from collections.abc import Mapping
from typing import Protocol

from autocontext.errors import InputError
from autocontext.models import Endpoint, OnText, Provider, Reply, Request, Stop, Tool, ToolCall, Usage
from autocontext.providers.transport import Transport
from autocontext.records import Json

HOSTED_CONCURRENCY = 64


class Assembly(Protocol):
    """Puts a streamed reply together in the shape of a whole one, so that one reader serves both."""

    def feed(self, event: Json) -> None: ...

    def body(self) -> Json:
        """Raises `ValueError` if the stream ended early."""


class HttpProvider(Provider):
    features = frozenset(("tools", "images"))
    path: str
    price_list = ""

    def __init__(self, endpoint: Endpoint, base_url: str, headers: Mapping[str, str], query: str = "") -> None:
        if not endpoint.base_url:
            raise InputError(f"{endpoint.backend} needs an address: --base-url or AUTOCONTEXT_AGENT_BASE_URL.")
        self.backend, self.extra = endpoint.backend, dict(endpoint.options)
        self.transport = Transport(base_url, {**headers, **self.extra.pop("headers", {})}, endpoint.timeout, query)

    def body(self, request: Request, *, streamed: bool) -> Json:
        raise NotImplementedError

    def read(self, body: Json) -> Reply:
        raise NotImplementedError

    def assembly(self, on_text: OnText) -> Assembly:
        raise NotImplementedError

    async def complete(self, request: Request) -> Reply:
        return await self.transport.exchange(self.path, self.body(request, streamed=False) | self.extra, self.read)

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        body, assembly = self.body(request, streamed=True) | self.extra, self.assembly(on_text)
        return await self.transport.stream(self.path, body, assembly.feed, lambda: self.read(assembly.body()))

    def cost(self, model: str, usage: Usage) -> float | None:
        from autocontext.providers.prices import list_price

        return list_price(model, usage, self.price_list)

    async def close(self) -> None:
        await self.transport.close()


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}


def as_function(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def settled(stop: Stop | None, calls: list[ToolCall]) -> tuple[Stop, tuple[ToolCall, ...]]:
    """The calls of a reply that was cut off or refused must not be run."""
    return (stop, ()) if stop else ("tool_calls" if calls else "complete", tuple(calls))
