"""A conversation as one cell of text. An assistant message with no content is a turn left for the model to take."""

import json
from collections.abc import Sequence

from autocontext.models import Message, plain
from autocontext.records import structure

GAP = Message("assistant", "")


def spell(turns: Sequence[Message]) -> str:
    return json.dumps(plain(turns), ensure_ascii=False)


def parse(text: str) -> list[Message]:
    """Chat messages as JSON, or a `ValueError` that says why they are not."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError("it is not JSON") from error
    if not (isinstance(found, list) and found and all(isinstance(turn, dict) for turn in found)):
        raise ValueError('it is not a list like [{"role": "user", "content": "..."}]')
    if any(turn.get("tool_calls") for turn in found):
        raise ValueError("it has tool calls")
    return [structure({"role": turn.get("role"), "content": _text(turn.get("content"))}, Message) for turn in found]


def turns_of(text: str) -> list[Message]:
    """The same, where other text is a conversation's first message."""
    try:
        return parse(text)
    except ValueError:
        return [Message("user", text)]


def _text(content: object) -> object:
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "\n".join(str(part["text"]) for part in content)
    return "" if content is None else content
