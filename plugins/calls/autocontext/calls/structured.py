"""Gets a validated value from a model, or an error. Nothing is ever repaired into a value."""

import json
from collections.abc import Callable, Sequence

from autocontext.errors import CallError, RejectedError
from autocontext.models import Message, Model, Reply, Request
from autocontext.records import Json, schema_of, structure
from autocontext.text import clip, without_thinking

LONGEST_BOUND = 1900
"""llama.cpp drops a schema with a higher bound."""
LONGEST_TOKEN = 12


async def ask_for[T](model: Model, messages: Sequence[Message], kind: type[T], **limits: int | Sequence[str]) -> T:
    """Ask, twice at most, for an attrs record whose fields are all required.

    `limits` gives a field its choices or its greatest length; without one, a small model may loop until its tokens
    run out. See `was_cut`.
    """
    schema = schema_of(kind)
    _bound(schema, limits)
    return await ask_json(model, messages, schema, lambda data: structure(data, kind), attempts=2)


def was_cut(text: str, bound: int) -> bool:
    """A server that holds a model to a bound stops it within a token of it. Others let it run on."""
    return bound - LONGEST_TOKEN < len(text) <= bound


def _bound(schema: Json, limits: dict[str, int | Sequence[str]]) -> None:
    for name, part in schema.get("properties", {}).items():
        if isinstance(limit := limits.get(name), int):
            part["maxItems" if "items" in part else "maxLength"] = limit
        elif limit:
            part["enum"] = list(limit)
        _bound(part.get("items", part), limits)


async def ask_json[T](
    model: Model, messages: Sequence[Message], schema: Json, parse: Callable[[object], T], *, attempts: int = 3
) -> T:
    """Ask until `parse` accepts the reply, telling the model each `ValueError` that it raises."""
    first, *rest = messages
    # Stated as well as sent, because some servers accept a schema and ignore it.
    shape = f"\n\nReply with one JSON object and nothing else. Its schema: {json.dumps(schema)}"
    asked = (Message(first.role, first.content + shape), *rest)
    conversation, native = asked, schema or None
    for attempt in range(attempts):
        sample = f"attempt {attempt}" if attempt else ""
        try:
            reply = await model.complete(Request(conversation, native, sample=sample))
        except RejectedError:
            if native is None:
                raise
            native = None
            reply = await model.complete(Request(conversation, sample=sample))
        try:
            return parse(decoded(reply))
        except ValueError as error:
            problem = str(error)
        correction = f"That reply cannot be used: {problem}. Reply again, briefly, with only the JSON object."
        conversation = (*asked, Message("assistant", clip(reply.text, 1000) or "…"), Message("user", correction))
    raise CallError(f"The model gave no usable reply in {attempts} attempts: {problem}.")


def decoded(reply: Reply) -> object:
    """The whole reply as JSON. It is not searched for an object, which could be a quotation."""
    if reply.stop != "complete":
        raise ValueError(f"it was {reply.stop}")
    text = without_thinking(reply.text)
    if text.startswith("```") and text.endswith("```"):
        text = text[3:-3].removeprefix("json")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError("it is not one JSON object") from error


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("it repeats a key")
    return found
