"""A model plays an episode, one call to an action."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from autocontext.calls import decoded
from autocontext.models import Message, Model, Reply, Request
from autocontext.records import closed_object
from autocontext.text import as_cell, clip
from autocontext.worlds.episode import Episode

FORM = 'Reply with one action and nothing else, as JSON: {"action": "NAME", "arguments": ["in order"]}'


class Move(NamedTuple):
    action: str
    arguments: list[str]
    said: str
    reply: Reply


async def moves(episode: Episode, model: Model, advice: str, sample: str = "") -> AsyncIterator[Move]:
    spec = episode.spec
    most = max(len(action.arguments) for action in spec.actions.values())
    listed = {"type": "array", "items": {"type": "string", "maxLength": 1000}, "maxItems": most}
    schema = closed_object({"action": {"type": "string", "enum": list(spec.actions)}, "arguments": listed})
    messages = [
        Message("system", f"{spec.briefing}\n\n{advice}\n\n{FORM}"),
        Message("user", episode.opening or "Begin."),
    ]
    while not episode.over:
        reply = await model.complete(Request(tuple(messages), schema, sample=sample))
        name, arguments = _action_in(reply)
        said = episode.act(name, arguments)
        messages += [Message("assistant", clip(reply.text, 4000) or "…"), Message("user", said)]
        yield Move(name, arguments, said, reply)


def _action_in(reply: Reply) -> tuple[str, list[str]]:
    """A reply that is no action is a wasted step, which a better context can cure."""
    try:
        found = decoded(reply)
    except ValueError:
        found = None
    if not isinstance(found, dict):
        return "", []
    given = found.get("arguments") or []
    values = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
    return clip(str(found.get("action")), 80), [value if isinstance(value, str) else as_cell(value) for value in values]
