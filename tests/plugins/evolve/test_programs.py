import json
import sys

import pytest

from autocontext.errors import InputError, ProviderError
from autocontext.knowledge import load
from tests.world import cargo_in, jsonl, parcels, reflect, role_of

AGENT = """
import time
from tests.world import DEPOTS, cargo_in

def plain(context, case):
    cargo = cargo_in(case["input"])
    print(case["input"], file=open("ran", "a"), flush=True)
    return DEPOTS[cargo] if f"Send {cargo} to" in context["prompt"] else "west"

async def pipeline(context, case):
    depot = plain({"prompt": context["route"]}, case)
    return {"output": depot, "trace": {"read": "fine", "route": "guessed"}}

def paid(context, case):
    return {"output": plain(context, case), "usage": {"tokens_in": 5, "cost_usd": 0.01}}

def marks_itself(context, case):
    return {"output": "done", "score": plain(context, case) == DEPOTS[cargo_in(case["input"])], "feedback": "Hm."}

def fragile(context, case):
    if "7 holds" in case["input"]:
        raise KeyError("boom")
    return plain(context, case)

def wasteful(context, case):
    return {"output": "", "score": 7, "usage": {"cost_usd": 0.5}} if "7 holds" in case["input"] else paid(context, case)

def brittle(context, case):
    if "Guidelines" in context["prompt"] and "drums" in case["input"]:
        raise KeyError("edited")
    return plain(context, case)

def hangs(context, case):
    time.sleep(30)

def forgetful(context, case):
    pass
"""


@pytest.fixture
def coach(kit):
    def script(request):
        placed = {"component": "route"} if "component" in request.schema["properties"] else {}
        return json.dumps(json.loads(reflect(request.messages)) | placed)

    kit.write("agent.py", AGENT)
    return kit.model(script, usd_per_token=1e-7)


def cases_run(kit):
    return len((kit.folder / "ran").read_text().splitlines())


def test_a_function_is_improved_applied_and_checked(kit, solve, coach):
    report = kit.json(*solve, "--program", "agent.py:plain")
    assert (report["verdict"], report["best_score"]) == ("promoted", 1)
    assert report["calls"] == cases_run(kit) + len(coach.requests)
    assert "Send bricks to south." in load("depots").components("bricks")["prompt"]
    with pytest.raises(InputError, match="components"):
        load("depots").messages("bricks")
    assert kit.run("apply", "depots", "--input", "bricks").stdout == "south\n"
    kit.run("export", "depots", "--output", "b.json")
    check = ("check", "b.json", "--data", "parcels.jsonl")
    assert "add --program agent.py:plain" in kit.run(*check).stderr
    assert kit.json(*check, "--program", "agent.py:plain")["score"] == 1


def test_lessons_go_to_the_component_that_the_trace_blames(kit, solve, coach):
    kit.write("read.txt", "Read it.")
    kit.write("route.txt", "Route {parcel}.")
    components = ("--component", "read=read.txt", "--component", "route=route.txt")
    assert kit.json(*solve, "--program", "agent.py:pipeline", *components)["verdict"] == "promoted"
    texts = json.loads(kit.run("export", "depots", "--format", "prompt").stdout)
    assert texts == load("depots").components("x")
    assert texts["read"] == "Read it."
    assert texts["route"].startswith("Route {parcel}.\n\nGuidelines:")
    assert all("guessed" in request.messages[1].content for request in coach.requests)
    rewrites = [line for line in kit.json("show")["generations"] if "(rewrite)" in line]
    assert rewrites
    assert all("no usable edit" in line for line in rewrites)


def test_a_program_may_score_itself_with_no_answers(kit, solve, coach):
    kit.write("parcels.jsonl", jsonl({"input": row["input"]} for row in parcels(180)))
    assert kit.json(*solve, "--program", "agent.py:marks_itself")["verdict"] == "promoted"
    assert '"feedback": "Hm."' in coach.requests[0].messages[1].content
    assert 'return a "score"' in kit.run(*solve, "--program", "agent.py:plain").stderr


