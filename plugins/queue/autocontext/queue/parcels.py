"""Files and rows of a project, as one archive."""

import io
import json
import sqlite3
import tarfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from autocontext.app import App
from autocontext.errors import InputError
from autocontext.queue.records import Places, absolute, moved
from autocontext.redaction import without_secrets
from autocontext.settings import PROJECT_FILE
from autocontext.travel import Luggage

OUTWARD, CHECKPOINT, HOMEWARD, AMENDMENTS = "outward", "checkpoint", "homeward", "amendments"
BEGUN = "begun"
"""An empty one, which marks a job that cannot be attempted again."""
MOST_BYTES = 500_000_000
_NEVER_PACKED = (".git", "__pycache__", "node_modules", ".venv")


def pack(app: App, luggage: Luggage, under: Path | None = None) -> bytes:
    """Paths in it are the submitter's, even if this project is a copy `under` a folder."""
    archive, places = io.BytesIO(), Places.of(app)
    files = {absolute(file): file for given in luggage.files for file in _files(given)}
    with (
        TemporaryDirectory() as scratch,
        tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1, dereference=True) as tar,
    ):
        project = files[places.root / PROJECT_FILE] = Path(scratch, "project")
        project.write_text(json.dumps(app.settings.project))
        if luggage.rows and app.store.path.exists():
            files[places.database] = _extract(app.store.path, luggage, Path(scratch, "rows"), under)
        if (size := sum(file.stat().st_size for file in files.values())) > MOST_BYTES:
            raise InputError(f"A job may carry {MOST_BYTES / 1e6:g} MB, and this one has {size / 1e6:,.0f}.")
        for place, file in files.items():
            if not under and without_secrets(text := file.read_bytes().decode("latin-1")) != text:
                raise InputError(f"{place} holds one of your keys, and keys never travel. Take it out of that file.")
            tar.add(file, str(place.relative_to(under or place.anchor)))
    return archive.getvalue()


def unpack(parcel: bytes, places: Places, under: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(parcel)) as tar:
        tar.extractall(under, filter="data")
    moved(under, places.cwd).mkdir(parents=True, exist_ok=True)


def _files(given: Path) -> Iterator[Path]:
    if given.is_file():
        yield given
    for inner in sorted(given.iterdir()) if given.is_dir() else ():
        if not (inner.name in _NEVER_PACKED or inner.name.startswith(".env") or inner.is_symlink()):
            yield from _files(inner)


def _extract(store: Path, luggage: Luggage, copy: Path, under: Path | None) -> Path:
    """Every table, so that none is migrated again, with only the rows that were asked for."""
    with closing(sqlite3.connect(copy, timeout=30)) as db, db:
        db.execute("ATTACH ? AS whole", [str(store)])
        db.execute("BEGIN")
        for name, sql in db.execute(
            "SELECT name, sql FROM whole.sqlite_master WHERE sql != '' ORDER BY rowid"
        ).fetchall():
            known = db.execute("SELECT 1 FROM main.sqlite_master WHERE name = ?", [name]).fetchone()
            if not (known or name.startswith("sqlite_")):
                db.execute(sql)
        for table, (where, *values) in {"_sqlite_migrations": ["1"], **luggage.rows}.items():
            if columns := [row[1] for row in db.execute(f"PRAGMA main.table_info({table})")]:
                db.execute(f"INSERT INTO main.{table} SELECT * FROM whole.{table} WHERE {where}", values)
            for column in columns if under else ():
                db.execute(
                    f'UPDATE main.{table} SET "{column}" = replace("{column}", ?1, \'\') WHERE instr("{column}", ?1)',
                    [str(under)],
                )
    return copy
