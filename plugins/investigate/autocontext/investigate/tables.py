"""The sources that are tables, in a database that can only be read."""

import re
import sqlite3
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from autocontext import datasets
from autocontext.errors import InputError
from autocontext.investigate.sources import Source, hidden
from autocontext.investigate.times import is_clock, time_in
from autocontext.traces import told_by

SECONDS_A_QUERY = 20
LARGEST_TABLE, MOST_TABLES = 100_000_000, 50
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_NUMBERS = {
    point: re.compile(
        rf"[-+]?(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:[{apart}]\d{{3}})+)(?:[{point}]\d+)?(?:[eE][-+]?\d\d?)?"
    )
    for point, apart in ((".", ", '\xa0\u202f"), (",", ". '\xa0\u202f"))
}
"""By their decimal mark."""
_SOUNDS_LIKE_TIME = re.compile(r"(?:^|_)(?:ts|time|timestamp|at|date|epoch|created)(?:_|$)")
_SOUNDS_LIKE_DURATION = re.compile(r"(?i)duration|elapsed|length|pace|wait|spent|taken|hours")
_NOTHING = ("", "n/a", "na", "null", "nan", "none", "-", "#n/a")
_MOST_WORDS = 5
"""Different ones, such as "timeout", that a column of numbers or times may also hold."""


class Table(NamedTuple):
    name: str
    source: Source
    columns: dict[str, str]
    """Each is `number`, `time` or `text`."""
    rows: int
    has_secrets: bool


class Tables:
    def __init__(self, sources: Sequence[Source], scratch: Path, notes: list[str]) -> None:
        self.by_name: dict[str, Table] = {}
        self._path = scratch / "tables.sqlite3"
        with closing(sqlite3.connect(self._path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            for source in (source for source in sources if source.path.suffix.lower() in _SUFFIXES):
                with _noted(notes, source.name):
                    self._require_room(source)
                    for sheet, read in _readers(source.path).items():
                        with _noted(notes, f"{source.name}#{sheet}".rstrip("#")):
                            self._require_room(source)
                            self._load(db, source, sheet, read())
        loaded = {table.source for table in self.by_name.values()}
        unread = [source for source in sources if source not in loaded and _has_secret_column(source)]
        notes += (f"{source.name} is left out, since a column of it holds secrets." for source in unread)
        self.sealed = [*(table.source for table in self.by_name.values() if table.has_secrets), *unread]
        """Their lines would show what is masked in a table."""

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

    def _require_room(self, source: Source) -> None:
        if source.path.stat().st_size > LARGEST_TABLE or len(self.by_name) == MOST_TABLES:
            raise InputError(f"The limit is {MOST_TABLES} tables of {LARGEST_TABLE / 1e6:g} MB.")

    def _load(self, db: sqlite3.Connection, source: Source, sheet: str, found: datasets.Table) -> None:
        name = _free(f"{Path(source.name).stem} {sheet}", self.by_name)
        columns, cells = {"_line": "number"}, list[list[Any]]([[line for line, _ in found.rows]])
        # A file with semicolons is most often from where the comma is the decimal mark.
        points = (
            ",."
            if source.path.suffix.lower() == ".csv"
            and any(text.count(";") >= len(found.columns) - 1 > 0 for _, text in source.lines(1, 20))
            else ".,"
        )
        secret = [told_by(heading) == "secret" for heading in found.columns]
        texts = [["[secret]" if masked else row[place] for _, row in found.rows] for place, masked in enumerate(secret)]
        for place, heading in enumerate(found.columns):
            column = _free(heading, columns)
            following = "".join(found.columns[place + 1 : place + 2])
            beside = texts[place + 1] if following and not _SOUNDS_LIKE_DURATION.search(following) else []
            columns[column], values, words = _typed(column, _with_clocks(texts[place], beside), points)
            cells.append(values)
            if words:
                columns[_free(f"{column}_text", columns)] = "text"
                cells.append(_texts([cell if cell in words else "" for cell in texts[place]]))
        quoted = ", ".join(f'"{column}"' for column in columns)
        db.execute(f'CREATE TABLE "{name}" ({quoted})')
        db.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(columns))})', zip(*cells, strict=True))
        self.by_name[name] = Table(name, source, columns, len(found.rows), any(secret))


def _readers(path: Path) -> dict[str, Callable[[], datasets.Table]]:
    """By sheet, which goes unnamed where it is the only one."""
    sheets = datasets.sheets_of(path) if path.suffix == ".xlsx" else {"": partial(datasets.read_table, path)}
    return {name if len(sheets) > 1 else "": read for name, read in sheets.items()}


@contextmanager
def _noted(notes: list[str], name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        notes.append(f"{name} is not used as a table. {error}")


def _has_secret_column(source: Source) -> bool:
    """Of a table that could not be loaded. Its header may be under a title."""
    if not source.path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        return False
    header = max((re.split(r"[,;\t|]", text) for _, text in source.lines(1, 5)), key=len, default=[])
    return any(told_by(cell.strip(' "')) == "secret" for cell in header)


def _free(text: str, taken: Container[str]) -> str:
    name = re.sub(r"[\W_]+", "_", text.lower()).strip("_")[:60]
    name = name if name[:1].isalpha() and not name.startswith("sqlite") else f"t_{name}"
    while name in taken:
        name += "_"
    return name


def _with_clocks(cells: Sequence[str], beside: Sequence[str]) -> Sequence[str]:
    """Dates, with the times of day that the next column has."""
    if cells and any(beside) and all(map(is_clock, filter(None, beside))) and ":" not in cells[0] and _time(cells[0]):
        return [day and f"{day} {clock}".strip() for day, clock in zip(cells, beside, strict=True)]
    return cells


def _typed(column: str, cells: Sequence[str], points: str) -> tuple[str, list[Any], set[str]]:
    """Its kind, its values, and the words among them. As text, 9 would come after 10, and two zones out of order."""
    distinct = {cell for cell in cells if cell.lower() not in _NOTHING}
    readers: list[tuple[str, Callable[[str], object]]] = [("number", partial(_number, point)) for point in points]
    readers.insert(0 if _SOUNDS_LIKE_TIME.search(column) else len(readers), ("time", _time))
    for kind, read in readers:
        values, words = dict[str, Any](), set[str]()
        for cell in distinct:
            if (value := read(cell)) is not None:
                values[cell] = value
            elif cell.lstrip("$€£+-")[:1].isdigit() or len(words) == _MOST_WORDS:
                break
            else:
                words.add(cell)
        else:
            if len(values) > len(words):
                return kind, list(map(values.get, cells)), words
    return "text", _texts(cells), set()


def _texts(cells: Sequence[str]) -> list[str | None]:
    texts = {cell: hidden(cell).encode(errors="replace").decode() or None for cell in set(cells)}
    return list(map(texts.get, cells))


def _number(point: str, cell: str) -> float | None:
    if not _NUMBERS[point].fullmatch(text := {"true": "1", "false": "0"}.get(cell.lower(), cell.strip("$€£% \xa0"))):
        return None
    text = re.sub(rf"[^\d{point}eE+-]", "", text).replace(",", ".")
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 19 else float(text)


def _time(cell: str) -> str | None:
    moment = time_in(cell) if len(cell) < 40 and cell[0].isalnum() and cell[-1] in "0123456789ZCTMm" else None
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else None
