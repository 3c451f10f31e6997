"""Divides a text into the pieces that are kept or dropped whole, and knows when two say the same."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from autocontext.text import byte_size

NEGATIONS = frozenset(("no", "not", "never", "none", "nor", "neither", "without", "avoid", "cannot", "nothing"))
_FILLERS = frozenset(("an", "the", "please", "really"))
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+(?:[.,:/]\w+)*|[^\s\w.,;:*`\"'“”‘’()\[\]。!]|!=")
_MARKER = re.compile(r"\s*(?:[-*+•]|\d{1,6}[.)])\s+")
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1[ \t]*$|\Z)", re.MULTILINE | re.DOTALL)
_LEANING = "Unless|Except|Otherwise|But|However|If so|If not|Instead|Then|This|That|It"
"""A sentence that begins so would mislead without the one before, or that one without it."""
_BREAK = re.compile(
    rf"([ \t]?\n\s*\n|(?<=[.!?:])[ \t]?\n|\n(?![ \t]{{0,40}}[a-z])"
    rf"|(?<=[^\d\s][.!?]) (?![a-z]|(?:{_LEANING})\b)|(?<=[。！？]))"
)


class Unit(NamedTuple):
    text: str
    gap: str
    """What stood before it."""
    heading: int
    """The position of the heading that it falls under, or -1."""

    @property
    def is_heading(self) -> bool:
        return self.text.startswith("#") and self.text.lstrip("#").startswith(" ")


def units_of(text: str, most_bytes: int) -> list[Unit]:
    """Sentences, lines and code blocks. One that is over `most_bytes` is cut up."""
    units: list[Unit] = []
    heading, gap = -1, ""
    for piece in _pieces(text):
        if not piece.strip():
            gap += piece
            continue
        for part in [piece] if byte_size(piece) <= most_bytes else _parts(piece, most_bytes):
            units.append(Unit(part.rstrip(), gap, heading))
            gap = part[len(units[-1].text) :]
        heading = len(units) - 1 if units[-1].is_heading else heading
    return units


def words_of(text: str) -> tuple[str, ...]:
    """In order, with signs and numbers, and without only what cannot change a meaning."""
    marker = _MARKER.match(text)
    plain = text[marker.end() if marker else 0 :].casefold().replace("n’t", " not").replace("n't", " not")
    return tuple(word for word in _WORD.findall(plain) if word not in _FILLERS)


def deduplicate(texts: Iterable[str]) -> list[str]:
    """The first of each that differ only in case, spacing, punctuation or fillers. Opposites always differ."""
    firsts: dict[tuple[str, ...], str] = {}
    for text in texts:
        firsts.setdefault(words_of(text), text)
    return list(firsts.values())


def _pieces(text: str) -> Iterator[str]:
    end = 0
    for block in _FENCED.finditer(text):
        yield from _BREAK.split(text[end : block.start()])
        yield block[0]
        end = block.end()
    yield from _BREAK.split(text[end:])


def _parts(piece: str, most_bytes: int) -> Iterator[str]:
    """Small, so that they can fill a budget."""
    length, start = max(min(most_bytes, max(most_bytes // 10, 40)) // (1 if piece.isascii() else 4), 1), 0
    while start < len(piece):
        end = start + length
        if end < len(piece):
            end = piece.rfind("\n", start, end) + 1 or piece.rfind(" ", start, end) + 1 or end
        if (part := piece[start:end]).strip():
            yield part
        start = end
