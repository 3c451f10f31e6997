"""Writes this version's store as a fixture, once for each release: pytest tests/stores/make.py"""

import sqlite3
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.project import fill


def test_make(kit, stage):
    fill(kit, stage)
    kit.json("solve", "Sort", "--data", "parcels.jsonl", "--name", "rehearsal", "--provider", "deterministic")
    kit.json("traces", "feedback", kit.json("traces", "list")["traces"][0]["trace_id"], "--correction", "Better.")
    kit.json("hints", "add", "depots", "Look at the cargo.")
    kit.json("monitor", "add", "broken", "--on", "error")
    kit.json("queue", "-s", "othello")
    kit.json("export", "depots", "--output", "depots.bundle.json")
    kit.close()
    stores = [kit.folder / "runs" / name for name in ("autocontext.sqlite3", "autocontext.sqlite3.queue")]
    for store in stores:
        move(store, str(kit.folder))
    with tarfile.open(Path(__file__).with_name(f"{version('autoctx-suite')}.tar.xz"), "w:xz") as archive:
        for path in (*stores, kit.folder / "knowledge", kit.folder / "depots.bundle.json"):
            archive.add(path, path.relative_to(kit.folder))


def move(store, folder):
    with closing(sqlite3.connect(store, isolation_level=None)) as db:
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.type = 'TEXT'"
        for table, column in db.execute(columns).fetchall():
            db.execute(
                f'UPDATE {table} SET "{column}" = replace("{column}", ?1, ?2) WHERE instr("{column}", ?1)',
                [folder, "/project"],
            )
        db.executescript("PRAGMA journal_mode = DELETE; VACUUM")
