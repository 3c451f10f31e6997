"""CSV and TSV, whatever the separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from autocontext.datasets.table import (
    LOOK_AHEAD,
    MAX_CELL,
    MOST_TITLE_ROWS,
    Line,
    Table,
    from_grid,
    from_list,
    gather,
    header_position,
    is_one_column,
    recognised,
)
from autocontext.errors import InputError

SEPARATORS = ",\t;|"
EVEN_ROWS = 0.8
"""The share of lines that must have the same number of cells, for a file with no known header to be a table."""
PARTED_ROWS = 0.3
"""Or the share that must have a separator where prose would not."""
_PUNCTUATION = re.compile(r"[,;|] |(?<=\d),(?=\d{3}\b)")


def read_delimited(source: str, text: str, wanted: Collection[str], listed: str = "") -> Table:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line} has a NUL character. Is it CSV, TSV, JSON, JSONL or xlsx?")
    # One more, so that the refusal comes from `gather`, with the limit in it.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL + 1))
    if listed and not any(_is_table(source, text, separator, wanted) for separator in SEPARATORS):
        return from_list(source, _items(source, text), listed)
    separator = max(SEPARATORS, key=lambda candidate: _fit(source, text, candidate, wanted))
    lines = _tab_separated(source, text) if separator == "\t" else gather(source, _lines(source, text, separator))
    return from_grid(source, lines, wanted)


def _is_table(source: str, text: str, separator: str, wanted: Collection[str]) -> bool:
    def filled(text: str) -> list[list[str]]:
        return [list(filter(None, cells)) for _, cells in gather(source, _top(source, text, separator))]

    rows, bare = filled(text), filled(_PUNCTUATION.sub(" ", text[:MAX_CELL]))
    even = any(width > 1 and times >= EVEN_ROWS * len(rows) for width, times in Counter(map(len, rows)).items())
    parted = sum(len(cells) > 1 for cells in bare) >= max(2, PARTED_ROWS * len(bare))
    heads = [*rows[:1], *bare[:MOST_TITLE_ROWS]]
    named = any(len(cells) > 1 and all(recognised([cell], wanted) for cell in cells) for cells in heads)
    return even or parted or named


def _items(source: str, text: str) -> list[Line]:
    """One a line, unless they are quoted, or beside empty cells, as a spreadsheet saves a single column."""
    plain = gather(source, enumerate(([line] for line in text.split("\n")), 1))
    separator = next((one for one in SEPARATORS if all(one in cells[0] for _, cells in plain)), ",")
    with suppress(InputError):
        if is_one_column(lines := gather(source, _lines(source, text, separator))):
            return lines
    return plain


def _tab_separated(source: str, text: str) -> list[Line]:
    """Many programs write TSV with no quoting, so that a quote is just a character."""
    plain = gather(source, enumerate((line.split("\t") for line in text.split("\n")), 1))
    try:
        quoted = gather(source, _lines(source, text, "\t"))
    except InputError:
        return plain
    # Two stray quotes can pass for one long cell, but the rows between them give themselves away.
    swallowed = any("\t" in cell and "\n" in cell for _, cells in quoted for cell in cells)
    even = len({len(cells) for _, cells in plain if len(cells) > 1}) == 1
    whole = sum(len(cells) > 1 for _, cells in plain) >= 0.9 * len(plain)
    return plain if swallowed and even and whole else quoted


def _fit(source: str, text: str, separator: str, wanted: Collection[str]) -> tuple[int, bool, float]:
    """How well a separator explains the top of the file: by the names it finds, then by even rows."""
    if not (lines := gather(source, _top(source, text, separator))):
        return 0, False, 0
    start = header_position(lines, wanted)
    header = lines[start][1]
    even = sum(len(cells) == len(header) for _, cells in lines[start:]) / len(lines)
    return recognised(header, wanted), len(header) > 1, even


def _top(source: str, text: str, separator: str) -> list[Line]:
    top: list[Line] = []
    with suppress(InputError):
        top += islice(_lines(source, text[:MAX_CELL], separator, strict=False), LOOK_AHEAD)
    return top


def _lines(source: str, text: str, separator: str, *, strict: bool = True) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{source}, line {number}: {error}. Is a quote left open? Inside quotes, write a quote twice ("").'
        ) from error
