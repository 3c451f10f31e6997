"""What each release stored opens, whole, in this one. A fixture here is never changed or deleted."""

import tarfile
from pathlib import Path

import pytest

from autocontext.knowledge import load
from tests.world import jsonl, learns_from_lessons, parcels


@pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_store_opens(kit, release):
    with tarfile.open(release) as archive:
        archive.extractall(filter="data")

    def says(*words):
        done = kit.run(*words)
        assert done.exit_code == 0, done.output
        return done.stdout

    assert [run["verdict"] for run in kit.json("list")["runs"]] == ["promoted", "promoted"]
    assert (report := kit.json("resume", "first"))["calls"] == kit.json("status", "first")["calls"] > 100
    assert (report["best_score"], "Send eggs to north" in says("lineage", "first")) == (1, True)
    assert load("depots").messages("Eggs") == load("depots.bundle.json").messages("Eggs")
    [mission] = kit.json("mission", "list")["missions"]
    assert len(kit.json("mission", "artifacts", "--id", mission["id"])["steps"]) == 2
    assert kit.json("simulate", "--replay", "desk")["identical"]
    assert len(kit.json("traces", "list", "--with-feedback")["traces"]) == 1
    assert "No such parcel." in says("runtime-sessions", "timeline", "--run-id", "first")
    assert ("cargo" in says("hints", "show", "depots"), "depots" in says("archive", "--list")) == (True, True)
    assert ("broken" in says("monitor", "list"), kit.json("queue", "list")["tasks"][0]["operation"]) == (True, "run")

    kit.model(learns_from_lessons)
    assert kit.json("check", "depots", "--data", kit.write("new.jsonl", jsonl(parcels(30, 1000))))["score"] == 1
    [*_, active] = kit.json("candidate", "list", "--scenario", "depots", "--state", "active")["candidates"]
    assert kit.json("candidate", "rollback", active["id"])["active"]
