"""The contract between those who ask a model and those who provide one."""

import operator
from collections.abc import Sequence
from typing import Literal, Protocol

import attrs

from autocontext.records import Json

Speaker = Literal["system", "user", "assistant"]
Stop = Literal["complete", "truncated", "refused"]


@attrs.frozen
class Message:
    role: Speaker
    content: str


def plain(messages: Sequence[Message]) -> list[dict[str, str]]:
    """Messages as every chat API spells them."""
    return [{"role": message.role, "content": message.content} for message in messages]


@attrs.frozen
class Request:
    messages: tuple[Message, ...]
    schema: Json | None = None
    """JSON Schema that the reply must follow."""
    model: str = ""
    max_tokens: int = 0
    """With `model`, filled in from the role before a provider sees it."""
    temperature: float = 0.0
    """A wish: models that take no temperature are sent none."""
    sample: str = ""
    """Tells deliberate repeats of one request apart in the ledger."""


@attrs.frozen
class Usage:
    tokens_in: int = 0
    """All input tokens, cached ones included."""
    tokens_out: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(operator.add, attrs.astuple(self), attrs.astuple(other)))


@attrs.frozen
class Reply:
    text: str
    usage: Usage = Usage()
    stop: Stop = "complete"
    cost_usd: float | None = None
    """Unless the provider knows it, filled in afterwards, as `seconds` is. None when the price is unknown."""
    seconds: float = 0.0


@attrs.frozen
class Endpoint:
    """Where a provider sends its calls. An empty `base_url` means its own."""

    base_url: str = ""
    api_key: str = attrs.field(default="", repr=False)
    timeout: float = 300


class Provider:
    """One backend. It makes a single attempt at a call: retries, budget, ledger and events wrap it."""

    max_tokens = 4096
    """Room for a reply when the user sets none."""
    concurrency = 8

    async def complete(self, request: Request) -> Reply:
        """Answer, or raise `TransientError`, `RejectedError` or `ProviderError`."""
        raise NotImplementedError

    def cost(self, model: str, usage: Usage) -> float | None:
        """US dollars, or None when unknown."""
        return None

    async def models(self) -> list[str]:
        """What is served here, asked when no model is named."""
        return []

    async def close(self) -> None:
        """Release connections."""


class Model(Protocol):
    """A provider as a role uses it."""

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request) -> Reply: ...
