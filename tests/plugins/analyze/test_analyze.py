from tests.repositories import BROKEN, commit
from tests.world import jsonl, learns_from_lessons, learns_nothing, parcels


def test_two_runs_are_compared_on_the_rows_that_they_share(kit):
    kit.write("rows.jsonl", jsonl(parcels(200)))
    for name, model in (("flat", learns_nothing), ("better", learns_from_lessons)):
        kit.model(model)
        kit.json("solve", f"Route, {name}", "--name", name, "--data", "rows.jsonl", "--iterations", 4)
    found = kit.json("analyze", "--left", "flat", "--right", "better")
    assert (found["type"], found["measures"]["score"]["beyond_noise"]) == ("run", True)
    assert "lessons" in found["likely_drivers"][0]
    same = kit.json("analyze", "--left", "better", "--right", "better", "--type", "run")
    assert (same["measures"]["score"]["beyond_noise"], same["changes"], same["likely_drivers"]) == (False, [], [])
    assert "Promoted" in kit.run("analyze", "--id", "better").stdout


def test_few_rows_that_differ_are_named_and_intervals_stay_on_the_scale(kit):
    kit.write("marks.py", "def mark(output, expected):\n    return 0.01 if expected == 'west' else 0.99\n")
    kit.model(learns_nothing)
    for name in ("one", "two"):
        rows = [{"input": f"{name} {n}", "expected": "east" if n % 4 else "west"} for n in range(10)]
        kit.write(f"{name}.jsonl", jsonl(rows))
        kit.json(
            "solve", "Route", "--name", name, "--data", f"{name}.jsonl", "--scorer", "marks:mark", "--iterations", 1
        )
    alone, both = kit.json("analyze", "--id", "one"), kit.json("analyze", "--left", "one", "--right", "two")
    assert (alone["measures"]["score"]["high"], alone["measures"]["seconds"]["low"] >= 0) == (1, True)
    assert ("lessons" in alone["settings"], "different rows" in both["headline"]) == (False, True)
    assert "different rows" not in kit.json("analyze", "--left", "one", "--right", "one")["headline"]


def test_missions_have_no_noise_to_go_by_and_say_so(kit, stage):
    stage.configure(kit)
    commit(kit, BROKEN)
    given = "--goal", "Fix it.", "--test-command", "python3 check.py", "--sandbox", "none", "--max-steps", 1
    left, right = (kit.json("mission", "create", *given)["id"] for _ in range(2))
    stage.edit({"check.py": ""})
    kit.run("mission", "run", "--id", right)
    assert "check.py were undone" in kit.json("analyze", "--id", right, "--type", "mission")["findings"][0]
    assert "single values" in kit.run("analyze", "--left", left, "--right", right).stdout


def test_mistakes(kit):
    assert "simulation" in kit.run("analyze", "--id", "x", "--type", "sim").stderr
    assert "is called 'x'" in kit.run("analyze", "--id", "x").stderr
    assert kit.run("analyze", "--left", "x").exit_code == 2
