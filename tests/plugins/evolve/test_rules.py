"""What a user will not have a search do."""

import json

import pytest

from autocontext.calls import model
from autocontext.evolve.expense import context_tokens
from autocontext.knowledge import load
from autocontext.models import Reply, Usage
from tests.world import DEPOTS, cargo_in, jsonl, learns_from_examples, learns_from_lessons, parcels, reflect, role_of

POLICY = "Never name a depot abroad."


def rewrites_as(instruction):
    """Only a rewrite helps."""

    def model(request):
        role = role_of(request.messages)
        if role == "architect":
            return json.dumps({"diagnosis": "", "instruction": instruction})
        if role != "competitor":
            return reflect(request.messages, lesson="Think about it.")
        return DEPOTS[cargo_in(request.messages[-1].content)] if "atlas" in request.messages[0].content else "west"

    return model


@pytest.mark.parametrize(
    ("lock", "instruction", "verdict"),
    [
        ("instruction", f"Use the atlas. {POLICY}", "not_shown_better"),
        (POLICY, "Use the atlas.", "not_shown_better"),
        (POLICY, f"Use the atlas.\n{POLICY}", "promoted"),
    ],
)
def test_what_is_locked_stays(kit, solve, lock, instruction, verdict):
    model = kit.model(rewrites_as(instruction))
    assert kit.json(*solve, "--prompt-text", f"Name it. {POLICY}", "--lock", lock)["verdict"] == verdict
    assert all(POLICY in request.messages[0].content for request in model.requests if not request.schema)