def test_a_crash_is_reported_and_the_run_goes_on(kit, solve, coach):
    report = kit.json(*solve, "--program", "agent.py:fragile")
    assert report["verdict"] == "promoted"
    assert all(part in "".join(report["notes"]) for part in ("Traceback", "in fragile", "KeyError: 'boom'"))


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (("--program", "agent.py:hangs"), "did not finish in 1 s"),
        (("--program", "agent.py:forgetful"), "returned something unusable"),
        (("--program", "agent.py:cargo_in"), "function of (context, case)"),
        (("--command", f"{sys.executable} -c 'print(\"hello\")'"), "It printed: hello"),
        (("--command", f"{sys.executable} -c '1 / 0'"), "ZeroDivisionError"),
        (("--command", "no-such-agent"), "no such program"),
        (("--component", "a=agent.py"), "add --program or --command"),
    ],
)
def test_an_agent_that_never_works_says_why(kit, solve, coach, agent, cause):
    kit.setenv(AUTOCONTEXT_TIMEOUT="1" if "hangs" in agent[1] else "60")
    result = kit.run(*solve, *agent)
    assert (result.exit_code > 1, coach.requests) == (True, [])
    assert cause in result.stderr


def test_rows_that_only_a_candidate_breaks_count_against_it_and_are_reported(kit, solve, coach):
    report = kit.json(*solve, "--program", "agent.py:brittle")
    assert report["best_score"] < 0.95
    assert report["interval"][0] <= report["best_score"] - report["baseline_score"] <= report["interval"][1]
    assert [note for note in report["notes"] if "KeyError: 'edited'" in note] == report["notes"][:2]


def test_an_unusable_result_is_still_billed(kit, solve, coach):
    report = kit.json(*solve, "--program", "agent.py:wasteful", "--max-cost", 500)
    coached = len(coach.requests)
    unusable = report["calls"] - coached - cases_run(kit)
    assert report["cost_usd"] == pytest.approx(0.01 * cases_run(kit) + 0.5 * unusable, abs=0.01)
    assert unusable > 0


def test_a_cost_ceiling_needs_reported_costs_and_then_holds(kit, solve, coach):
    assert "reports no cost" in kit.run(*solve, "--program", "agent.py:plain", "--max-cost", 1).stderr
    assert cases_run(kit) == 1
    report = kit.json(*solve, "--program", "agent.py:paid", "--max-cost", 1)
    assert 0.48 < report["cost_usd"] <= 1  # The search's share is $0.49, and calls in flight may pass it.
    assert report["cost_usd"] == pytest.approx((cases_run(kit) - 1) * 0.01, abs=0.005)


@pytest.mark.parametrize("edited", ["", "agent.py", "lib/helper.py"])
def test_resuming_reuses_results_unless_the_program_was_edited(kit, solve, coach, edited):
    working = coach.script

    def fails_later(request):
        if role_of(request.messages) == "architect":
            raise ProviderError("Down.")
        return working(request)

    coach.script = fails_later
    assert kit.run(*solve, "--program", "agent.py:plain", "--run-id", "job").exit_code == 3
    if edited:
        kit.write(edited, AGENT.replace('else "west"', 'else "nowhere"'))
    coach.script = working
    resumed = kit.run("resume", "job", "--json")
    assert resumed.exit_code == 0, resumed.stderr
    report = json.loads(resumed.stdout)
    assert ("has been edited" in resumed.stderr) == bool(edited)
    assert report["calls"] == cases_run(kit) + len(coach.requests) - 1
    latest = coach.requests[-1].messages[1].content.rpartition("# Cases")[2]
    assert cargo_in(latest)
    assert ('"reply": "west"' in latest) == (edited != "agent.py")
