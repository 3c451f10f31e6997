"""Rows of text under named columns, and how to find them in a grid as people lay one out."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import attrs

from autocontext.datasets.names import INPUTS, KNOWN
from autocontext.errors import InputError
from autocontext.text import column_key, one_line

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
MAX_CELL = 1_000_000
LOOK_AHEAD = 200
"""Rows that are examined to find the separator and the header."""
MOST_TITLE_ROWS = 20
MOST_TITLES = 2
"""Above a list, where nothing else tells a title from an input."""

Line = tuple[int, Sequence[str]]
"""A row's number in its file, and its cells."""


@attrs.frozen
class Table:
    source: str
    columns: tuple[str, ...]
    rows: Sequence[Line]
    """Each has exactly one cell for each column."""
    headed: bool = True
    doubtful_header: int = 0
    """The line that named its only column, if that could as well be an input."""


def gather(source: str, lines: Iterable[Line]) -> list[Line]:
    """The lines that hold anything, trimmed, within the limits."""
    kept: list[Line] = []
    for number, raw in lines:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if not cells:
            continue
        if len(kept) > MAX_ROWS:
            raise InputError(f"{source} has more than {MAX_ROWS:,} rows. Use a sample of it.")
        if len(cells) > MAX_COLUMNS or max(map(len, cells)) > MAX_CELL:
            raise InputError(
                f"{source}, line {number}: the limits are {MAX_COLUMNS:,} columns and {MAX_CELL:,} characters a cell."
            )
        kept.append((number, cells))
    return kept


def recognised(cells: Iterable[str], wanted: Collection[str]) -> int:
    """How many cells look like column names."""
    keys = {column_key(cell) for cell in cells if len(cell) < 100}
    return len(keys & KNOWN) + 2 * len(keys & set(wanted))


def header_position(lines: Sequence[Line], wanted: Collection[str]) -> int:
    """The first row as full as the data below it, unless one near the top plainly names columns."""
    filled = [sum(map(bool, cells)) for _, cells in lines[:LOOK_AHEAD]]
    counts = Counter(filled)
    usual = max(counts, key=lambda width: (counts[width], width))
    # One short, since an exported index column has no name.
    least = max(usual - 1, min(usual, 2))
    full = [position for position, width in enumerate(filled[:MOST_TITLE_ROWS]) if width >= least] or [0]
    if [cells[0] for _, cells in lines[:3]] in (["", "0"], ["", "0", "1"]):
        return 0  # As pandas writes even a single column.
    held = Counter(place for cells in {tuple(cells) for _, cells in lines[:LOOK_AHEAD]} for place in enumerate(cells))
    named = {position: recognised(_unlike_values(lines[position][1], held), wanted) for position in full}
    best = max(full, key=named.__getitem__)
    # One familiar word may be a value, unless it is near the top and appears nowhere else.
    words = Counter(column_key(cell) for _, cells in lines[:LOOK_AHEAD] for cell in cells if len(cell) < 100)
    lone = best < 3 and any(len(key) > 3 and words[key] == 1 for key in KNOWN & set(map(column_key, lines[best][1])))
    return best if named[best] >= min(usual, 2) or lone else full[0]


def _unlike_values(cells: Sequence[str], held: Counter[tuple[int, str]]) -> Sequence[str]:
    """In a row that also has other words, one that its column holds again is a value, as are "no" and "A"."""
    if recognised(cells, ()) == len(cells):
        return cells
    return [cell for at, cell in enumerate(cells) if held[at, cell] == 1 and cell.lower() not in ("no", "a")]


def is_one_column(lines: Sequence[Line]) -> bool:
    return all(sum(map(bool, cells)) == 1 for _, cells in lines)


def from_list(source: str, lines: Sequence[Line], name: str) -> Table:
    """One column, which may have no header. A usual word can be an input too, so it heads only a paragraph."""
    items = [(number, cells[-1:]) for number, cells in lines]
    for position, (number, cells) in enumerate(items[: MOST_TITLES + 1]):
        key, apart = column_key(cells[0][:100]), not position or number > items[position - 1][0] + 1
        if key == column_key(name) or (key in INPUTS and apart):
            return Table(source, (name,), items[position + 1 :])
    return Table(source, (name,), items, headed=False)


def _is_total(cells: Sequence[str]) -> bool:
    first, *rest = filter(None, [*cells, "0"])
    return column_key(first) in ("total", "grand_total") and not any(map(str.isalpha, "".join(rest)))


def from_grid(source: str, lines: Sequence[Line], wanted: Collection[str]) -> Table:
    if not lines:
        raise InputError(f"{source} is empty.")
    start = header_position(lines, wanted)
    header_line, header = lines[start]
    named = [position for position, name in enumerate(header) if name]
    for key, times in Counter(column_key(header[position]) for position in named).items():
        if times > 1:
            raise InputError(f"{source}, line {header_line}: two columns are called {key!r}. Rename one.")
    rows = []
    for number, cells in lines[start + 1 :]:
        if len(cells) > len(header):
            raise InputError(
                f"{source}, line {number}: {len(cells)} values, but the header on line {header_line} has "
                f"{len(header)} ({one_line(', '.join(header), 80)}). Name every column, and put quotes around "
                "text that contains the separator."
            )
        if cells != header:
            rows.append((number, [cells[position] if position < len(cells) else "" for position in named]))
    # Where `total` is a value like any other, the last row is data too.
    if rows and _is_total(last := rows[-1][1]) and not any(cells[0] == last[0] != "" for _, cells in rows[:-1]):
        rows.pop()
    doubtful = is_one_column(lines) and column_key(header[-1]) not in INPUTS
    return Table(source, tuple(header[position] for position in named), rows, doubtful_header=header_line * doubtful)
