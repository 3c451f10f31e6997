import json
from random import Random

import pytest

from autocontext.evolve import run
from autocontext.promotion import mean_interval

OVEN = {
    "name": "oven",
    "description": "Bake.",
    "strategy_params": [{"name": "heat", "min_value": 100, "max_value": 300, "default": 150}, {"name": "fan"}],
    "constraints": [{"expression": "heat + 100 * fan", "operator": "<=", "threshold": 300}],
    "environment_variables": [{"name": "humidity"}],
    "scoring_components": [
        {"name": "crust", "formula_terms": {"heat": 0.002}, "noise_range": [-0.1, 0.1]},
        {"name": "crumb", "formula_terms": {"fan": 0.8}},
    ],
    "final_score_weights": {"crust": 0.5, "crumb": 0.5},
    "scenario_type": "parametric",
    "a_later_key": 1,
}


def match(kit, game, seed, **strategy):
    return kit.json("scenario", "match", game, "--seed", seed, "--strategy", json.dumps(strategy))


def test_the_built_in_formulas(kit):
    assert match(kit, "grid_ctf", 1100, aggression=0.58, defense=0.57, path_bias=0.54)["score"] == 0.7588
    played = match(kit, "othello", 7, mobility_weight=0.2, corner_weight=0.5, stability_weight=0.4)
    assert (played["score"], played["winner"]) == (round(0.37 + Random(7).uniform(-0.05, 0.05), 4), "incumbent")
    refused = kit.run(
        "scenario", "validate", "grid_ctf", "--strategy", '{"aggression": 1, "defense": 0.5, "path_bias": 0}'
    )
    assert (refused.exit_code, "must be <= 1.4" in refused.stdout) == (1, True)


def test_a_saved_game_is_scored_and_improved_with_no_model_and_none_of_its_code(kit):
    kit.write("knowledge/_custom_scenarios/oven/spec.json", json.dumps(OVEN))
    kit.write("knowledge/_custom_scenarios/oven/scenario.py", "open('ran', 'w')")
    draw = Random(3).uniform
    expected = 0.5 * (0.4 + draw(-0.1, 0.1)) + 0.5 * (0.4 + draw(-0.05, 0.05))
    assert match(kit, "oven", 3, heat=200, fan=0.5)["score"] == round(expected, 4)
    report = kit.json("run", "--scenario", "oven", "--iterations", 30)
    assert (report["verdict"], report["generations_executed"], report["calls"]) == ("promoted", 30, 0)
    assert kit.json("scenario", "tournament", "oven", "--matches", 2000)["mean_score"] == pytest.approx(0.6, abs=0.01)
    assert not (kit.folder / "ran").exists()


def test_a_model_proposes_too_and_a_second_run_starts_from_the_first(kit):
    best = {"aggression": 1, "defense": 0.4, "path_bias": 1}
    model = kit.model(lambda request: json.dumps({"reasoning": "Push.", "strategy": best}))
    kit.json("hints", "add", "grid_ctf", "Go straight.")
    first = kit.json("run", "grid_ctf", "--iterations", 2)
    assert (first["current_elo"] > 1000, "Go straight." in model.requests[0].messages[1].content) == (True, True)
    assert '"defense": 0.4,' in kit.json("playbook", "show", "grid_ctf")["text"]
    second = kit.json("run", "grid_ctf", "--iterations", 2, "--no-model")
    assert (second["baseline_score"] > 0.87, second["calls"]) == (True, 0)
    assert "starts from the active context" in second["notes"][0]


def test_replay_and_training_data(kit):
    kit.json("run", "othello", "--iterations", 4, "--run-id", "job")
    shown = kit.run("replay", "--run-id", "job", "--generation", 1)
    replay = json.loads(shown.stdout)
    assert "Available generations: 1" in shown.stderr
    assert match(kit, "othello", replay["seed"], **json.loads(replay["output"]))["score"] == replay["score"]
    lines = kit.run("export-training-data", "--run-id", "job", "--include-matches", "--kept-only").stdout.splitlines()
    generation, played, *_ = map(json.loads, lines)
    assert (generation["gate_decision"], played["seed"], played["winner"]) == ("advance", replay["seed"], "challenger")


def test_the_loop_as_a_library_call_writes_only_to_its_folder(kit, monkeypatch):
    report = run("othello", generations=3, output_dir="out")
    assert [path.name for path in kit.folder.iterdir()] == ["out"]
    monkeypatch.chdir("out")
    assert kit.json("list")["runs"][0]["run_id"] == report.run_id


