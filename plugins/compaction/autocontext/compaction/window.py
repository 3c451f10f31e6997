"""Messages under a budget."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from autocontext.compaction.selection import compress
from autocontext.errors import InputError
from autocontext.text import as_cell, estimate_tokens

SMALLEST_EXCERPT = 16
_EARLIER = "Earlier in this conversation, in excerpts:\n"


@attrs.frozen
class Entry:
    text: str
    priority: float
    role: str


class ContextWindow:
    """It forgets nothing: what is shown is worked out from all that was added."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.entries: list[Entry] = []

    def add(self, text: str, priority: float = 0.5, role: str = "user") -> None:
        self.entries.append(Entry(text, priority, role))

    def messages(self) -> list[dict[str, str]]:
        """In the order added. Room goes by priority, then to the newer; one that does not fit is compressed."""
        shown, room = {}, self.budget
        for position, entry in sorted(enumerate(self.entries), key=lambda placed: (-placed[1].priority, -placed[0])):
            if estimate_tokens(entry.text) <= room or room >= SMALLEST_EXCERPT:
                shown[position] = {"role": entry.role, "content": compress(entry.text, room)}
                room -= estimate_tokens(shown[position]["content"])
        return [shown[position] for position in sorted(shown) if shown[position]["content"]]

    @property
    def tokens(self) -> int:
        return sum(estimate_tokens(message["content"]) for message in self.messages())


def compact_conversation(messages: Sequence[Mapping[str, Any]], budget: int) -> list[dict[str, Any]]:
    """System messages and the latest exchanges stay as they are. The older ones become excerpts."""
    sizes = [estimate_tokens(_said(message)) for message in messages]
    if sum(sizes) <= budget:
        return list(map(dict, messages))
    opening = next((n for n, message in enumerate(messages) if message["role"] != "system"), len(messages))
    room = budget - sum(sizes[:opening])
    # An exchange begins with the user's message, so no tool's result is parted from its call.
    starts = [n for n, message in enumerate(messages) if message["role"] == "user"] or [opening]
    cut = starts.pop()
    if (kept := sum(sizes[cut:])) > room:
        raise InputError(f"The system messages and the latest exchange alone are over {budget:,} tokens.")
    while starts and kept + (more := sum(sizes[starts[-1] : cut])) <= room // 2:
        cut, kept = starts.pop(), kept + more
    older = "\n".join(f"# {message['role']}\n{_said(message)}" for message in messages[opening:cut])
    excerpts = compress(older, max(room - kept - estimate_tokens(_EARLIER), 0), _said(messages[-1]))
    summary = [{"role": "user", "content": _EARLIER + excerpts}] if excerpts else []
    return [*map(dict, messages[:opening]), *summary, *map(dict, messages[cut:])]


def _said(message: Mapping[str, Any]) -> str:
    """Whatever is not plain text, such as parts and tool calls, counts as its JSON."""
    return " ".join(v if isinstance(v, str) else as_cell(v) for key, v in message.items() if v and key != "role")
