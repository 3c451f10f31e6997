"""Same quality, cheaper."""

import pytest

from autocontext.evolve import shrink
from autocontext.knowledge import load
from autocontext.promotion import Registry
from tests.world import DEPOTS, cargo_in, jsonl, learns_from_examples, learns_from_lessons, parcels, role_of

WAFFLE = "Our firm was founded long ago and is proud of its history."


@pytest.fixture
def solve(kit, solve):
    kit.write("parcels.jsonl", jsonl(parcels(500)))
    return solve


def test_lessons_that_earn_nothing_go_and_each_is_credited(kit, solve):
    kit.model(learns_from_lessons)
    kit.json(*solve, "--static", "--prompt-text", f"Name the depot.\n\n{WAFFLE}")
    kit.model(lambda r: "north" if "apples" in r.messages[-1].content else learns_from_lessons(r))
    report = kit.json("shrink", "depots", "--lock", "Name the depot.")
    assert (report["verdict"], report["baseline_score"], report["best_score"]) == ("promoted", 1, 1)
    assert report["expense_after"]["tokens_in"] < report["expense_before"]["tokens_in"]
    worth = {cargo_in(credit["part"]): credit["worth"] for credit in report["credit"]}
    assert (worth["apples"], worth[""], worth["bricks"] > 0.3) == (0, 0, True)
    prompt = load("depots").messages("x")[0]["content"]
    assert [text in prompt for text in ("apples", WAFFLE, "bricks", "Name the depot.")] == [False, False, True, True]
    assert load("depots").proven


def test_examples_are_halved_while_that_loses_nothing(kit, solve):
    kit.model(learns_from_examples)
    kit.json(*solve)
    report = kit.json("shrink", "depots")
    assert (report["verdict"], len(load("depots").messages("eggs"))) == ("promoted", 4)
    assert "loses less than 5 points" in kit.run("show").stdout


def two_models(small_knows):
    def model(request):
        if request.model != "small" or role_of(request.messages) != "competitor":
            return DEPOTS.get(cargo_in(request.messages[-1].content), "{}")
        return learns_from_examples(request) if cargo_in(request.messages[-1].content) in small_knows else "lost"

    return model


def test_a_cheaper_model_is_taught_and_then_proven(kit, solve):
    model = kit.model(two_models(DEPOTS))
    kit.json(*solve)
    report = kit.json("shrink", "depots", "--model", "small")
    assert (report["verdict"], report["changes"][0]) == ("promoted", "Use scripted/small in place of scripted/script.")
    assert load("depots").model == "small"
    assert {request.model for request in model.requests if request.schema} <= {"script"}


def test_a_model_that_is_not_as_good_replaces_nothing(kit, solve):
    kit.model(two_models(["apples", "bricks", "cloth", "eggs", "flour"]))
    kit.json(*solve)
    assert kit.json("shrink", "depots", "--model", "small", "--iterations", 1)["verdict"] != "promoted"
    assert load("depots").model == "script"
    assert kit.json("run", "depots", "--dry-run")["models"]["competitor"] == "scripted/script"


def test_the_same_context_can_be_proven_on_another_model_unless_that_is_no_cheaper(kit, solve):
    model = kit.model(two_models(()), usd_per_token=1e-7)
    kit.json(*solve)
    assert "is no cheaper" in kit.run("shrink", "depots", "--model", "twin").stderr
    assert load("depots").model == "script"
    model.usd_per_token = None
    assert kit.json("shrink", "depots", "--model", "twin")["verdict"] == "promoted"
    assert (load("depots").model, load("depots").proven) == ("twin", True)
    active = kit.json("candidate", "list")["candidates"][-1]["id"]
    assert kit.run("promotion", "decide", active).exit_code == 0
    kit.json("promotion", "apply", active, "--to", "active", "--env", "live")
    kit.json("candidate", "rollback", active)
    assert (load("depots", "live").model, load("depots").model) == ("twin", "script")
    assert load("depots").context == load("depots", "live").context


def test_a_margin_that_the_rows_cannot_prove_is_refused(kit, solve):
    kit.write("parcels.jsonl", jsonl(parcels(100)))
    model = kit.model(learns_from_examples)
    kit.json(*solve)
    model.requests.clear()
    result = kit.run("shrink", "depots")
    assert (result.exit_code, "Raise --margin" in result.stderr, model.requests) == (2, True, [])


def test_it_can_be_planned_from_python(kit, solve):
    kit.json(*solve, "--provider", "deterministic", "--iterations", 1)
    assert shrink("depots", margin=10, dry_run=True).margin == 0.1


def test_a_run_that_wins_nothing_leaves_the_model_to_be_matched(kit, solve):
    kit.model(lambda r: "west" if r.model == "small" and not r.schema else learns_from_lessons(r))
    kit.json(*solve)
    kit.json("run", "depots", "--model", "small", "--iterations", 1)
    assert kit.json("run", "depots", "--dry-run")["models"]["competitor"] == "scripted/script"
    assert kit.json("shrink", "depots", "--model", "small", "--iterations", 1)["verdict"] != "promoted"
    assert (load("depots").model, load("depots").evidence.score) == ("script", 1)


def test_less_effort_is_proven_against_the_effort_that_was_measured(kit, solve):
    kit.model(lambda r: "west" if r.effort == "low" and not r.schema else learns_from_lessons(r))
    kit.json(*solve, "--effort", "high")
    report = kit.json("shrink", "depots", "--effort", "low", "--iterations", 1)
    assert (report["verdict"] != "promoted", report["baseline_score"]) == (True, 1)
    assert report["changes"][0] == "Use scripted/script at low effort in place of scripted/script at high effort."
    assert "no fewer" in kit.run("shrink", "depots", "--max-tokens", 1).stderr


def test_a_model_that_is_withdrawn_takes_nothing_else_with_it(kit, solve):
    kit.model(two_models(()))
    kit.json(*solve)
    kit.json("shrink", "depots", "--model", "twin")
    kit.json("promotion", "apply", kit.json("candidate", "list")["candidates"][-1]["id"], "--to", "disabled")
    assert kit.json("run", "depots", "--dry-run")["models"]["competitor"] == "scripted/script"
    assert load("depots").fingerprint not in Registry(kit.app().store).barred()
    [restored] = kit.json("candidate", "list", "--state", "active")["candidates"]
    kit.json("promotion", "apply", restored["id"], "--to", "active", "--env", "live")
    assert kit.json("shrink", "depots", "--model", "twin")["verdict"] == "vetoed"
    assert kit.json("shrink", "depots", "--model", "other")["verdict"] == "promoted"


def test_one_context_adapted_to_two_models_keeps_the_evidence_of_each(kit, solve):
    kit.model(lambda r: two_models(DEPOTS)(r) if r.model == "script" else learns_from_examples(r))
    kit.json(*solve)
    options = "--iterations", 1, "--seed", 1, "--margin", 20
    kit.json("shrink", "depots", "--model", "small", "--run-id", "first", *options)
    kit.json("candidate", "rollback", kit.json("candidate", "list")["candidates"][-1]["id"])
    kit.json("shrink", "depots", "--model", "tiny", *options)
    kit.json("export", "first", "--output", "first.json")
    assert (load("first.json").context, load("first.json").model) == (load("depots").context, "small")
