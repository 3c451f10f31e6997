"""One call in some protocol: how to read its request, and how to spell its reply."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import attrs

from autocontext.errors import CallError, InputError
from autocontext.integrations import Exchange
from autocontext.models import Message, Reply, Request, Tool, ToolCall
from autocontext.records import Json, structure

USUAL_TEMPERATURE = 1.0
_OPENAI_ERRORS = {
    401: ("invalid_request_error", "invalid_api_key"),
    403: ("permission_error", None),
    429: ("rate_limit_error", "rate_limit_exceeded"),
}


class Slot(NamedTuple):
    """Where a text stands in a body."""

    holder: Json
    key: str

    @property
    def text(self) -> str:
        return str(self.holder.get(self.key) or "")

    @classmethod
    def first_text(cls, holder: Json, key: str) -> Slot | None:
        content = holder.get(key)
        if isinstance(content, list):
            return next((cls(part, "text") for part in content if "text" in part), None)
        return cls(holder, key) if content else None


class Wire:
    path: ClassVar[str]
    vendor: ClassVar[str] = "openai"
    exchange: ClassVar[type[Exchange]]
    id_prefix: ClassVar[str]
    named_events: ClassVar[bool] = True
    last_frame: ClassVar[bytes] = b""

    def __init__(self, body: Json) -> None:
        self.body, self.created = body, int(time.time())
        self.model, self.streamed = str(body.get("model") or ""), bool(body.get("stream"))

    @cached_property
    def id(self) -> str:
        return self.id_prefix + secrets.token_hex(12)

    @property
    def user(self) -> str:
        return str(self.body.get("safety_identifier") or self.body.get("user") or "")

    def said(self) -> list[str]:
        """The user's messages."""
        return [turn["content"] for turn in self.exchange(self.body).asked() if turn["role"] == "user"]

    def system(self) -> Slot | None:
        """The first text of its system prompt."""
        raise NotImplementedError

    def descriptions(self) -> dict[str, Slot]:
        """By the tool's name."""
        tools = (tool.get("function") or tool for tool in self.body.get("tools") or ())
        return {tool["name"]: Slot(tool, "description") for tool in tools if "name" in tool}

    def converse(self, turns: Sequence[Json]) -> None:
        """Put these messages of text in the place of all that it had."""
        raise NotImplementedError

    def request(self) -> Request:
        raise NotImplementedError

    def reply(self, reply: Reply) -> Json:
        raise NotImplementedError

    def opening(self) -> Iterable[Json]:
        raise NotImplementedError

    def piece(self, text: str) -> Iterable[Json]:
        raise NotImplementedError

    def closing(self, reply: Reply) -> Iterable[Json]:
        raise NotImplementedError

    @classmethod
    def error(cls, status: int, message: str) -> Json:
        kind, code = _OPENAI_ERRORS.get(status, ("server_error" if status >= 500 else "invalid_request_error", None))
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def failure(self, status: int, message: str) -> Json:
        """The event that ends a stream which has broken."""
        return self.error(status, message)

    def frames(self, events: Iterable[Json]) -> bytes:
        names = "event: {type}\n" if self.named_events else ""
        return "".join(f"{names.format_map(event)}data: {json.dumps(event)}\n\n" for event in events).encode()

    def assembled(self, messages: Iterable[Message], tools: Iterable[Tool], choice: object, **given: Any) -> Request:
        """`choice` is a mode or, in a list, the one tool to call."""
        if isinstance(choice, list):
            if not (tools := [tool for tool in tools if tool.name in choice]):
                raise InputError("tool_choice names a tool that is not in `tools`.")
            choice = "required"
        stop = given.pop("stop", None) or ()
        settings = {
            "temperature": USUAL_TEMPERATURE if self.body.get("temperature") is None else self.body["temperature"],
            "tool_choice": choice if choice in ("none", "required") else "",
            "stop": [stop] if isinstance(stop, str) else stop,
            **{name: value for name, value in given.items() if value},
        }
        if not (messages := tuple(messages)):
            raise InputError("There are no messages.")
        request = structure({"messages": [], **settings}, Request)
        return attrs.evolve(request, messages=messages, tools=tuple(tools))


def message(role: str, content: object, **rest: Any) -> Message:
    """From a text, or from the parts of any of the protocols."""
    if (role := "system" if role == "developer" else role) not in ("system", "user", "assistant", "tool"):
        raise InputError(f"A message cannot have the role {role!r}.")
    parts: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
    texts, images = [], []
    for part in parts:
        if (text := part.get("text", part.get("refusal"))) is not None:
            texts.append(text)
        else:
            images.append(_image(part))
    return Message(role, "\n\n".join(texts), tuple(images), **rest)  # type: ignore[arg-type]


def tool(described: Json, schema_key: str = "parameters") -> Tool:
    schema = described.get(schema_key) or {"type": "object", "properties": {}}
    return structure(
        {"name": described["name"], "description": described.get("description") or "", "parameters": schema}, Tool
    )


def arguments_of(call: ToolCall) -> Json:
    """Where a protocol wants an object, broken JSON must not pass for a call with no arguments."""
    if not call.parsed and "".join(call.arguments.split()) not in ("", "{}"):
        raise CallError(f"The model's arguments for {call.name} are not a JSON object.")
    return call.parsed


def schema_in(format: Json | None) -> Json | None:
    if (kind := (format or {}).get("type")) == "json_object":
        return {"type": "object"}
    return (format.get("json_schema") or format)["schema"] if format and kind == "json_schema" else None


@contextmanager
def understood() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"The request lacks the field {error}.") from error
    except (TypeError, AttributeError, ValueError, IndexError, RecursionError) as error:
        raise InputError(
            f"A field of the request has the wrong shape.{f' {error}.' * isinstance(error, ValueError)}"
        ) from error


def _image(part: Json) -> str:
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}} | {"image_url": str(url)}:
            return url
        case {"type": "image", "source": {"type": "url", "url": str(url)}}:
            return url
        case {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}:
            return f"data:{media_type};base64,{data}"
    raise InputError(f"This backend takes text and images, and not a part of type {part.get('type')!r}.")
