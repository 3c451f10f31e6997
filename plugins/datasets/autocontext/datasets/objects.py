"""JSON, JSON Lines, and rows given in Python."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

from autocontext.datasets.names import CONVERSATIONS
from autocontext.datasets.table import MAX_COLUMNS, Table, gather
from autocontext.errors import InputError
from autocontext.records import Json
from autocontext.text import as_cell, column_key, one_line

LINE_SUFFIXES = (".jsonl", ".ndjson")
_AS_ROWS = 'Write a list of rows, [{...}], as pandas does with orient="records".'
_BETWEEN = re.compile(r"[\s\ufeff]*")
# Decimal keeps 1.10 as it was written.
_DECODER = json.JSONDecoder(parse_float=Decimal, strict=False)


def read_json(source: str, text: str, listed: str = "") -> Table:
    documents = list(_documents(source, text))
    if len(documents) == 1:
        [(_, whole)] = documents
        if isinstance(whole, dict):
            lists = {key: value for key, value in whole.items() if _is_rows(value) and not _is_chat(key, value)}
            if len(lists) > 1:
                raise InputError(f"{source} holds several lists of rows ({', '.join(lists)}). Keep one in the file.")
            whole = next(iter(lists.values()), None) or _transposed(source, whole, listed) or whole
        if isinstance(whole, list):
            documents = list(enumerate(whole, 1))
    if listed and not any(isinstance(found, dict) for _, found in documents):
        documents = [(number, {listed: found} if isinstance(found, str) else found) for number, found in documents]
    return from_objects(source, documents)


def from_objects(source: str, objects: Iterable[tuple[int, object]]) -> Table:
    names: dict[str, str] = {}
    keys: dict[object, str] = {}
    rows = []
    for number, found in objects:
        if not isinstance(found, Mapping):
            raise InputError(
                f'{source}, row {number}: expected an object like {{"input": ..., "expected": ...}}, '
                f"found {one_line(repr(found), 60)}."
            )
        for name in found:
            if name not in keys:
                keys[name] = column_key(str(name))
                names.setdefault(keys[name], str(name).strip())
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{source}, row {number}: more than {MAX_COLUMNS:,} different keys.")
        try:
            cells = {keys[name]: as_cell(value) for name, value in found.items()}
            "".join(cells.values()).encode()
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}, row {number}: a value cannot be read as text ({error}).") from error
        if len(cells) < len(found):
            raise InputError(f"{source}, row {number}: two keys differ only in case or spacing. Rename one.")
        rows.append((number, cells))
    lines = gather(source, ((number, [cells.get(key, "") for key in names]) for number, cells in rows))
    if not lines:
        raise InputError(f"{source} is empty.")
    padded = [(number, [*cells, *[""] * (len(names) - len(cells))]) for number, cells in lines]
    return Table(source, tuple(names.values()), padded)


def _documents(source: str, text: str) -> Iterator[tuple[int, object]]:
    """Each JSON value in turn with its line, so that one reader serves JSON and JSON Lines."""
    line, counted, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            near = one_line(text[max(error.pos - 20, 0) : error.pos + 20], 40)
            raise InputError(
                f"{source}, line {error.lineno}: not valid JSON near {near!r} ({error.msg}). "
                "JSON allows no comments, code fences or trailing commas."
            ) from error
        except (RecursionError, ValueError, ArithmeticError) as error:
            raise InputError(f"{source}, line {line}: nested too deeply, or a number is too long.") from error
        yield line, document


def _transposed(source: str, columns: Json, listed: str) -> list[Json]:
    """The rows of an object that has only lists of values, or values by row number as pandas writes them."""
    cells = [dict(enumerate(values)) if isinstance(values, list) else values for values in columns.values()]
    if source.lower().endswith(LINE_SUFFIXES) or not (cells and all(map(_is_column, cells))):
        return []
    numbered = all(str(row).isdecimal() for column in cells for row in column)
    if not (numbered and CONVERSATIONS.isdisjoint(map(column_key, columns))):
        raise InputError(f"{source}: cannot tell whether this is one row or holds columns. {_AS_ROWS}")
    if any(column.keys() != cells[0].keys() for column in cells):
        raise InputError(
            f"{source}: its columns ({one_line(', '.join(columns), 80)}) are not all of one length. {_AS_ROWS}"
        )
    names = [listed] if listed and len(cells) == 1 else list(columns)
    return [{name: column[row] for name, column in zip(names, cells, strict=True)} for row in cells[0]]


def _is_column(cells: object) -> bool:
    return isinstance(cells, dict) and not any(isinstance(cell, dict) for cell in cells.values())


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_chat(key: str, objects: list[Json]) -> bool:
    return column_key(key) in CONVERSATIONS and "role" in objects[0]
