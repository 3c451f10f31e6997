import json
from pathlib import Path
from random import Random

import pytest

from autocontext.agents import create_agent
from autocontext.evolve import solve
from autocontext.knowledge import load
from autocontext.promotion import Sample, is_ahead
from autocontext.retrieval import LocalMemory
from tests.wires import speaking
from tests.world import jsonl, learns_from_lessons, parcels

HASH = "sha256:" + "a" * 64
LONG = " ".join(f"Rule {number} says to check thing {number}." for number in range(30))


def bare(kit, *arguments):
    done = kit.run(*arguments, "--output", "json")
    return done.exit_code, json.loads(done.stdout or done.stderr)


def register(kit, text, *options, scenario="shop"):
    kit.write("payload/prompt.txt", text)
    given = "--scenario", scenario, "--actuator", "prompt-patch", "--payload", "payload"
    return bare(kit, "candidate", "register", *given, *options)[1]["id"]


def attach(kit, candidate, score, rows, *options, suite="prod", **changes):
    metrics = {
        "quality": {"score": score, "sampleSize": rows},
        "cost": {"tokensIn": 100, "tokensOut": 100},
        "latency": {"p50Ms": 10, "p95Ms": 100, "p99Ms": 200},
        "safety": {"regressions": []},
        "evalRunnerIdentity": {"name": "ours", "version": "1", "configHash": HASH},
    }
    kit.write("metrics.json", json.dumps(metrics | changes).encode("utf-8-sig"))
    kit.write("dataset.json", json.dumps({"datasetId": "d", "sliceHash": HASH, "sampleCount": rows}))
    files = "--metrics", "metrics.json", "--dataset-provenance", "dataset.json"
    return bare(kit, "eval", "attach", candidate, "--suite", suite, *files, *options)


@pytest.fixture
def pair(kit):
    old = register(kit, "Be helpful.")
    kit.json("promotion", "apply", old, "--to", "active")
    return old, register(kit, "Answer in one line.", "--parent", old)


def decided(kit, candidate, *options):
    code, decision = bare(kit, "promotion", "decide", candidate, *options)
    return code, decision.get("recommendedTargetState")


@pytest.mark.parametrize(
    ("score", "rows", "changes", "outcome"),
    [
        (0.75, 1000, {}, (0, "active")),
        (0.75, 200, {}, (0, "canary")),
        (0.95, 50, {}, (2, "shadow")),
        (0.75, 20, {}, (1, "disabled")),
        (0.64, 100_000, {}, (1, "disabled")),
        (0.75, 1000, {"cost": {"tokensIn": 1, "tokensOut": 115}}, (0, "canary")),
        (0.75, 1000, {"cost": {"tokensIn": 1, "tokensOut": 121}}, (1, "disabled")),
        (0.75, 1000, {"latency": {"p50Ms": 1, "p95Ms": 121, "p99Ms": 130}}, (1, "disabled")),
        (
            0.75,
            1000,
            {"safety": {"regressions": [{"id": "r", "severity": "info", "description": ""}]}},
            (1, "disabled"),
        ),
    ],
)
def test_decisions_from_summaries(kit, pair, score, rows, changes, outcome):
    attach(kit, pair[0], 0.6, rows)
    attach(kit, pair[1], score, rows, **changes)
    assert decided(kit, pair[1]) == outcome


@pytest.mark.parametrize("rows", [(5, 5), (10, 10), (30, 30), (20, 400), (400, 20), (300, 300)])
@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_a_gain_within_noise_passes_at_most_once_in_twenty(rows, rate):
    random = Random(0)

    def measured(size):
        mean = sum(random.random() < rate for _ in range(size)) / size
        return Sample(size, mean, mean * (1 - mean))

    assert sum(is_ahead(*map(measured, rows)) for _ in range(1000)) <= 50


def test_results_for_each_case_prove_what_a_summary_cannot(kit, pair):
    for candidate, right in zip(pair, (30, 37), strict=True):
        attach(kit, candidate, right / 50, 50, suite="summary")
        table = "Case;Score\n" + "".join(f"c{case};{'PASS' if case < right else 0}\n" for case in range(50))
        assert attach(kit, candidate, right / 50, 50, "--trials", kit.write("trials.csv", table))[0] == 0
    assert (decided(kit, pair[1], "--suite", "summary")[0], decided(kit, pair[1])[0]) == (1, 2)
    assert attach(kit, pair[1], 0.9, 50, "--trials", "trials.csv")[0] == 15


