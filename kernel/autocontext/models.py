"""The contract between those who ask a model and those who provide one."""

import json
import operator
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

import attrs

from autocontext.errors import RejectedError
from autocontext.records import Json

Speaker = Literal["system", "user", "assistant"]
Stop = Literal["complete", "tool_calls", "truncated", "refused"]
OnText = Callable[[str], None]
NEW_SESSION = "new"


@attrs.frozen
class Tool:
    name: str
    description: str
    parameters: Json
    """A JSON Schema."""


@attrs.frozen
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, so perhaps not valid."""

    @property
    def parsed(self) -> Json:
        """For the APIs that want an object, whatever the model wrote."""
        try:
            return found if isinstance(found := json.loads(self.arguments), dict) else {}
        except ValueError, RecursionError:
            return {}


@attrs.frozen
class Message:
    role: Literal[Speaker, "tool"]
    content: str
    images: tuple[str, ...] = ()
    """URLs, which may be `data:` ones."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """The call that a tool's message answers."""
    native: Json = attrs.field(factory=dict, hash=False)
    """By backend, what it wants sent back as it came, such as signed reasoning."""


@attrs.frozen
class Turn:
    """A message of text alone, as users write them in files."""

    role: Speaker
    content: str


def plain(messages: Sequence[Message | Turn]) -> list[dict[str, str]]:
    """Messages of text, as every chat API spells them."""
    return [{"role": message.role, "content": message.content} for message in messages]


def embedded(image: str) -> tuple[str, str]:
    """The media type and the base64 of a `data:` URL."""
    media_type, marker, data = image.removeprefix("data:").partition(";base64,")
    if not (marker and image.startswith("data:")):
        raise RejectedError("This provider takes an image as a file or a base64 data: URL, and fetches none.")
    return media_type, data


@attrs.frozen
class Request:
    messages: tuple[Message, ...]
    schema: Json | None = None
    """JSON Schema that the reply must follow."""
    model: str = ""
    max_tokens: int = 0
    """With `model`, filled in from the role before a provider sees it."""
    temperature: float | None = None
    """Made the preset's, or else 0, before a provider sees it. Models that take no temperature are sent none."""
    sample: str = ""
    """Tells deliberate repeats of one request apart in the ledger."""
    tools: tuple[Tool, ...] = ()
    tool_choice: str = ""
    """`none`, or `required` for the reply to call one of them."""
    stop: tuple[str, ...] = ()
    """With `tool_choice`, a wish that only the HTTP APIs can grant."""
    effort: str = ""
    """How hard a reasoning model thinks, in its provider's words."""
    workspace: str = ""
    """A folder in which an agent may use its own tools. Without one, it has none."""
    session: str = ""
    """An agent's session to go on with, or `NEW_SESSION` to start one that can be."""

    @property
    def system(self) -> str:
        return "\n\n".join(message.content for message in self.messages if message.role == "system")

    @property
    def turns(self) -> list[Message]:
        return [message for message in self.messages if message.role != "system"]


@attrs.frozen
class Usage:
    tokens_in: int = 0
    """All input tokens, cached ones included."""
    tokens_out: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(operator.add, attrs.astuple(self), attrs.astuple(other), strict=True))

    def __sub__(self, other: Usage) -> Usage:
        return Usage(*map(operator.sub, attrs.astuple(self), attrs.astuple(other), strict=True))


@attrs.frozen
class Reply:
    text: str
    usage: Usage = Usage()
    stop: Stop = "complete"
    cost_usd: float | None = None
    """Unless the provider knows it, filled in afterwards, as the next two are. None if the price is unknown."""
    seconds: float = 0.0
    model: str = ""
    """Who answered, as `provider/model`."""
    tool_calls: tuple[ToolCall, ...] = ()
    native: Json = attrs.field(factory=dict, hash=False)
    session: str = ""

    @property
    def message(self) -> Message:
        """To add to the conversation."""
        return Message("assistant", self.text, tool_calls=self.tool_calls, native=self.native)


@attrs.frozen
class Embeddings:
    vectors: list[list[float]]
    usage: Usage = Usage()


@attrs.frozen
class Relayed:
    """A provider's HTTP response, whatever its status."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


@attrs.frozen
class Endpoint:
    """Where a provider sends its calls."""

    base_url: str = ""
    api_key: str = attrs.field(default="", repr=False)
    timeout: float = 300
    backend: str = ""
    """Its name, for a target that serves several."""
    options: Json = attrs.field(factory=dict, repr=False)
    """What a preset says beyond the settings that all backends have."""
    environ: Mapping[str, str] = attrs.field(factory=dict, repr=False)


class Provider:
    """One backend. It makes a single attempt at a call: retries, budget, ledger and events wrap it."""

    max_tokens = 4096
    """Room for a reply when the user sets none."""
    concurrency = 8
    most_concurrency = 0
    """How far `concurrency` may grow, if the provider answers 429 when it has had enough."""
    attempts = 8
    stateful = False
    """Whether it can take only one call at a time, whatever the user asks for."""
    features: frozenset[str] = frozenset()
    """Of "tools", "images" and "agent" (a workspace and sessions). A request that needs another is refused for it.

    An agent that by default changes nothing outside its workspace is also "confined". One whose replies say what they
    cost has "cost".
    """
    relays: frozenset[str] = frozenset()
    """The routes of a public API that it speaks itself, such as `/v1/messages`."""

    async def complete(self, request: Request) -> Reply:
        """Answer, or raise `TransientError`, `RejectedError` or `ProviderError`."""
        raise NotImplementedError

    async def stream(self, request: Request, on_text: OnText) -> Reply:
        """The same, passing the text on as it comes."""
        reply = await self.complete(request)
        on_text(reply.text)
        return reply

    def relay(self, path: str, body: Json, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Relayed]:
        """Send on a client's own request to one of `relays`, under our key."""
        raise NotImplementedError

    async def embed(self, model: str, texts: Sequence[str]) -> Embeddings:
        raise RejectedError("This provider has no embeddings.")

    def cost(self, model: str, usage: Usage) -> float | None:
        """US dollars, or None when unknown."""
        return None

    async def models(self) -> list[str]:
        """What is served here, asked when no model is named."""
        return []

    async def obstacle(self) -> str:
        """Why it cannot be used now, or "". Finding out must be quick and cost nothing."""
        return ""

    async def close(self) -> None:
        """Release connections and processes."""


class Model(Protocol):
    """A provider as a role uses it."""

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request) -> Reply: ...
