import json
import shutil

import pytest

from autocontext.errors import RejectedError
from autocontext.knowledge import load
from autocontext.models import Reply
from tests.world import jsonl, learns_from_examples, learns_from_lessons, learns_nothing, parcels

NEW = parcels(60, start=1000)


@pytest.fixture
def provider(kit, solve):
    provider = kit.model(learns_from_examples)
    kit.json(*solve)
    kit.write("new.jsonl", jsonl(NEW))
    provider.requests.clear()
    return provider


def test_apply_answers_in_file_order_and_scores_if_labelled(kit, provider):
    labelled = kit.json("apply", "depots", "--data", "new.jsonl")
    assert (labelled["score"], labelled["outputs"]) == (1, [row["expected"] for row in NEW])
    kit.write("bare.csv", "Text\n" + "\n".join(row["input"] for row in NEW))
    bare = kit.json("apply", "depots", "--data", "bare.csv")
    assert (bare["score"], bare["outputs"], bare["calls"]) == (None, labelled["outputs"], 0)
    assert kit.json("apply", "depots", "--data", "bare.csv", "--fresh")["calls"] == 60


def test_apply_says_when_the_search_saw_the_rows(kit, provider):
    assert "may flatter" in kit.run("apply", "depots", "--data", "parcels.jsonl").stderr


def test_apply_refuses_what_its_ceiling_cannot_cover(kit, provider):
    result = kit.run("apply", "depots", "--data", "new.jsonl", "--max-calls", 10)
    assert (result.exit_code, provider.requests) == (2, [])


def test_a_failed_row_is_no_score_and_a_failing_exit(kit, provider):
    def script(request):
        if "p1001" in request.messages[-1].content:
            raise RejectedError("Too long.")
        return learns_from_examples(request)

    provider.script = script
    result = kit.run("apply", "depots", "--data", "new.jsonl", "--json")
    answers = json.loads(result.stdout)
    assert (result.exit_code, answers["score"], answers["outputs"][1]) == (3, 1, None)
    assert answers["errors"] == ["Line 2: Too long."]


def test_check_measures_afresh_from_a_bundle_alone(kit, provider):
    kit.run("export", "depots", "--output", "depots.json")
    shutil.rmtree(kit.folder / "runs")
    assert kit.json("check", "depots.json", "--data", "new.jsonl")["regression"] is False
    provider.script = learns_nothing
    result = kit.run("check", "depots.json", "--data", "new.jsonl")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "Regression.")


def test_check_catches_a_harmful_hand_edit(kit, provider):
    edited = kit.run("export", "depots").stdout.replace('"text": "Name the depot."', '"text": "always answer north"')
    assert not load(kit.write("depots.json", edited)).proven
    assert kit.run("check", "depots.json", "--data", "new.jsonl").exit_code == 1


def test_a_bundle_file_cannot_run_code(kit, provider):
    kit.write("trap.py", "open('sprung', 'w')")
    kit.write("depots.json", kit.run("export", "depots").stdout.replace('"exact"', '"trap.py:score"'))
    assert "add --scorer trap.py:score" in kit.run("check", "depots.json", "--data", "new.jsonl").stderr
    assert not (kit.folder / "sprung").exists()


def test_export_replaces_a_bundle_and_nothing_else_unasked(kit, provider):
    assert [kit.run("export", "depots", "--output", "depots.json").exit_code for _ in range(2)] == [0, 0]
    assert kit.run("export", "depots", "--output", "new.jsonl").exit_code == 2
    assert (kit.folder / "new.jsonl").read_text() == jsonl(NEW)
    assert kit.run("export", "depots", "--output", "new.jsonl", "--force").exit_code == 0