def test_a_sandbox_starts_from_a_copy_and_changes_nothing_real(kit):
    kit.json("run", "othello", "--iterations", 1)
    before, copy = kit.json("playbook", "show", "othello"), kit.json("sandbox", "create", "othello")["sandbox_id"]
    assert kit.json("playbook", "show", "othello", "--sandbox", copy) == before
    assert kit.json("run", "othello", "--sandbox", copy, "--iterations", 9)["verdict"] == "promoted"
    assert (
        kit.json("playbook", "show", "othello", "--sandbox", copy) != before == kit.json("playbook", "show", "othello")
    )
    assert kit.json("sandbox", "destroy", copy)["sandboxes"] == []
    assert kit.run("run", "othello", "--sandbox", copy).exit_code == 2


def test_series_of_runs(kit):
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="deterministic")
    measured = kit.json("benchmark", "--scenario", "grid_ctf", "--runs", 3)
    assert measured["interval"][0] < measured["mean_score"] < measured["interval"][1]
    same = kit.json("ab-test", "othello", "--treatment", "AUTOCONTEXT_TIMEOUT=9", "--runs", 2)
    longer = kit.json(
        "ab-test", "grid_ctf", "--baseline", "iterations=1", "--treatment", "iterations=12 no_model", "--runs", 8
    )
    assert (same["difference"], same["better"], longer["better"]) == (0, "", "treatment")
    assert list(kit.folder.glob("knowledge/**/playbook.md")) == []
    turns = kit.json("ecosystem", "othello", "--provider-a", "mock:a", "--provider-b", "mock:b", "--cycles", 2)["runs"]
    assert [turn["model"][-1] for turn in turns] == list("abab")
    assert (kit.folder / "knowledge/othello/playbook.md").exists()


def test_the_interval_of_a_few_runs_is_students():
    assert mean_interval([1, 2, 3, 4, 5])[1] == pytest.approx(3 + 2.776 * 0.5**0.5, abs=0.001)
    assert mean_interval([0, 2])[1] == pytest.approx(1 + 12.706, abs=0.01)
    random = Random(0)
    intervals = [mean_interval([random.gauss(0, 1) for _ in range(5)]) for _ in range(2000)]
    assert 75 <= sum(not low < 0 < high for low, high in intervals) <= 125


def test_a_strategy_that_cannot_be_played_is_refused_if_written_and_left_if_outdated(kit):
    spec = kit.write("knowledge/_custom_scenarios/oven/spec.json", json.dumps(OVEN))
    kit.json("run", "oven", "--iterations", 5)
    spec.write_text(spec.read_text().replace('"threshold": 300', '"threshold": 210'))
    assert kit.json("run", "oven", "--iterations", 2)["baseline_score"] == 0
    kit.write("knowledge/oven/playbook.md", '## Strategy\n{"heat": 999, "fan": 0}')
    assert all("heat must be" in kit.run(*command, "oven").stderr for command in (["run"], ["playbook", "adopt"]))
    spec.write_text(spec.read_text().replace("constraints", "constraint"))
    assert "should be constraints" in kit.run("run", "oven").stderr


def test_a_sides_variable_is_not_outranked_in_silence(kit):
    compare = "ab-test", "grid_ctf", "--runs", 2, "--treatment"
    assert "outranks" in kit.run(*compare, "AUTOCONTEXT_COMPETITOR_MODEL=b", "--model", "a").stderr
    [run, _] = kit.json(*compare, "AUTOCONTEXT_GENERATIONS=1", "--no-model")["treatment"]["runs"]
    assert len(kit.json("show", run["run_id"])["generations"]) == 1


def test_a_prompt_that_was_promoted_by_hand_is_played_with_the_default_strategy(kit):
    register = "candidate", "register", "--scenario", "grid_ctf", "--actuator", "prompt-patch", "--payload"
    kit.json(
        "promotion",
        "apply",
        kit.json(*register, kit.write("prompt.txt", "Be bold."))["artifact"]["id"],
        "--to",
        "active",
    )
    assert kit.json("run", "grid_ctf", "--iterations", 5, "--no-model")["verdict"] == "promoted"
    assert "Be bold." in kit.run("playbook", "show", "grid_ctf").stdout
    assert kit.run(*register, kit.write("prompt.txt", "Be careful.")).exit_code == 0
