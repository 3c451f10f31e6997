r"""Placeholders: `{name}` or `{{name}}` stands for a column, and `\{name}` for itself."""

import re
from collections.abc import Collection, Iterator, Mapping

from autocontext.text import column_key

ONLY_INPUT = "input"
"""Stands for the input whatever its column is called, when there is just one."""
_NAME = r"[^\W\d](?:[\w -]{0,80}\w)?"
_PLACEHOLDER = re.compile(rf"(?P<escape>\\)?(?:\{{\{{ ?(?P<double>{_NAME}) ?\}}\}}|\{{(?P<single>{_NAME})\}})")


def placeholders(text: str, columns: Collection[str]) -> Iterator[tuple[str, int]]:
    """Names and positions. Several words in braces are taken for prose unless they name a column."""
    keys = set(map(column_key, columns))
    for match in _PLACEHOLDER.finditer(text):
        name = match["double"] or match["single"]
        if not match["escape"] and (name.isidentifier() or column_key(name) in keys):
            yield name, match.start()


def has_placeholders(text: str) -> bool:
    return any(placeholders(text, ()))


def escaped(text: str) -> str:
    return _PLACEHOLDER.sub(lambda match: f"\\{match[0]}" if not match["escape"] else match[0], text)


def fill(text: str, inputs: Mapping[str, str]) -> str:
    """In one pass, so that braces in a value stay text."""
    values = {column_key(name): value for name, value in inputs.items()}
    if len(values) == 1:
        values.setdefault(ONLY_INPUT, *values.values())

    def replacement(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0][1:]
        return values.get(column_key(match["double"] or match["single"]), match[0])

    return _PLACEHOLDER.sub(replacement, text)


def unplaced(templates: Collection[str], columns: Collection[str]) -> list[str]:
    """The input columns that no template shows."""
    placed = {column_key(name) for text in templates for name, _ in placeholders(text, columns)}
    if len(columns) == 1 and ONLY_INPUT in placed:
        return []
    return [column for column in columns if column_key(column) not in placed]
