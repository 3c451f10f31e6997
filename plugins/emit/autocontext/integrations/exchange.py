"""What was said in one call, whatever the protocol."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
_ROLES = {"developer": "system", "function": "tool"}
_UNSAID = {"thinking", "redacted_thinking", "reasoning", "tool_result"}


class Exchange:
    """A protocol's subclass fills this in from the reply, whole or in pieces."""

    def __init__(self, body: Json) -> None:
        self.body = body
        self.pieces: list[str] = []
        self.calls: dict[object, tuple[str, list[str]]] = {}
        """Each tool's name, and the pieces of its arguments' JSON."""
        self.usage: Json = {}
        self.id = self.model = self.finish_reason = self.failure = ""

    def asked(self) -> Iterator[Json]:
        raise NotImplementedError

    def take_reply(self, reply: Json) -> None:
        raise NotImplementedError

    def take_event(self, event: Json) -> None:
        raise NotImplementedError

    def tokens(self) -> tuple[int, int]:
        return self.usage.get("input_tokens") or 0, self.usage.get("output_tokens") or 0

    def answered(self) -> Json:
        calls = [tool_call(name, "".join(pieces)) for name, pieces in self.calls.values()]
        return message("assistant", "".join(self.pieces), calls)


def message(role: str, content: object, calls: list[Json] | None = None) -> Json:
    """Of an image or a file, only the kind is kept."""
    said: Json = {"role": _ROLES.get(role, role), "content": content or ""}
    if not isinstance(said["content"], str):
        parts = [part if isinstance(part, dict) else {"text": str(part)} for part in said["content"]]
        texts = [part.get("text", part.get("refusal")) for part in parts]
        said["content"] = "\n".join(text for text in texts if isinstance(text, str))
        kinds = (part.get("type", "") for part, text in zip(parts, texts, strict=True) if text is None)
        if attachments := [kind for kind in kinds if kind not in _UNSAID and not kind.endswith("tool_use")]:
            said["metadata"] = {"attachments": attachments}
    if calls:
        said["toolCalls"] = calls
    return said


def tool_call(name: str | None, arguments: object) -> Json:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError, RecursionError:
        parsed = None
    return {"toolName": name or "unknown", "args": parsed if isinstance(parsed, dict) else {"raw": arguments}}
