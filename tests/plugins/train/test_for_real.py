"""Real training of a real model, in the environment that scripts/test-transformers makes."""

import json
import subprocess
import sys

import pytest

from autocontext.calls import complete
from tests.project import route_parcels
from tests.workers import Workers
from tests.world import jsonl, parcels

pytestmark = pytest.mark.isolated
TINY = "--scenario", "depots", "--epochs", "2", "--batch-size", "4", "--learning-rate", "1e-3"


def test_a_queued_distillation_trains_faces_the_gate_and_comes_home(kit, stage):
    route_parcels(kit, stage)
    kit.json("solve", "Route", "--name", "depots", "--data", "parcels.jsonl", "--static")
    kit.setenv(AUTOCONTEXT_QUEUE_URL=f"sqlite:///{kit.folder}/shared.sqlite3")
    rows = kit.write("few.jsonl", jsonl(parcels(24, 1000)))
    job = kit.json(
        "trigger-distillation", *TINY, "--dataset", rows, "--margin", 30, "--max-calls", 60, "--max-tokens", 4
    )
    with Workers(kit) as workers:
        workers.start()
        found = json.loads(kit.run("wait", job["task_id"], "--timeout", 600, "--json").stdout)
    assert found["status"] == "completed", found
    gate, model = found["result"]["gate"], found["result"]["model"]
    assert (model.startswith(str(kit.folder)), gate["model"], kit.json("status", "depots")["run_id"]) == (
        True,
        f"transformers/{model}",
        gate["run_id"],
    )
    assert complete("Parcel p1 holds eggs", system="Route", provider="transformers", model=model, max_tokens=5) in (
        "north",
        "south",
        "east",
        "west",
    )


def test_training_goes_on_from_where_it_was_stopped(kit):
    command = [
        sys.executable,
        "-m",
        "autocontext",
        "train",
        *TINY,
        "--dataset",
        kit.write("few.jsonl", jsonl(parcels(12))),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "Loading weights" in line)
        first.terminate()
        first.communicate()
    [saved] = kit.folder.glob("runs/models/*/checkpoints/checkpoint-*")
    assert (first.returncode, int(saved.name.rpartition("-")[2]) < 6) == (130, True)
    second = subprocess.run(command, capture_output=True, text=True)
    assert (second.returncode, "Going on" in second.stderr, saved.exists()) == (0, True, False), second.stderr
