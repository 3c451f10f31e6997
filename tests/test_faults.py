"""A full disk, a folder that cannot be written, and `kill -9` at any moment: a clear error, and nothing lost."""

import os
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from autocontext.simulate.specs import EXAMPLE
from tests.project import route_parcels
from tests.repositories import BROKEN, FIXED, commit, git
from tests.stage import call
from tests.test_fuzzing import READERS
from tests.traffic import trace
from tests.world import jsonl, parcels

pytestmark = pytest.mark.slow
AUTOCTX = sys.executable, "-m", "autocontext"
SOLVE = "solve", "Route", "--data", "parcels.jsonl", "--run-id", "job", "--static"
JOBS = {
    "solve": SOLVE,
    "ingest": ("traces", "ingest", "traces.jsonl"),
    "sweep": ("simulate", "--spec", EXAMPLE, "--sweep", "max_escalations=1:50", "--runs", 300),
    "queue": ("queue", *SOLVE),
}
TRACES = 8000
ALONE = [name for name in READERS if "playbook" not in name and "autoresearch" not in name]
"""The readers that need no run or repository."""


@pytest.fixture
def project(kit, stage):
    route_parcels(kit, stage)
    kit.write("traces.jsonl", jsonl(trace(f"Question {number}") for number in range(TRACES)))


def going_on(kit, job):
    return ("resume", "job") if job == "solve" and kit.run("status", "job").exit_code == 0 else JOBS[job]


def assert_finishes(kit, job):
    found = kit.json(*going_on(kit, job))
    assert found.get("verdict", "promoted") == "promoted"
    assert job != "ingest" or (found["added"] + found["known"], kit.json("traces", "stats")["traces"]) == (
        TRACES,
        TRACES,
    )
    with closing(sqlite3.connect("runs/autocontext.sqlite3")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def killed(command, seconds):
    with subprocess.Popen([*AUTOCTX, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        time.sleep(seconds)
        process.kill()
        # A mission quotes its failing check, but within a line.
        assert not any(line.startswith(b"Traceback") for line in process.stderr)


def assert_clear(done):
    assert (done.returncode in (2, 3), "Traceback" in done.stderr, "Error: " in done.stderr) == (True, False, True), (
        done.stderr
    )


@pytest.mark.parametrize("job", JOBS)
def test_a_disk_that_fills_up(kit, project, job):
    for room in (0, 20_000, 150_000):

        def limit(room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        done = subprocess.run(
            [*AUTOCTX, *map(str, going_on(kit, job))], capture_output=True, text=True, preexec_fn=limit
        )
        if not room or done.returncode:
            assert_clear(done)
    assert_finishes(kit, job)


@pytest.mark.parametrize("job", JOBS)
def test_a_folder_that_cannot_be_written(kit, project, job):
    """Root may write anywhere, so the folder is mounted read-only."""
    mounted = "bwrap", "--dev-bind", "/", "/", "--ro-bind", kit.folder, kit.folder, "--chdir", kit.folder
    assert_clear(subprocess.run([*mounted, *AUTOCTX, *map(str, JOBS[job])], capture_output=True, text=True))


@pytest.mark.parametrize("job", ["solve", "ingest", "sweep"])
def test_a_job_that_is_killed_again_and_again(kit, server, project, job):
    random = Random(job)
    for _ in range(5):
        killed(going_on(kit, job), random.uniform(0.4, 1.3))
    assert_finishes(kit, job)
    assert job != "solve" or len(server.requests) <= kit.json("status", "job")["calls"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "huge") for name in ALONE] + [(name, "deep") for name in ALONE if not name.endswith((".csv", ".md"))],
)
def test_too_much_is_refused_in_little_memory(kit, name, kind):
    kit.write("good.jsonl", jsonl(parcels(12)))
    if kind == "huge":
        os.truncate(kit.write(name, '{"a": "'), 20 * 2**30)
    else:
        kit.write(name, "[" * 300_000)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)

    done = subprocess.run(
        [*AUTOCTX, *map(str, READERS[name][1])], capture_output=True, text=True, preexec_fn=limit, timeout=60
    )
    assert (done.returncode in (1, 2), "Traceback" in done.stderr, "MemoryError" in done.stderr) == (
        True,
        False,
        False,
    ), done.stderr


def test_a_mission_that_is_killed_again_and_again(kit, stage):
    commit(kit, BROKEN)
    stage.configure(kit)
    stage.improvise(lambda said: call("write_file", path="calc.py", content=FIXED) if len(said) == 2 else "Done.")
    checked = "--test-command", "sleep 0.3 && python3 check.py", "--sandbox", "none"
    mission, random = kit.json("mission", "create", "--goal", "Mend it.", *checked)["id"], Random(1)
    for _ in range(6):
        killed(("mission", "run", "--id", mission), random.uniform(0.6, 1.8))
    assert kit.json("mission", "run", "--id", mission)["status"] == "completed"
    assert (git("show", f"autoctx/{mission}:calc.py"), Path("calc.py").read_text()) == (FIXED, BROKEN["calc.py"])
