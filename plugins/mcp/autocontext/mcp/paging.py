"""Cuts a result down to what an assistant's context can take, and keeps the rest to be asked for."""

import json
import secrets
from typing import Any

import attrs

from autocontext.errors import InputError
from autocontext.operations import param
from autocontext.records import Json

PAGE = 30_000
"""In characters of JSON."""
MOST_KEPT = 100


@attrs.frozen
class More:
    path: str
    left: int
    """Items of a list, or characters of a text."""
    cursor: str


@attrs.frozen
class Cursor:
    cursor: str = param("From the `more` of a result.")


class Pages:
    def __init__(self) -> None:
        self._kept: dict[str, Any] = {}

    def first(self, result: Json) -> Json:
        """It is changed in place: its longest list or text is shortened until it fits. What was cut is under `more`."""
        cuts: dict[str, Any] = {}
        while (size := _size(result)) > PAGE and (found := _longest(result)):
            path, holder, key = found
            whole = holder[key]
            kept = max(len(whole) * max(PAGE - size + _size(whole), PAGE // 4) // _size(whole) * 9 // 10, 1)
            holder[key], cuts[path] = (
                whole[: (kept := min(kept, max(len(whole) * 3 // 4, 1)))],
                whole[kept:] + cuts.get(path, whole[:0]),
            )
        more = [attrs.asdict(More(path, len(rest), self._keep(rest))) for path, rest in cuts.items()]
        return result | {"more": more} if more else result

    def rest(self, cursor: str) -> Json:
        if cursor not in self._kept:
            raise InputError("That cursor is unknown, or too old. Call the first tool again.")
        return self.first({"rest": json.loads(json.dumps(self._kept[cursor]))})

    def _keep(self, rest: Any) -> str:
        self._kept[cursor := secrets.token_hex(4)] = rest
        if len(self._kept) > MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return cursor


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def _longest(holder: Any, path: str = "") -> tuple[str, Any, Any] | None:
    key = max(
        holder if isinstance(holder, dict) else range(len(holder)), key=lambda key: _size(holder[key]), default=None
    )
    if key is None or _size(value := holder[key]) < PAGE // 30:
        return None
    path = f"{path}.{key}".lstrip(".")
    return (path, holder, key) if isinstance(value, str | list) and len(value) > 1 else _longest(value, path)
