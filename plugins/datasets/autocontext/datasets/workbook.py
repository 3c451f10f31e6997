"""Excel workbooks, read as the cells appear on screen."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import openpyxl

from autocontext.datasets.table import (
    MAX_COLUMNS,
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

MAX_UNPACKED_BYTES = 500_000_000
_PLAIN_NUMBER = re.compile(r"(0+)(?:\.(0+))?(%?)")


def read_workbook(source: str, content: bytes, sheet: str, wanted: Collection[str], listed: str) -> Table:
    grids = grids_in(source, content, sheet)
    likely = [name for name, grid in grids.items() if recognised(grid[header_position(grid, wanted)][1], wanted) > 1]
    names = likely or list(grids)
    if len(names) > 1:
        raise InputError(f"{source} has data on several sheets: {', '.join(names)}. Name one: '{source}#{names[0]}'.")
    lines = grids[names[0]] if names else []
    if listed and lines and is_one_column(lines):
        return from_list(source, lines, listed)
    return from_grid(source, lines, wanted)


def grids_in(source: str, content: bytes, sheet: str = "") -> dict[str, list[Line]]:
    """That sheet, or else each visible one that holds anything."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{source} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Use a sample of it.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [s for s in book.worksheets if (s.title == sheet if sheet else s.sheet_state == "visible")]
            grids = {s.title: grid for s in sheets if (grid := gather(source, _lines(s)))}
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{source} is not a readable .xlsx workbook ({error}). Save it as .xlsx or CSV.") from error
    if not sheets:
        raise InputError(f"{source} has no sheet called {sheet!r}. It has: {', '.join(book.sheetnames)}.")
    return grids


def _lines(sheet: Any) -> Iterator[Line]:
    # Writers often declare a wrong size, which would cut rows off or pad them without end.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [_shown(cell.value, cell.number_format) for cell in row[: MAX_COLUMNS + 1]]


def _shown(value: object, number_format: str | None) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            if layout := _PLAIN_NUMBER.fullmatch(number_format or ""):
                digits, decimals, percent = len(layout[1]), len(layout[2] or ""), layout[3]
                width = digits + (decimals and decimals + 1)
                with localcontext(rounding=ROUND_HALF_UP):  # As Excel does.
                    return f"{Decimal(str(value)) * (100 if percent else 1):0{width}.{decimals}f}{percent}"
            return str(value) if isinstance(value, int) else f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value).replace("_x000D_", "")
