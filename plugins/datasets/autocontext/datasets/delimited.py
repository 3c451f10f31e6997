"""CSV and TSV, whatever the separator."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from autocontext.datasets.table import LOOK_AHEAD, MAX_CELL, Line, Table, from_grid, gather, header_position, recognised
from autocontext.errors import InputError

SEPARATORS = ",\t;|"


def read_delimited(source: str, text: str, wanted: Collection[str]) -> Table:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line} has a NUL character. Is it CSV, TSV, JSON, JSONL or xlsx?")
    # One more, so that the refusal comes from `gather`, with the limit in it.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL + 1))
    separator = max(SEPARATORS, key=lambda candidate: _fit(source, text, candidate, wanted))
    try:
        lines = gather(source, _lines(source, text, separator))
    except InputError:
        if separator != "\t":
            raise
        # Many programs write TSV with no quoting at all, so that a quote is just a character.
        lines = gather(source, enumerate((line.split("\t") for line in text.split("\n")), 1))
    return from_grid(source, lines, wanted)


def _fit(source: str, text: str, separator: str, wanted: Collection[str]) -> tuple[int, bool, float]:
    """How well a separator explains the top of the file: by the names it finds, then by even rows."""
    top: list[Line] = []
    with suppress(InputError):
        top += islice(_lines(source, text[:MAX_CELL], separator, strict=False), LOOK_AHEAD)
    if not (lines := gather(source, top)):
        return 0, False, 0
    start = header_position(lines, wanted)
    header = lines[start][1]
    even = sum(len(cells) == len(header) for _, cells in lines[start:]) / len(lines)
    return recognised(header, wanted), len(header) > 1, even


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
