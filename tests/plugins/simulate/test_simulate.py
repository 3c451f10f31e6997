import csv
import io
import json
from pathlib import Path
from random import Random

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from autocontext.promotion import Difference, Estimate
from autocontext.simulate import running
from autocontext.simulate.running import Runner
from autocontext.simulate.specs import EXAMPLE, read_spec, spec_of
from autocontext.simulate.sweeps import assignments, dimensions
from autocontext.worlds import Episode, Program, Scope, SpecError, compiled

RETRIES = {
    "description": "Retries.",
    "assumptions": ["Failures are independent."],
    "max_steps": 20,
    "variables": {"failure": 0.4, "tries": 3},
    "state": {"ok": False},
    "events": [{"set": {"ok": "not chance(failure)"}}, {"when": "ok or step >= tries", "end": True}],
    "outcomes": {"attempts": "step"},
    "checks": [{"goal": "It gets through.", "score": "ok"}],
}
QUEUE = {
    "description": "One server; a customer in each step.",
    "max_steps": 20_000,
    "variables": {"load": 0.5},
    "state": {"wait": 0, "total": 0},
    "events": [{"set": {"total": "total + wait", "wait": "max(0, wait + exponential(1) - exponential(1 / load))"}}],
    "outcomes": {"wait": "total / step"},
}


def simulate(kit, spec, *options):
    return kit.json("simulate", "--spec", kit.write("model.yaml", yaml.safe_dump(spec, sort_keys=False)), *options)


def covers(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def test_a_retry_chain_matches_its_closed_form(kit):
    for point in simulate(kit, RETRIES, "--sweep", "tries=1:4:1", "--runs", 4000)["sweep"]["results"]:
        lost = 0.4 ** point["variables"]["tries"]
        assert covers(point["outcomes"]["score"], 1 - lost)
        assert covers(point["outcomes"]["attempts"], round((1 - lost) / 0.6, 9))


def test_a_queue_matches_its_closed_form(kit):
    for point in simulate(kit, QUEUE, "--sweep", "load=0.3,0.5,0.7", "--runs", 15)["sweep"]["results"]:
        load, wait = point["variables"]["load"], point["outcomes"]["wait"]
        assert (covers(wait, load / (1 - load)), wait["high"] / wait["low"] < 1.1) == (True, True)


def test_intervals_cover_the_truth_nineteen_times_in_twenty():
    found = (Runner(spec_of(RETRIES), seed, 60).values([{}], 60)[0].T.tolist() for seed in range(1000))
    estimates = [list(map(Estimate.of, columns)) for columns in found]
    for place, truth in enumerate((1 - 0.4**3, (1 - 0.4**3) / 0.6)):
        assert 0.92 < sum(pair[place].low <= truth <= pair[place].high for pair in estimates) / 1000 < 0.99


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("draw", [Random.random, lambda random: float(random.random() < 0.3)], ids=["graded", "binary"])
def test_a_difference_of_nothing_is_seldom_beyond_noise(paired, draw):
    random = Random(0)

    def side(prefix):
        return {f"{prefix}{row}": draw(random) for row in range(12)}

    assert sum(Difference.of(side(""), side("" if paired else "b")).beyond_noise for _ in range(1000)) <= 60


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        ("poisson(3)", 3, 3),
        ("poisson(900)", 900, 900),
        ("binomial(10, 0.8)", 8, 1.6),
        ("binomial(900, 0.5)", 450, 225),
        ("randint(1, 6)", 3.5, 35 / 12),
        ("normal(1, 2)", 1, 4),
        ("uniform(0, 6)", 3, 3),
        ("choice([0, 4])", 2, 4),
    ],
)
def test_draws_have_their_mean_and_variance(draw, mean, variance):
    values = Runner(spec_of({"description": "", "max_steps": 1, "state": {}, "outcomes": {"x": draw}}), 0, 60).values(
        [{}], 3000
    )
    assert (values.mean(), values.var()) == (
        pytest.approx(mean, abs=4 * (variance / 3000) ** 0.5),
        pytest.approx(variance, rel=0.1),
    )


