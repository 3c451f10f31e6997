"""Divides a text into the pieces that are kept or dropped whole, and knows when two say the same."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from autocontext.text import byte_size

NEGATIONS = frozenset(("no", "not", "never", "none", "nor", "neither", "without", "avoid", "cannot", "nothing"))
_FILLERS = frozenset(("an", "the", "please", "really"))
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+(?:[.,:/]\w+)*|[^\s\w.,;:*`\"'“”‘’()\[\]。!]|!=")
_MARKER = re.compile(r"\s*(?:[-*+•]|\d{1,6}[.)])\s+")
_UNDERLINED = re.compile(r"\w[^\n]{0,200}\n(={3,}|-{3,})[ \t]*$", re.MULTILINE)
_TABLE_HEAD = re.compile(r"\|[^\n]*\n\|[ :]*-[-|: ]*$", re.MULTILINE)
_BOLD = re.compile(r"\*\*[^*\n]{0,200}[^*\n.!:]\*\*\s*")
_UNBROKEN = re.compile(
    rf"^[ \t]*(`{{3,}}|~{{3,}}).*?(?:^[ \t]*\1[ \t]*$|\Z)|^{_UNDERLINED.pattern}|^{_TABLE_HEAD.pattern}",
    re.MULTILINE | re.DOTALL,
)
_LEANING = "Unless|Except|Otherwise|But|However|If so|If not|Instead|Then|This|That|It"
"""A sentence that begins so would mislead without the one before, or that one without it."""
_NOT_ABBREVIATED = r"(?<!\b\w\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs|cf)\.)(?<!\b(?:Mrs|etc|Inc|Ltd|Fig)\.)"
_BREAK = re.compile(
    r"([ \t]?\n\s*\n|(?<=[.!?:])[ \t]?\n|(?<!,)\n(?![ \t]{0,40}[a-z])|\n(?=[ \t]*[-*+#] )|(?<=[。！？])"
    rf"|(?<=[^\d\s][.!?]){_NOT_ABBREVIATED} (?![a-z\d]|(?:{_LEANING})\b))"
)
_HEADING = re.compile(r"(#{1,6}) ")
_BLOCKS = {"|": "table", "`": "code", "~": "code"}
LONGEST_UNIT = 1200
CUT = "…"
_LEAD_IN = 7
"""The rank of a line that introduces a list: below any heading's, and above any item's."""


class Unit(NamedTuple):
    text: str
    gap: str
    """What stood before it."""
    parent: int
    """The position of the heading, lead-in or list item that it falls under, or -1. It is never kept without that."""


def units_of(text: str, longest: int = LONGEST_UNIT) -> list[Unit]:
    """Sentences, lines and code blocks. One that is over `longest` bytes is cut up, and its parts are marked."""
    units: list[Unit] = []
    above: list[tuple[float, int]] = []
    gap = "\n"
    for piece in _pieces(text):
        if not piece.strip():
            gap += piece
            continue
        rank = _rank(piece) if "\n" in gap else None
        while rank is not None and above and above[-1][0] >= (rank or _LEAD_IN):
            above.pop()
        if rank and above and _TABLE_HEAD.match(units[above[-1][1]].text) and _block(piece) != "table":
            above.pop()
        parent = _holder(units, above[-1][1], piece if rank else "") if above else -1
        for part in [piece.rstrip()] if byte_size(piece) <= longest else _parts(piece, longest):
            units.append(Unit(part, gap, parent))
            gap = " "
        gap = piece[len(piece.rstrip()) :]
        if rank or is_lead_in(units[-1]):
            above.append((rank or max(_LEAD_IN, above[-1][0] + 0.5 if above else 0), len(units) - 1))
    return units


def _holder(units: Sequence[Unit], parent: int, line: str) -> int:
    """A lead-in may speak only of its first block, so one of another kind is never put straight after it."""
    first = parent + 1
    if first < len(units) and is_lead_in(units[parent]) and _block(line) not in ("", _block(units[first].text)):
        return min(first + bool(_TABLE_HEAD.match(units[first].text)), len(units) - 1)
    return parent


def _block(line: str) -> str:
    sign = line.lstrip()[:1]
    return ("steps" if sign.isdigit() else "list") if _MARKER.match(line) else _BLOCKS.get(sign, "")


def is_label(unit: Unit) -> bool:
    """It says nothing without what falls under it. A line in bold or above a rule may, though it heads others."""
    return bool(_HEADING.match(unit.text) or _TABLE_HEAD.match(unit.text)) or is_lead_in(unit)


def is_lead_in(unit: Unit) -> bool:
    return unit.text.endswith((":", ":**"))


def _rank(line: str) -> float:
    """Lower ranks hold higher ones. Plain text has none."""
    if rank := _heading_rank(line):
        return rank
    indent = len(line) - len(line.lstrip())
    return _LEAD_IN + 1 + indent if indent or _MARKER.match(line) or line.startswith(("```", "~~~", "|")) else 0


def _heading_rank(text: str) -> float:
    if heading := _HEADING.match(text):
        return len(heading[1])
    if "\n" not in text:
        return _LEAD_IN - 0.5 if _BOLD.fullmatch(text) else 0
    if underlined := _UNDERLINED.match(text):
        return 1 if "=" in underlined[1] else 2
    return _LEAD_IN + 0.75 if _TABLE_HEAD.match(text) else 0


def words_of(text: str) -> tuple[str, ...]:
    """In order, with signs and numbers, and without only what cannot change a meaning."""
    marker = _MARKER.match(text)
    plain = text[marker.end() if marker else 0 :].replace("n’t", " not").replace("n't", " not")
    plain = plain.replace("No,", "No_")  # "No, retry" is the opposite of "No retry".
    words = [word for word in _WORD.findall(plain) if word.lower() not in _FILLERS]
    return (words[0].casefold(), *words[1:]) if words else ()


def deduplicate(texts: Iterable[str]) -> list[str]:
    """The first of each that differ only in a first capital, spacing, punctuation or fillers. Opposites differ."""
    firsts: dict[tuple[str, ...], str] = {}
    for text in texts:
        firsts.setdefault(words_of(text), text)
    return list(firsts.values())


def _pieces(text: str) -> Iterator[str]:
    end = 0
    for block in _UNBROKEN.finditer(text):
        yield from _BREAK.split(text[end : block.start()])
        yield block[0]
        end = block.end()
    yield from _BREAK.split(text[end:])


def _parts(piece: str, longest: int) -> Iterator[str]:
    """Small, so that they can fill a budget. A fence is left out, since only half of it might be kept."""
    piece = re.sub(r"(?m)^[ \t]*(`{3,}|~{3,}).*", "", piece).strip() or piece
    length, start = max(min(longest - 4, 60) // (1 if piece.isascii() else 4), 1), 0
    while start < len(piece):
        end = start + length
        if end < len(piece):
            end = piece.rfind("\n", start, end) + 1 or piece.rfind(" ", start, end) + 1 or end
        if part := piece[start:end].strip():
            yield part + CUT
        start = end
