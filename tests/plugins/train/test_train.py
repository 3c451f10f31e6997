"""Everything around the training itself, with a trainer from a plugin."""

import json
import sys
from types import ModuleType

import pytest

from autocontext import Offer, hookimpl
from autocontext.errors import AutoctxError
from autocontext.evolve import Runs
from autocontext.train import Trained
from tests.gateways import PROMPT
from tests.world import cargo_in, jsonl, learns_from_lessons, parcels

TRAIN = "train", "--scenario", "depots", "--backend", "rote"


@pytest.fixture
def school(kit, monkeypatch):
    """Its student knows the cargoes that it was taught, unless it is dull."""
    plugin = ModuleType("rote")

    async def train(training):
        plugin.trainings.append(training)
        if plugin.crashes and not (training.scratch / "half").exists():
            (training.scratch / "half").touch()
            raise AutoctxError("The power failed.")
        return Trained("scripted", str(training.folder))

    def answer(request):
        if request.model == "script":
            return learns_from_lessons(request)
        assert request.system == "Route"
        taught = {cargo_in(said[-2]["content"]): said[-1]["content"] for said in plugin.trainings[-1].conversations}
        return "west" if plugin.dull else taught[cargo_in(request.messages[-1].content)]

    offered = hookimpl(lambda: [Offer("rote", "By heart.", "rote:train")])
    vars(plugin).update(train=train, trainers=offered, trainings=[], dull=False, crashes=False)
    monkeypatch.setitem(sys.modules, "rote", plugin)
    kit.add(plugin)
    kit.model(answer)
    kit.write("rows.jsonl", jsonl(parcels(400)))
    kit.json("solve", "Route", "--name", "depots", "--data", "rows.jsonl", "--prompt-text", PROMPT, "--static")
    return plugin


def test_a_student_as_good_takes_over_and_never_saw_a_sealed_row(kit, school, gateways):
    found = kit.json(*TRAIN, "--dataset", "rows.jsonl")
    runs = Runs(kit.app().store)
    sealed = {case.inputs["input"] for case in runs.job(runs.find(found["gate"]["run_id"])).split.sealed}
    taught = {said[-2]["content"] for said in school.trainings[0].conversations}
    assert (found["gate"]["verdict"], len(sealed | taught), found["sealed_left_out"]) == ("promoted", 400, len(sealed))
    assert not sealed & taught

    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="")
    answered = kit.json("apply", "depots", "--input", "Some eggs")
    assert (answered["outputs"], answered["model"]) == (["north"], f"scripted/{found['model']}")
    kit.json("promotion", "apply", found["candidate"], "--to", "active", "--env", "live")
    assert gateways.open().chat().headers["x-autoctx-context"] == "unmatched"
    kit.json("candidate", "rollback", found["candidate"])
    assert kit.json("apply", "depots", "--input", "Some eggs")["model"] == "scripted/script"


def test_a_worse_student_changes_nothing(kit, school):
    school.dull = True
    assert kit.json(*TRAIN)["gate"]["verdict"] == "worse"
    assert kit.json("apply", "depots", "--input", "Some eggs")["model"] == "scripted/script"


def test_the_teacher_answers_rows_that_have_no_answer_and_they_are_never_sealed_later(kit, school):
    fresh = parcels(60, 1000)
    kit.json(
        *TRAIN, "--no-gate", "--dataset", kit.write("bare.csv", "input\n" + "\n".join(row["input"] for row in fresh))
    )
    assert [said[-1]["content"] for said in school.trainings[0].conversations] == [row["expected"] for row in fresh]
    before = kit.json("run", "depots", "--dry-run")
    kit.write("rows.jsonl", jsonl(parcels(400) + fresh))
    assert kit.json("run", "depots", "--dry-run")["search_rows"] >= before["search_rows"] + 60


def test_the_same_command_goes_on_and_does_not_train_twice(kit, school):
    school.crashes = True
    assert "power failed" in kit.run(*TRAIN).stderr
    assert "Going on" in kit.run(*TRAIN, "--no-gate").stderr
    assert (kit.json(*TRAIN)["gate"]["verdict"], len(school.trainings)) == ("promoted", 2)


def test_records_of_generations_teach_a_games_strategies(kit, school):
    record = {"run_id": "r", "generation_index": 1, "scenario": "game", "strategy": '{"a": 1}', "context": {}}
    kit.write("old.jsonl", jsonl(record | {"gate_decision": gate} for gate in ["advance"] * 9 + ["rollback"]))
    assert kit.json("train", "--scenario", "game", "--dataset", "old.jsonl", "--backend", "rote")["rows"] == 9
    assert "hold no inputs" in kit.run(*TRAIN, "--dataset", "old.jsonl").stderr


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        (parcels(3, 1000), "8 are the fewest"),
        ([row | {"never_quote": True} for row in parcels(30, 1000)], "--include-private"),
        ([{"other": "x", "more": "y"}], "input"),
    ],
)
def test_a_dataset_is_checked_first(kit, school, rows, complaint):
    refused = kit.run(*TRAIN, "--dataset", kit.write("bad.json", json.dumps(rows)))
    assert (refused.exit_code, complaint in refused.stderr, school.trainings) == (2, True, [])


def test_a_distillation_is_queued(kit, school):
    queued = kit.json("trigger-distillation", "--scenario", "depots", "--epochs", 1)
    assert (queued["operation"], queued["status"]) == ("train", "pending")


def test_a_model_is_found_where_its_project_has_moved(kit, school):
    kit.json(*TRAIN, "--no-gate")
    kit.close()
    (kit.folder / "runs").rename(kit.folder / "moved")
    kit.setenv(AUTOCONTEXT_RUNS_ROOT="moved")
    assert (str(kit.folder / "moved") in kit.json(*TRAIN)["gate"]["model"], len(school.trainings)) == (True, 1)