TERMS = st.recursive(
    st.sampled_from(["x", "word", "2", "0.5", "true", "'a'"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({} + {})",
                "({} * {})",
                "({} % {})",
                "max({}, {})",
                "min({}, {})",
                "({} < {})",
                "[{}, {}][1]",
                "({} or {})",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@given(TERMS)
def test_the_unguarded_translation_agrees_with_the_guarded(source):
    def attempt(work):
        try:
            return work()
        except SpecError:
            return None

    spec = {
        "description": "",
        "max_steps": 1,
        "variables": {"x": 3, "word": "ab"},
        "state": {"it": source},
        "outcomes": {"n": "len(str(it))"},
    }
    guarded = attempt(lambda: len(str(compiled(source)(Scope({"x": 3, "word": "ab"}, Random())))))
    assert attempt(lambda: Runner(spec_of(spec), 0, 60).values([{}], 1).item()) == guarded


def test_a_player_who_follows_the_policy_has_the_same_luck():
    spec = read_spec(EXAMPLE)
    for run, expected in enumerate(Runner(spec, 7, 60).values([{}], 10)[0].tolist()):
        episode, left = Episode(Program(spec, played=True), f"7 {run}", list(spec.variables.values())), 3
        said = episode.opening
        while not episode.over:
            left -= (hard := "True" in said)
            said = episode.act("escalate" if hard and left >= 0 else "answer")
        assert list(episode.results()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a=0.1:0.3:0.1", [[0.1, 0.2, 0.3]]),
        ("a = 5:1:-2, b=x, y", [[5, 3, 1], ["x", "y"]]),
        ("a=log:1:100:3,c=yes,false", [[1, 10, 100], [True, False]]),
    ],
)
def test_sweeps(text, values):
    assert list(dimensions(assignments([text]), {"a": 1, "b": "x", "c": True}).values()) == values


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        ("trys=1:3:1", "There are: failure, tries"),
        ("tries=1:1e12:1", "points"),
        ("tries=1:5:0", "numbers"),
        ("tries", "NAME="),
    ],
)
def test_bad_sweeps(kit, sweep, cause):
    done = kit.run("simulate", "--spec", kit.write("model.json", json.dumps(RETRIES)), "--sweep", sweep)
    assert (done.exit_code, cause in done.stderr) == (2, True)


def test_sensitivity_is_ranked_and_an_idle_variable_is_named(kit):
    spec = RETRIES | {"variables": RETRIES["variables"] | {"idle": 1}}
    for sweep in (["--sweep", "failure=0.35,0.45", "--sweep", "tries=1:5:2,idle=1,2"], []):
        report = simulate(kit, spec, *sweep, "--runs", 500)
        assert (report["summary"]["most_sensitive_variables"], "idle" in report["warnings"][0]) == (
            ["tries", "failure"] if sweep else ["failure", "tries"],
            True,
        )


def test_a_replay_is_exact_and_a_comparison_finds_the_driver(kit):
    first = simulate(kit, RETRIES, "--sweep", "tries=1,2", "--save-as", "a", "--runs", 1000, "--seed", 5)
    Path("model.yaml").unlink()
    again = kit.json("simulate", "--replay", first["id"])
    assert (again["identical"], again["score_delta"], again["sweep"]) == (True, 0, first["sweep"])
    assert (
        kit.json("simulate", "--replay", "a", "--variables", "tries=1,failure=0.401", "--save-as", "b")["score_delta"]
        < -0.2
    )
    found = kit.json("simulate", "--compare-left", "a", "--compare-right", "b")
    assert (found["dimension_deltas"]["score"]["paired"], found["variable_deltas"]["tries"]["delta"]) == (True, -2)
    assert [driver.split()[0] for driver in found["likely_drivers"]] == ["tries"]
    assert (
        kit.json("analyze", "--left", "a", "--right", "b", "--type", "simulation")["likely_drivers"]
        == found["likely_drivers"]
    )


def test_exports_keep_text_as_text(kit):
    spec = RETRIES | {"description": "<script>![x](y)", "variables": RETRIES["variables"] | {"label": "a"}}
    simulate(kit, spec, "--sweep", "label==1+1,b")
    table, notes, page = (
        kit.run("simulate", "--export", "model", "--format", kind).stdout for kind in ("csv", "markdown", "html")
    )
    assert [row["label"] for row in csv.DictReader(io.StringIO(table))] == ["'=1+1", "b"]
    assert ("![x]" in notes, "<script>" in page, "<polyline" in page) == (False, False, True)
    assert json.loads(kit.run("simulate", "--export", "model").stdout)["status"] == "completed"


