import json
from pathlib import Path

import pytest

from autocontext.knowledge import load
from tests.world import jsonl, learns_nothing, parcels

THEIRS = {
    "formatVersion": 1,
    "scenarioName": "othello",
    "playbook": "## Never do this\n\n- Give up a corner.\n",
    "lessons": ["Edges come second."],
    "hints": "Their hint.",
    "bestStrategy": {"mobility_weight": 0.9, "corner_weight": 0.9, "stability_weight": 0.9},
    "harness": {"validate": "open('ran', 'w')"},
    "task_prompt": None,
}


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_another_tools_package_is_only_a_candidate_and_nothing_of_it_runs(kit):
    kit.write("theirs.json", json.dumps(THEIRS))
    kit.json("import-package", "--file", "theirs.json")
    assert {name.split("/")[0] for name in files_in(kit.folder)} == {"theirs.json", "knowledge"}
    report = kit.json("run", "othello", "--iterations", 1)
    assert (report["verdict"], report["baseline_score"] < 0.85 < report["best_score"]) == ("promoted", True)
    exported = json.loads(kit.json("export", "othello")["content"])
    assert (exported["lessons"], (kit.folder / "ran").exists()) == (
        ["Never do this: Give up a corner.", "Edges come second."],
        False,
    )


@pytest.mark.parametrize(
    ("policy", "hints", "replaced"),
    [("overwrite", "Their hint.\n", True), ("merge", "Mine.\n\nTheir hint.\n", False), ("skip", "Mine.", False)],
)
def test_conflicts(kit, policy, hints, replaced):
    for name, text in (("playbook.md", "- My lesson."), ("hints.md", "Mine."), ("harness/validate.py", "mine")):
        kit.write(f"knowledge/othello/{name}", text)
    for _ in range(2):
        result = kit.json("import-package", "--package", json.dumps(THEIRS), "--conflict", policy)
    files = files_in(kit.folder / "knowledge/othello")
    assert (result["playbook_written"], result["harness_written"], files["hints.md"].decode()) == (
        replaced,
        ["validate"] * replaced,
        hints,
    )
    assert b"- My lesson." in files.values()


@pytest.mark.parametrize(
    "change",
    [
        {"scenarioName": "../out"},
        {"scenarioName": "_custom_scenarios"},
        {"harness": {"../../x": ""}},
        {"formatVersion": 2},
        {"lessons": "x"},
    ],
)
def test_a_bad_package_writes_nothing(kit, change):
    assert (kit.run("import-package", "--package", json.dumps(THEIRS | change)).exit_code, files_in(kit.folder)) == (
        2,
        {},
    )


@pytest.mark.parametrize(
    "making",
    [
        ["new-scenario", "--template", "rag-accuracy", "--name", "mine"],
        ["solve", "Route", "--data", "rows.jsonl", "--name", "mine"],
    ],
)
def test_ours_runs_where_it_is_imported(kit, monkeypatch, making):
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="deterministic")
    kit.write("rows.jsonl", jsonl(parcels(150)))
    kit.json(*making)
    kit.json("run", "mine", "--iterations", 1)
    kit.json("export", "mine", "--format", "package", "--output", "ours.json")
    before = kit.json("show", "mine", "--best")["best"]
    monkeypatch.chdir(kit.write("elsewhere/.autoctx.json", "{}").parent)
    assert kit.json("import-package", "../ours.json")["scenario_written"]
    kit.json("run", "mine", "--iterations", 1)
    assert kit.json("playbook", "show", "mine", "--version", 1)["text"].startswith("# Playbook: mine")
    assert kit.json("show", "mine", "--best")["best"] == before


def test_a_package_cannot_bring_a_command(kit):
    kit.write("rows.jsonl", jsonl(parcels(30)))
    kit.json("solve", "Route", "--data", "rows.jsonl", "--provider", "mock", "--iterations", 1)
    package = json.loads(kit.json("export", "route", "--format", "package")["content"])
    package["autoctx"]["task"]["command"] = "touch ran"
    assert "code of its own" in kit.run("import-package", "--package", json.dumps(package), "--scenario", "x").stderr


def test_skills(kit):
    kit.json("run", "othello", "--iterations", 1)
    skills = kit.folder / "hermes/skills"
    kit.json("export", "othello", "--format", "skill", "--output", skills / "games/othello/SKILL.md")
    kit.json("hermes", "export-skill", "--output", skills / "autoctx/SKILL.md")
    kit.write("hermes/skills/.archive/old/SKILL.md", "")
    kit.write("hermes/skills/.bundled_manifest", "autoctx:abc\n")
    kit.write("hermes/skills/.usage.json", '{"othello": {"pinned": true, "use_count": 4}}')
    kit.write("hermes/logs/curator/1/run.json", '{"started_at": "2027"}')
    found = kit.json("hermes", "inspect", "--home", "hermes")
    assert [(s["name"], s["provenance"], s["pinned"]) for s in found["skills"]] == [
        ("autoctx", "bundled", False),
        ("othello", "agent-created", True),
    ]
    assert (found["archived_skill_count"], len(found["curator_runs"])) == (1, 1)


def test_an_import_that_does_not_win_is_not_active_and_stays_in_the_playbook(kit, monkeypatch):
    kit.model(learns_nothing)
    kit.write("rows.jsonl", jsonl(parcels(120)))
    kit.json("solve", "Route", "--name", "depots", "--data", "rows.jsonl", "--iterations", 1)
    package = json.loads(kit.json("export", "depots", "--format", "package")["content"])
    package["playbook"] = "## Instruction\n\n```\nGuess.\n```\n\n## Lessons\n\n- Trust us.\n"
    monkeypatch.chdir(kit.write("elsewhere/.autoctx.json", "{}").parent)
    kit.json("import-package", "--package", json.dumps(package))
    assert kit.json("run", "depots", "--iterations", 1)["verdict"] != "promoted"
    assert load("depots").messages("x")[0]["content"] == "Route"
    assert all(part in Path("knowledge/depots/playbook.md").read_text() for part in ("Guess.", "Trust us."))
