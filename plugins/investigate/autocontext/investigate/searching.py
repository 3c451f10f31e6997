"""Finds lines, in time that follows a file's size and memory that does not."""

from collections import deque
from collections.abc import Iterator, Sequence

import regex

from autocontext.errors import InputError
from autocontext.investigate.sources import Source, decoded, hidden
from autocontext.text import clip, count

SHOWN_AT_EACH_END, SOURCES_SHOWN = 6, 12
LONGEST_PATTERN, SECONDS_A_BLOCK = 300, 2
LONGEST_SHOWN = 400
MOST_COUNTED = 1_000_000
_SPECIAL = regex.compile(r"[\\^$.|?*+()\[\]{}]")


def search(sources: Sequence[Source], pattern: str) -> str:
    if not 0 < len(pattern) <= LONGEST_PATTERN or regex.search(r"\d{4,}\}|\}\)+\{", pattern):
        raise InputError(f"A pattern has 1 to {LONGEST_PATTERN} characters, and no large or nested counts.")
    reports, others = list[str](), 0
    for source in sources:
        if (report := _in_one(source, pattern)) and len(reports) < SOURCES_SHOWN:
            reports.append(report)
        elif report:
            others += 1
    more = [f"It is also in {count(others, 'other source')}."] if others else []
    return "\n".join([*reports, *more]) or f"No line matches, in {count(len(sources), 'source')}."


def holds(sources: Sequence[Source], text: str) -> bool:
    return any(next(_matches(source, regex.escape(text)), None) for source in sources)


def _in_one(source: Source, pattern: str) -> str:
    first: list[tuple[int, bytes]] = []
    last: deque[tuple[int, bytes]] = deque(maxlen=SHOWN_AT_EACH_END)
    total = 0
    for total, match in zip(range(1, MOST_COUNTED + 1), _matches(source, pattern), strict=False):  # noqa: B007
        (first if len(first) < SHOWN_AT_EACH_END else last).append(match)
    shown = [f"{source.name}:{number}: {_around(decoded(line), pattern)}" for number, line in (*first, *last)]
    if total > len(shown):
        shown.insert(SHOWN_AT_EACH_END, "…")
    heading = f"{source.name} has {'at least ' * (total == MOST_COUNTED)}{count(total, 'matching line')}."
    return "\n".join([heading, *shown]) if total else ""


def _matches(source: Source, pattern: str) -> Iterator[tuple[int, bytes]]:
    """Ignoring case slows a search several times, so the text is lower-cased instead, and the pattern with it."""
    lowered = regex.sub(r"\\.|[A-Z]", lambda found: found[0].lower() if len(found[0]) == 1 else found[0], pattern)
    try:
        if not pattern.isascii():
            yield from _matches_by_letter(source, regex.compile(pattern, regex.IGNORECASE))
            return
        compiled, plain = regex.compile(lowered.encode(), regex.MULTILINE), not _SPECIAL.search(pattern)
        for number, content in source.blocks():
            text, start = content.lower(), 0
            while start < len(text):
                if plain:
                    position = text.find(lowered.encode(), start)
                else:
                    position = found.start() if (found := compiled.search(text, start, timeout=SECONDS_A_BLOCK)) else -1
                if not 0 <= position < len(text):
                    break
                opening, end = text.rfind(b"\n", 0, position) + 1, text.find(b"\n", position)
                number += text.count(b"\n", start, opening)
                yield number, content[opening:end]
                number, start = number + 1, end + 1
    except (regex.error, TimeoutError, UnicodeError) as error:
        raise InputError(f"That pattern cannot be used: {error}.") from error


def _matches_by_letter(source: Source, compiled: regex.Pattern[str]) -> Iterator[tuple[int, bytes]]:
    """Bytes have a case only in ASCII."""
    for first, content in source.blocks():
        for number, line in enumerate(content.split(b"\n")[:-1], first):
            if compiled.search(decoded(line), timeout=SECONDS_A_BLOCK):
                yield number, line


def _around(line: str, pattern: str) -> str:
    if len(line) <= LONGEST_SHOWN:
        return hidden(line)
    line = hidden(line)
    found = regex.search(pattern, line, regex.IGNORECASE, timeout=SECONDS_A_BLOCK)
    start = max(found.start() - LONGEST_SHOWN // 2, 0) if found else 0
    return "…" * bool(start) + clip(line[start:], LONGEST_SHOWN)