def test_a_locked_component_is_given_verbatim(kit, solve):
    kit.write("agent.py", "def answer(context, case):\n    assert context['policy'] == 'Be fair.'\n    return 'west'")
    kit.write("policy.txt", "Be fair.")
    reply = {"diagnosis": "", "component": "policy", "lesson": "Mind the cargo, always.", "replaces": ""}
    kit.model(lambda request: json.dumps({name: reply.get(name, "Other.") for name in request.schema["properties"]}))
    components = ("--component", "policy=policy.txt", "--component", "route=policy.txt")
    report = kit.json(*solve, "--program", "agent.py:answer", *components, "--lock", "policy", "--iterations", 3)
    assert not any("broke" in note or "could not" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--lock", "no such words"), "nor a passage of the prompt"),
        (("--max-context-tokens", 2), "tokens already"),
        (("--max-case-cost", 0.1), "price of scripted/script is unknown"),
        (("--group-column", "customer"), "has no column 'customer'"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused_before_any_call(kit, solve, options, cause):
    model = kit.model(learns_from_lessons)
    result = kit.run(*solve, *options)
    assert (result.exit_code, cause in result.stderr, model.requests) == (2, True, [])


def test_the_context_stays_under_its_ceiling(kit, solve):
    kit.model(learns_from_lessons)
    assert kit.json(*solve, "--max-context-tokens", 32)["verdict"] == "promoted"
    context = load("depots").context
    assert context_tokens(context) <= 32
    assert 0 < len(context.of("lesson")) < 5
    kit.json("run", "depots")
    assert context_tokens(load("depots").context) <= 32


def test_fewer_examples_are_retrieved_to_fit_a_ceiling(kit, solve):
    kit.model(learns_from_examples)
    report = kit.json(*solve, "--max-context-tokens", 75)
    assert (report["verdict"], "its 2 nearest" in report["changes"][0]) == ("promoted", True)


def test_a_gain_that_costs_too_much_is_vetoed(kit, solve):
    kit.model(learns_from_examples, usd_per_token=1e-6)
    report = kit.json(*solve, "--max-case-cost", 12e-6, "--iterations", 1)
    assert report["verdict"] == "not_shown_better"
    assert "vetoed, because a case costs" in kit.run("show").stdout
    assert len(kit.json("lineage")["frontier"]) == 2


def test_a_gain_that_takes_too_long_is_vetoed(kit, solve, monkeypatch):
    clock = type("Clock", (), {"now": 0.0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(model, "time", clock)

    def slow_on_long_prompts(request):
        clock.now += len(request.messages)
        return Reply(learns_from_examples(request), Usage(1, 1))

    kit.model(slow_on_long_prompts)
    kit.json(*solve, "--max-case-seconds", 3, "--iterations", 1, "--concurrency", 1)
    assert "a case takes 10 s, and the limit is 3 s" in kit.run("show").stdout


def test_an_edit_that_breaks_a_must_pass_row_is_never_adopted(kit, solve):
    kit.model(learns_from_lessons)
    kit.write("musts.jsonl", jsonl([{"input": "Fragile apples", "expected": "west"}]))
    report = kit.json(*solve, "--static", "--must-pass", "musts.jsonl", "--iterations", 12)
    assert "because it fails 1 must-pass row (line 1: Fragile apples)" in kit.run("show").stdout
    assert "apples" not in " ".join(report["changes"])
    assert kit.json("apply", "depots", "--data", "musts.jsonl")["score"] == 1


def test_a_must_pass_row_is_learned_from(kit, solve):
    model = kit.model(learns_from_lessons)
    kit.write("musts.jsonl", jsonl([{"input": "Golden eggs", "expected": "north"}]))
    assert kit.json(*solve, "--must-pass", "musts.jsonl")["verdict"] == "promoted"
    assert "Golden eggs" in next(r for r in model.requests if role_of(r.messages) == "coach").messages[1].content


def test_a_finalist_that_fails_a_must_pass_row_is_vetoed_and_uses_no_sealed_row(kit, solve):
    kit.model(learns_from_examples)
    kit.write("musts.jsonl", jsonl([{"input": "A riddle", "expected": "sphinx"}]))
    report = kit.json(*solve, "--must-pass", "musts.jsonl", "--iterations", 1)
    assert (report["verdict"], report["measured_on"], load("depots").proven) == ("vetoed", "search", False)
    assert not any("use 2" in note for note in kit.json("run", "depots", "--dry-run")["notes"])


def forgets_the_west(request):
    reply = learns_from_examples(request)
    return "east" if reply == "west" and len(request.messages) > 2 else reply


def test_a_class_that_falls_is_reported_and_can_veto(kit, solve):
    kit.model(forgets_the_west)
    vetoed = kit.json(*solve, "--iterations", 1, "--max-class-drop", 20)
    assert (vetoed["verdict"], load("depots").proven) == ("vetoed", False)
    assert vetoed["veto"].startswith("the class 'west' fell 100.0 points")
    kit.write("parcels.jsonl", jsonl(parcels(180, start=500)))
    report = kit.json(*solve, "--iterations", 1)
    assert (report["verdict"], report["classes"][0]["name"]) == ("promoted", "west")


def test_classes_can_come_from_a_column(kit, solve):
    kit.model(forgets_the_west)
    kit.write("parcels.jsonl", jsonl(row | {"Cargo kind": cargo_in(row["input"])} for row in parcels(180)))
    report = kit.json(*solve, "--iterations", 1, "--class-column", "cargo_kind", "--max-class-drop", 0)
    assert "'drums' fell" in report["veto"]


def test_an_active_context_that_breaks_a_new_rule_is_replaced_by_one_that_keeps_it(kit, solve):
    solve = (*solve, "--prompt-text", f"Name it. {POLICY}")
    model = kit.model(rewrites_as("Use the atlas."))
    kit.json(*solve)
    report = kit.json(*solve, "--lock", POLICY)
    assert (report["verdict"], "breaks your rules" in report["notes"][0]) == ("not_shown_better", True)
    assert load("depots").proven
    model.script = rewrites_as(f"Use the atlas. {POLICY}")
    assert kit.json("run", "depots")["verdict"] == "promoted"
    assert POLICY in load("depots").messages("x")[0]["content"]


def knows_all_but_gold(forgets=""):
    """Any lesson teaches it the one must-pass row, at the price of the sealed rows that hold `forgets`."""

    def model(request):
        if role_of(request.messages) != "competitor":
            return reflect(request.messages, lesson="Precious things go to the vault.")
        taught, asked = "Precious" in request.messages[0].content, request.messages[-1].content
        if "Gold" in asked:
            return "vault" if taught else "west"
        return "lost" if taught and forgets and forgets in asked else DEPOTS[cargo_in(asked)]

    return model


@pytest.fixture
def mend(kit, solve):
    kit.write("musts.jsonl", jsonl([{"input": "Gold bars", "expected": "vault"}]))
    return (*solve, "--static", "--must-pass", "musts.jsonl", "--sealed", "sealed.jsonl")


def test_fixing_a_must_pass_row_is_enough_if_little_else_is_lost(kit, mend):
    kit.model(knows_all_but_gold())
    kit.write("sealed.jsonl", jsonl(parcels(70, start=1000)))
    report = kit.json(*mend)
    assert (report["verdict"], report["margin"], load("depots").proven) == ("promoted", 0.05, True)
    shown = kit.run("show").stdout
    assert ("loses less than 5 points" in shown, "is better" in shown) == (True, False)
    assert kit.json("apply", "depots", "--data", "musts.jsonl")["score"] == 1


@pytest.mark.parametrize(("rows", "forgets"), [(30, ""), (70, "p1000")])
def test_a_fix_that_may_lose_elsewhere_is_not_promoted_and_the_report_says_what_to_do(kit, mend, rows, forgets):
    kit.model(knows_all_but_gold(forgets))
    kit.write("sealed.jsonl", jsonl(parcels(rows, start=10_000)))
    report = kit.json(*mend)
    assert (report["verdict"] != "promoted", load("depots").proven) == (True, False)
    [advice] = (note for note in report["notes"] if "must-pass" in note)
    kit.json(*advice.partition("autoctx ")[2].split())
    assert kit.json("apply", "depots", "--data", "musts.jsonl")["score"] == 1
