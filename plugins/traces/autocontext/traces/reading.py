"""Reads the JSON values of a file one at a time, each with the line that it starts on."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import IO

import msgspec

LONGEST_VALUE = 64_000_000
MOST_SKIPPED_MB = 500
"""Of a line that is too long, in search of the next."""
_TOO_LONG = f"it is over the limit of {LONGEST_VALUE / 1e6:g} MB"
_OPENS = re.compile(r"(?:\{|\[\s*\{?)\s*")
Found = tuple[int, object]
"""The value is a `ValueError` where there is none to be had."""


def values_in(path: Path) -> Iterator[Found]:
    """JSON lines, or indented values one after another. A list stands for its items."""
    line = 0
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as raw:
            encoding = json.detect_encoding(raw.peek(4)[:4])
            for line, value in _values(_lines(io.TextIOWrapper(raw, encoding, errors="surrogateescape"))):
                yield from ((line, item) for item in (value if isinstance(value, list) else [value]))
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        yield line + 1, ValueError(f"it cannot be read from here on ({getattr(error, 'strerror', None) or error})")


def _lines(file: IO[str]) -> Iterator[tuple[int, str | None]]:
    for number in count(1):
        if not (line := file.readline(LONGEST_VALUE + 1)):
            return
        if too_long := len(line) > LONGEST_VALUE:
            rest = chain([line], (file.readline(1_000_000) for _ in range(MOST_SKIPPED_MB)))
            if all(piece and not piece.endswith("\n") for piece in rest):
                raise OSError(f"line {number} is over {MOST_SKIPPED_MB} MB long")
        if too_long or not line.isspace():
            yield number, None if too_long else line.removeprefix("\ufeff")


def _values(lines: Iterator[tuple[int, str | None]]) -> Iterator[Found]:
    # A line that was torn after its first sign is not the start of an indented value: the next is not indented.
    opening = list(islice(lines, 2))
    first, second, *_ = [*(text or "" for _, text in opening), "", ""]
    if not (_OPENS.fullmatch(first) and not (first.startswith("{") and second.startswith("{"))):
        yield from ((number, _decoded(text)) for number, text in chain(opening, lines))
        return
    held: list[str] = []
    start = size = 0
    for number, text in chain(opening, lines):
        start, size = start if held else number, size + len(text or "")
        if text is None or size > LONGEST_VALUE:
            yield start, ValueError(f"{_TOO_LONG} for one JSON value; save it with a trace on each line")
            return
        held.append(text)
        if text.rstrip() in ("}", "]", "}]") and text.rstrip()[-1] == {"{": "}", "[": "]"}.get(held[0][0]):
            yield start, _decoded("".join(held))
            held, size = [], 0
    if held:
        yield start, _decoded("".join(held))


def _decoded(text: str | None) -> object:
    try:
        return ValueError(_TOO_LONG) if text is None else msgspec.json.decode(text)
    except UnicodeError:
        return ValueError("it is not UTF-8")
    except RecursionError:
        return ValueError("it is nested too deeply")
    except msgspec.DecodeError as error:
        return ValueError(f"it is not JSON ({str(error).removeprefix('JSON is malformed: ')})")