def test_tracks_ablation_and_missing_evidence(kit, pair):
    old, new = pair
    attach(kit, new, 0.9, 1000, "--track", "experimental")
    assert (decided(kit, new)[0], decided(kit, "nobody")[0]) == (11, 12)
    attach(kit, old, 0.5, 1000)
    assert decided(kit, new)[0] == 1
    ablation = {
        "status": "passed",
        "targets": ["strategy"],
        "verifiedAt": "2026-05-13T12:00:00Z",
        "evidenceRefs": ["a"],
    }
    attach(kit, new, 0.9, 1000, "--ablation-verification", kit.write("ablation.json", json.dumps(ablation)))
    assert [run["track"] for run in bare(kit, "eval", "list", new)[1]] == ["experimental", "verified"]
    assert decided(kit, new, "--require-ablation")[0] == 1
    assert decided(kit, new, "--require-ablation", "--ablation-targets", "strategy") == (0, "active")
    assert decided(kit, new, "--baseline", "none") == (2, "shadow")
    assert decided(kit, new, "--thresholds", kit.write("t.json", '{"qualityMinDelta": 0.5}'))[0] == 1
    assert attach(kit, new, 0.9, 1000, extra=1)[0] == 15


def test_replacing_the_active_one_takes_proof_and_a_rollback_restores_it(kit, pair):
    old, new = pair
    pointer = Path(".autocontext/state/active/shop/prompt-patch/production.json")
    assert kit.run("promotion", "apply", new, "--to", "active").exit_code == 15
    attach(kit, old, 0.5, 1000)
    attach(kit, new, 0.9, 1000)
    assert kit.json("promotion", "apply", new, "--to", "active")["proven"]
    assert (load("shop").messages("Hi")[0]["content"], new in pointer.read_text()) == ("Answer in one line.", True)
    assert kit.run("promotion", "apply", old, "--to", "active").exit_code == 15
    assert kit.json("candidate", "rollback", new, "--reason", "complaints")["active"] == old
    assert (load("shop").messages("Hi")[0]["content"], old in pointer.read_text()) == ("Be helpful.", True)
    assert [event["to"] for event in bare(kit, "promotion", "history", new)[1]] == ["active", "candidate"]
    on_disk = json.loads(Path(".autocontext/candidates", new, "metadata.json").read_text())
    assert on_disk == bare(kit, "candidate", "show", new)[1]
    for command in (
        ["candidate", "show", old],
        ["candidate", "list"],
        ["eval", "list", new],
        ["promotion", "decide", new],
    ):
        assert kit.run(*command).exit_code == 0


def test_what_is_like_a_disabled_candidate_is_quarantined(kit):
    first = register(kit, LONG)
    kit.json("promotion", "apply", first, "--to", "disabled")
    exact = register(kit, LONG, "--env", "staging")
    register(kit, f"{LONG} And smile.")
    register(kit, "Something else altogether.")
    register(kit, LONG, scenario="other")
    listed = [(row.get("duplicateKind"), "quarantineReason" in row) for row in bare(kit, "candidate", "list")[1]]
    assert listed == [(None, False), ("exact", True), ("near", True), (None, False), (None, False)]
    attach(kit, exact, 0.9, 1000)
    assert (decided(kit, exact)[0], kit.run("promotion", "apply", exact, "--to", "canary").exit_code) == (1, 15)


def test_memories_made_under_a_disabled_strategy_are_not_recalled(kit, server):
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL=server.url, AUTOCONTEXT_AGENT_DEFAULT_MODEL="m")
    server.respond, memory = speaking("west"), LocalMemory("memory.db")
    kit.write("rows.jsonl", jsonl(parcels(30)))

    def recalled():
        with create_agent(memory=memory) as agent:
            agent.send("zebra")
        return "crossing" in str(server.requests[-1].body)

    with create_agent("Route.") as agent:
        solve("Route", "rows.jsonl", name="shop", program=agent, iterations=1)
    with create_agent(memory=memory, context=load("shop")) as agent:
        agent.send("zebra crossing")
    assert recalled()
    kit.json("promotion", "apply", kit.json("candidate", "list")["candidates"][0]["id"], "--to", "disabled")
    assert not recalled()


@pytest.fixture
def solved(kit):
    kit.model(learns_from_lessons)
    kit.write("rows.jsonl", jsonl(parcels(300)))
    return lambda: kit.json("solve", "Route", "--name", "shop", "--data", "rows.jsonl", "--iterations", 6)


