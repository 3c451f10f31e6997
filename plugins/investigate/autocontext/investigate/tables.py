"""The sources that are tables, in a database that can only be read."""

import json
import re
import sqlite3
import time
from collections.abc import Container, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from autocontext.datasets import read_table
from autocontext.errors import InputError
from autocontext.investigate.sources import Source
from autocontext.investigate.times import time_in

SECONDS_A_QUERY = 20
LARGEST_TABLE, MOST_TABLES = 100_000_000, 50
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")
_WITH_A_COMMA = re.compile(r"[-+]?\d+,(?!\d{3}$)\d+")
_IN_THOUSANDS = re.compile(r"[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_NOTHING = ("", "n/a", "na", "null", "nan", "-")


class Table(NamedTuple):
    name: str
    source: Source
    columns: dict[str, str]
    """Each is `number`, `time` or `text`."""
    rows: int


class Tables:
    def __init__(self, sources: Sequence[Source], scratch: Path, notes: list[str]) -> None:
        self.by_name: dict[str, Table] = {}
        self._path = scratch / "tables.sqlite3"
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            for source in (source for source in sources if source.path.suffix.lower() in _SUFFIXES):
                try:
                    if source.path.stat().st_size > LARGEST_TABLE or len(self.by_name) == MOST_TABLES:
                        raise InputError(f"The limit is {MOST_TABLES} tables of {LARGEST_TABLE / 1e6:g} MB.")
                    self._load(db, source)
                except InputError as error:
                    notes.append(f"{source.name} is not used as a table. {error}")

    def query(
        self, sql: str, values: Sequence[object] = (), most: int = 10_000
    ) -> tuple[list[str], list[Any], set[str]]:
        """The columns, the rows, and the sources that were read."""
        read, deadline = set(), time.monotonic() + SECONDS_A_QUERY

        def authorise(action: int, table: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and (known := self.by_name.get((table or "").lower())):
                read.add(known.source.name)
            return sqlite3.SQLITE_OK if action in _HARMLESS else sqlite3.SQLITE_DENY

        with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2_000_000)
            db.set_authorizer(authorise)
            db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            try:
                cursor = db.execute(sql, values)
                return [column[0] for column in cursor.description or ()], cursor.fetchmany(most), read
            except (sqlite3.Error, ValueError) as error:
                raise InputError(
                    f"The query failed: {error}. It may only read, for {SECONDS_A_QUERY} seconds."
                ) from error

    def _load(self, db: sqlite3.Connection, source: Source) -> None:
        found, name = read_table(source.path), _free(Path(source.name).stem, self.by_name)
        columns, cells = {"_line": "number"}, [[line for line, _ in found.rows]]
        for place, heading in enumerate(found.columns):
            kind, values = _typed([row[place] for _, row in found.rows])
            columns[_free(heading, columns)] = kind
            cells.append(values)
        db.execute(f'CREATE TABLE "{name}" ({", ".join(map(json.dumps, columns))})')
        db.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(columns))})', zip(*cells, strict=True))
        self.by_name[name] = Table(name, source, columns, len(found.rows))


def _free(text: str, taken: Container[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:60]
    name = name if name[:1].isalpha() and not name.startswith("sqlite") else f"t_{name}"
    while name in taken:
        name += "_"
    return name


def _typed(cells: Sequence[str]) -> tuple[str, list[Any]]:
    """As text, 9 would come after 10, and times in two zones out of order."""
    distinct = {cell for cell in cells if cell.lower() not in _NOTHING}
    for kind, read in (("number", _number), ("time", _time)):
        values: dict[str, Any] = {}
        for cell in distinct:
            if (value := read(cell)) is None:
                break
            values[cell] = value
        if distinct and len(values) == len(distinct):
            return kind, list(map(values.get, cells))
    return "text", [cell.encode(errors="replace").decode() or None for cell in cells]


def _number(cell: str) -> float | None:
    text = {"true": "1", "false": "0"}.get(cell.lower(), cell.strip("$€£% "))
    text = text.replace(",", "." if _WITH_A_COMMA.fullmatch(text) else "" if _IN_THOUSANDS.fullmatch(text) else ",")
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _time(cell: str) -> str | None:
    moment = time_in(cell) if len(cell) < 40 and cell[0].isalnum() and cell[-1] in "0123456789ZC" else None
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else None