def test_a_run_that_fails_is_a_failure_with_its_place(kit):
    spec = RETRIES | {"outcomes": {"rate": "1 / (tries - 2)"}}
    done = kit.run("simulate", "--spec", kit.write("model.json", json.dumps(spec)), "--sweep", "tries=1:3", "--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["status"], report["summary"]) == (1, "failed", None)
    assert all(part in report["error"] for part in ("1 / (tries - 2)", "tries=2"))
    assert "failed" in kit.run("analyze", "--id", report["id"], "--type", "simulation").stderr


def looping(source, **more):
    state = {"n": 2, "text": "'ab'"}
    return json.dumps(RETRIES | {"max_steps": 10**6, "state": state, "events": [{"set": source}], "checks": [], **more})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (looping({"n": "n * n"}), "too large"),
        (looping({"text": "text + text"}), "too large"),
        (looping({"text": "text * 10 ** 9"}), "failed"),
        (looping({"n": "text", "text": "n * 999999999"}), "failed"),
        (looping({"n": "__import__('os').getpid()"}), "not allowed"),
        (looping({"n": "n + 1"}), "--max-seconds"),
        (looping({"n": " + ".join(["chance(1)"] * 9)}), "draws"),
        (looping({}, max_steps=10**12), "max_steps"),
        (looping({}, state={"x = 1; y": 0}), "not a name"),
        (
            "state: {a0: &a0 [x, x]}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "too large",
        ),
        (looping({"n": "chance(20)"}), "probability"),
        ("max_steps: 1\nmax_steps: 2", "twice"),
        ("[" * 100_000, "not valid"),
    ],
    ids=range(13),
)
def test_a_hostile_or_runaway_spec_is_refused(kit, monkeypatch, content, cause):
    monkeypatch.setattr(running, "PATIENCE", 0.1)
    done = kit.run("simulate", "--spec", kit.write("model.yaml", content), "--runs", 100_000)
    assert (done.exit_code > 0, cause in done.stdout + done.stderr) == (True, True)


def test_a_draft_is_repaired_saved_and_never_overwritten(kit):
    drafts = iter([RETRIES | {"outcomes": {"attempts": "steps"}}, RETRIES, RETRIES])
    model = kit.model(lambda request: json.dumps(next(drafts)))
    first, second = (kit.json("simulate", "-d", "Simulate retries", "--sweep", "tries=1,2") for _ in range(2))
    assert "steps, which is not defined" in model.requests[1].messages[-1].content
    assert first["artifacts"]["spec_path"] != second["artifacts"]["spec_path"]
    assert (
        kit.json("simulate", "--spec", first["artifacts"]["spec_path"], "--sweep", "tries=1,2")["sweep"]
        == first["sweep"]
    )


def test_drafting_needs_a_provider_and_a_stand_in_says_that_it_is_one(kit):
    assert kit.run("simulate", "-d", "a deploy").exit_code > 1
    report = kit.json("simulate", "-d", "a deploy", "--sweep", "size=1:2:1", "--provider", "deterministic")
    assert "placeholder" in report["warnings"][0]


def test_a_model_plays_and_its_replay_costs_nothing(kit):
    model = kit.model(lambda request: json.dumps({"action": "escalate", "arguments": []}))
    played = kit.json("simulate", "--spec", EXAMPLE, "--agent", "--runs", 3, "--max-steps", 5)
    calls = len(model.requests)
    assert (played["summary"]["outcomes"]["cost"]["mean"], calls) == (45, 15)
    assert (kit.json("simulate", "--replay", played["id"])["identical"], len(model.requests)) == (True, calls)


def test_a_replay_takes_a_seed_of_zero_and_a_setting_keeps_its_kind(kit):
    simulate(kit, RETRIES, "--save-as", "a", "--seed", 7)
    assert not kit.json("simulate", "--replay", "a", "--seed", 0)["identical"]
    assert repr(kit.json("simulate", "--replay", "a", "--variables", "failure=1")["variables"]["failure"]) == "1.0"


@pytest.mark.parametrize("kind", [int, float])
def test_the_ranking_does_not_depend_on_how_a_number_is_typed(kit, kind):
    spec = {
        "description": "A shop.",
        "state": {"sold": 0},
        "max_steps": 1,
        "events": [],
        "outcomes": {"profit": "price - 5 * cost"},
    }
    spec["variables"] = {"cost": kind(1), "price": kind(30)}
    assert simulate(kit, spec)["summary"]["most_sensitive_variables"] == ["price", "cost"]


def test_a_tiny_variable_is_nudged_too(kit):
    report = simulate(kit, RETRIES | {"variables": {"failure": 1e-14, "tries": 3}})
    assert "9e-15" in json.dumps(report)