def test_later_commands_ask_as_the_measured_run_did(kit, solve):
    model = kit.model(lambda request: f"<think>Hm.</think>\n{learns_from_lessons(request)}")
    assert kit.json(*solve, "--effort", "high", "--max-tokens", 9000)["verdict"] == "promoted"
    kit.write("parcels.jsonl", jsonl(parcels(30, 1000)))
    for command in (("check", "depots", "--data", "parcels.jsonl"), ("run", "depots", "--iterations", 1)):
        model.requests.clear()
        kit.json(*command)
        assert {(request.effort, request.max_tokens) for request in model.requests} == {("high", 9000)}
    kit.json("export", "depots", "--format", "prompt", "--output", "prompt.json")
    assert (kit.folder / "prompt.json").read_text().startswith("Name the depot.")


def test_a_check_judges_on_the_scale_of_the_run(kit, solve):
    verdict = json.dumps({"reasoning": "Fine.", "score": 1})
    model = kit.model(lambda request: verdict if "judge" in request.messages[0].content else "north")
    kit.json(*solve, "--rubric", "Be right.", "--scorer", "judge")
    kit.json("feedback", "add", "depots", "--output", "Somewhere", "--score", 0.1, "--notes", "Too vague.")
    kit.setenv(AUTOCONTEXT_JUDGE_MODEL="strict")
    kit.json("run", "depots")
    kit.json("export", "depots", "--output", "depots.bundle.json")
    kit.setenv(AUTOCONTEXT_JUDGE_MODEL="")
    kit.json(
        "check", "depots.bundle.json", "--data", kit.write("new.jsonl", jsonl(parcels(5, 1000))), "--model", "cheap"
    )
    assert model.requests[-1].model == "strict"
    assert "Too vague." in model.requests[-1].messages[1].content


def test_a_win_in_a_sandbox_is_no_proof_outside_it(kit, solve):
    kit.model(learns_nothing)
    kit.json(*solve, "--iterations", 1)
    kit.model(learns_from_lessons)
    sandbox = kit.json("sandbox", "create", "depots")["sandbox_id"]
    report = kit.json("run", "depots", "--sandbox", sandbox, "--model", "better")
    assert (report["verdict"], kit.json("show", report["run_id"])["proven"]) == ("promoted", False)
    [*_, winner] = kit.json("candidate", "list", "--scenario", "depots")["candidates"]
    refused = kit.run("promotion", "apply", winner["id"], "--to", "active", "--env", "live")
    assert "is experimental" in refused.stderr
    assert list(kit.folder.glob(".autocontext/state/**/live.json")) == []


def test_a_file_with_no_answers_is_answered_and_not_scored(kit, solve):
    kit.model(learns_nothing)
    kit.json(*solve, "--iterations", 1)
    for table in ("input,expected\nEggs,\n", "text,received\nEggs,2026-04-17\n"):
        answers = kit.json("apply", "depots", "--data", kit.write("new.csv", table))
        assert (answers["outputs"], answers["score"]) == (["west"], None)


def test_reasoning_that_was_cut_off_is_no_answer(kit, solve):
    kit.model(lambda request: Reply("<think>It could be north", stop="truncated"))
    assert "used up its tokens" in kit.run(*solve, "--scorer", "contains").stderr


def test_apply_answers_every_line_of_a_plain_list(kit, provider):
    kit.write("list.txt", "Some bricks\nWell, cloth\n\nSome bricks\n")
    answers = kit.json("apply", "depots", "--data", "list.txt")
    assert (answers["lines"], answers["outputs"]) == ([1, 2, 4], ["south", "east", "south"])
    assert "no header" in answers["notes"][0]


def test_after_a_rollback_no_report_says_active_and_live_still_exports_what_was_approved(kit, provider):
    [winner] = kit.json("candidate", "list", "--state", "active")["candidates"]
    proven = kit.run("export", "depots").stdout
    kit.json("promotion", "apply", winner["id"], "--to", "active", "--env", "live")
    assert "is now active" in kit.run("show").stdout
    kit.json("candidate", "rollback", winner["id"])
    assert all("was active until" in kit.run(*words).stdout for words in (["show"], ["analyze", "depots"]))
    assert kit.run("export", "depots", "--env", "live").stdout == proven != kit.run("export", "depots").stdout
    assert "Nothing of depots is active in staging" in kit.run("export", "depots", "--env", "staging").stderr
