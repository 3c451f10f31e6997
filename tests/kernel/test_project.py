import asyncio
import json
import os
import sqlite3

import attrs
import pytest
from sqlite_utils import Migrations

from autocontext.app import App, block
from autocontext.errors import AutoctxError, InputError
from autocontext.files import read_text, write_atomically
from autocontext.operations import Result


def schema(*steps):
    migrations = Migrations("notes")
    for step in steps:
        migrations(name=step)(lambda db, step=step: db.table(step).create({"text": str}))
    return migrations


def test_the_project_file_is_found_from_below_and_the_environment_outranks_it(kit):
    kit.write(".autoctx.json", json.dumps({"runsDir": "out", "gens": "4"}))
    below = kit.write("a/b/file", "").parent
    assert App(cwd=below).store.path == kit.folder / "out/autocontext.sqlite3"
    assert App(cwd=below).settings.whole_number("GENERATIONS", project_key="gens") == 4
    kit.setenv(AUTOCONTEXT_RUNS_ROOT="elsewhere")
    assert App(cwd=below).runs_folder == below / "elsewhere"


@pytest.mark.parametrize(
    ("content", "problem"), [('{"db_path": "../x"}', "leaves the project"), ("{", "not valid JSON"), ("[]", "object")]
)
def test_a_bad_project_file_is_named(kit, content, problem):
    kit.write(".autoctx.json", content)
    result = kit.run("list")
    assert result.exit_code == 2
    assert problem in result.stderr


def test_looking_leaves_no_files(kit):
    assert kit.json("list") == {"runs": []}
    assert list(kit.folder.iterdir()) == []


def test_a_store_is_migrated_forward_and_never_opened_by_an_older_version(kit):
    kit.app().store.open(schema("one")).table("one").insert({"text": "kept"})
    newer = kit.app().store.open(schema("one", "two"))
    assert (list(newer.table("one").rows), newer.journal_mode) == ([{"text": "kept"}], "wal")
    with pytest.raises(AutoctxError, match="newer autoctx-notes"):
        kit.app().store.open(schema("one"))


def test_a_transaction_is_all_or_nothing(kit):
    store, notes = kit.app().store, schema("one")

    def write_then_fail():
        with store.transaction(notes) as db:
            db.table("one").insert({"text": "lost"})
            db.execute("INSERT INTO absent VALUES (1)")

    with pytest.raises(sqlite3.OperationalError):
        write_then_fail()
    assert store.open(notes).table("one").count == 0


def test_a_corrupt_store_is_a_clear_error(kit):
    kit.write("runs/autocontext.sqlite3", "not a database, though long enough to be mistaken for one")
    result = kit.run("list")
    assert result.exit_code == 3
    assert ("Cannot use the database" in result.stderr, "Restore a backup" in result.stderr) == (True, True)


def test_an_oversized_file_is_refused(kit):
    with pytest.raises(InputError, match="over the limit"):
        read_text(kit.write("big", "x" * 11), limit=10)


def test_blocking_calls_work_inside_a_running_loop():
    async def notebook_cell():
        return block(lambda: asyncio.sleep(0, "done"))

    assert asyncio.run(notebook_cell()) == "done"


def test_a_result_with_no_rendering_of_its_own_is_shown_as_json():
    counted = attrs.make_class("Counted", ["rows"], bases=(Result,))
    assert json.loads(counted(3).render()) == {"rows": 3}


def test_a_rewritten_file_stays_private_and_a_pipe_is_not_replaced(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    write_atomically(private, "rows")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("rows", 0o600)
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="not an ordinary file"):
        write_atomically(pipe, "rows")