def test_a_finalist_is_a_candidate_like_any_other(kit, solved):
    solved()
    seed, finalist = (row["id"] for row in kit.json("candidate", "list")["candidates"])
    assert ([run["suiteId"] for run in bare(kit, "eval", "list", finalist)[1]], decided(kit, finalist)) == (
        ["sealed"],
        (0, "active"),
    )
    live = kit.json("promotion", "apply", finalist, "--to", "active", "--env", "live")
    assert (live["proven"], load("shop", "live").proven) == (True, True)
    kit.json("candidate", "rollback", live["artifact"]["id"])
    assert (load("shop", "live").context.of("lesson"), load("shop").proven) == ([], True)

    assert kit.json("promotion", "apply", finalist, "--to", "disabled")["active"] == seed
    assert "Send " not in Path("knowledge/shop/playbook.md").read_text()
    again = solved()
    assert (again["verdict"], "disabled" in again["veto"]) == ("vetoed", True)


def test_a_search_must_beat_a_registered_prompt(kit, solved):
    own = register(kit, "Send apples to north. Send eggs to north.")
    kit.json("promotion", "apply", own, "--to", "active")
    report = solved()
    assert (report["verdict"], report["baseline_score"] > 0.3) == ("promoted", True)
    pointer = Path(".autocontext/state/active/shop/prompt-patch/production.json").read_text()
    assert kit.json("candidate", "rollback", json.loads(pointer)["artifactId"])["active"] == own


@pytest.mark.parametrize(
    ("actuator", "name", "content"),
    [("prompt-patch", "notes.txt", "x"), ("tool-policy", "policy.json", "{"), ("prompt-patch", "prompt.txt", b"\xe9")],
)
def test_a_bad_payload_is_refused(kit, actuator, name, content):
    folder = kit.write(f"payload/{name}", content).parent
    assert bare(kit, "candidate", "register", "--scenario", "s", "--actuator", actuator, "--payload", folder)[0] == 15
    assert bare(kit, "candidate", "list") == (0, [])


def test_a_proposal_is_decided_only_on_held_out_evidence(kit, pair):
    kit.write("patches.json", json.dumps([{"filePath": "prompt.txt", "operation": "modify", "unifiedDiff": "-a\n+b"}]))
    given = "--finding", "finding-0", "--surface", "prompt", "--summary", "Shorter", "--rollback", "if it drops"
    proposal = bare(kit, "harness", "proposal", "create", *given, "--patches", "patches.json")[1]["id"]

    def decide(validation, *options):
        given = "--candidate", pair[1], "--suite", "prod", "--validation", validation
        code, found = bare(kit, "harness", "proposal", "decide", proposal, *given, *options)
        return code, found["status"]

    cited = "--evidence-ref", "runs/heldout.json"
    attach(kit, pair[1], 0.9, 1000)
    assert decide("heldout", *cited) == (2, "inconclusive")
    attach(kit, pair[0], 0.5, 1000)
    assert decide("dev", *cited) == decide("fresh") == (2, "inconclusive")
    assert decide("heldout", *cited) == (0, "accepted")
    attach(kit, pair[1], 0.5, 1000)
    assert decide("fresh", *cited) == (1, "rejected")
    assert [row["status"] for row in bare(kit, "harness", "proposal", "list")[1]] == ["rejected"]
    assert "rejected" in kit.run("harness", "proposal", "show", proposal).stdout


def test_what_is_unsafe_or_disabled_does_not_go_live(kit, pair):
    first, second = pair
    third = register(kit, "A third way.")
    attach(kit, second, 0.9, 100, safety={"regressions": [{"id": "r", "severity": "critical", "description": "rude"}]})
    assert "rude" in kit.run("promotion", "apply", second, "--to", "active", "--env", "live").stderr
    for candidate in (second, third):
        kit.json("promotion", "apply", candidate, "--to", "active", "--force")
    kit.json("promotion", "apply", third, "--to", "canary", "--env", "live")
    kit.json("promotion", "apply", second, "--to", "disabled")
    moved = kit.json("candidate", "rollback", third)
    assert (moved["active"], len(moved["live_copies"])) == (first, 1)


def test_a_copy_that_is_not_served_makes_nothing_active(kit, solved):
    solved()
    _, finalist = (row["id"] for row in kit.json("candidate", "list")["candidates"])
    assert "spelt live" in kit.run("promotion", "apply", finalist, "--to", "shadow", "--env", "Live").stderr
    assert kit.json("promotion", "apply", finalist, "--to", "disabled", "--env", "staging")["active"] is None


def test_a_regression_found_live_bars_the_original_too(kit, solved):
    solved()
    _, finalist = (row["id"] for row in kit.json("candidate", "list")["candidates"])
    copy = kit.json("promotion", "apply", finalist, "--to", "shadow", "--env", "live")["artifact"]["id"]
    attach(kit, copy, 0.9, 100, safety={"regressions": [{"id": "r", "severity": "critical", "description": "rude"}]})
    assert "rude" in kit.run("promotion", "apply", finalist, "--to", "active", "--env", "live").stderr
