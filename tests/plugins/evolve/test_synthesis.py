import json
import re

import pytest

from autocontext.knowledge import load
from tests.world import CARGOES, DEPOTS, cargo_in, learns_from_lessons

SOLVE = ("solve", "Name the depot.", "--name", "depots")


def drafts_and_judges(request):
    system, last = request.messages[0].content, request.messages[-1].content
    if system.startswith("You design"):
        return json.dumps({"rubric": "The right depot.", "kinds": CARGOES})
    if system.startswith("You write test"):
        return json.dumps({"inputs": [f'=Parcel {number}, "full" of {cargo_in(last)}' for number in range(20)]})
    if "impartial judge" in system:
        [output] = re.findall(r"<output-\w+>\n(.*)", last)
        return json.dumps({"reasoning": "Compared.", "score": int(output == DEPOTS[cargo_in(last)])})
    return learns_from_lessons(request)


@pytest.fixture
def provider(kit):
    return kit.model(drafts_and_judges)


def test_a_goal_alone_is_solved_on_drafted_cases_and_says_so(kit, provider):
    report = kit.json(*SOLVE)
    assert (report["verdict"], report["synthetic"], report["calls"]) == ("promoted", True, len(provider.requests))
    assert "The evidence is synthetic" in kit.run("show").stdout
    assert load("depots").task.synthetic
    assert '\n"=' not in (kit.folder / "scenarios/depots/cases.csv").read_text()
    assert any(request.messages[-1].content.startswith("=Parcel") for request in provider.requests)


def test_edits_to_the_drafts_are_used_and_kept(kit, provider):
    kit.json(*SOLVE, "--iterations", 1)
    kit.write("scenarios/depots/rubric.md", "My own rubric.")
    cases = kit.folder / "scenarios/depots/cases.csv"
    cases.write_text(cases.read_text() + "A crate of eggs\n")
    assert kit.json(*SOLVE, "--dry-run")["rows"] == 121
    kit.json("run", "depots", "--iterations", 1)
    assert any("My own rubric." in request.messages[1].content for request in provider.requests)


def test_a_dry_run_or_a_mistake_drafts_nothing(kit, provider):
    assert "will first draft" in kit.run(*SOLVE, "--dry-run").stdout
    assert kit.run(*SOLVE, "--prompt", "absent.txt").exit_code == 2
    assert (provider.requests, list(kit.folder.iterdir())) == ([], [])


def test_a_model_that_cannot_draft_saves_nothing(kit):
    kit.model(
        lambda request: (
            json.dumps({"inputs": ["same"]}) if "inputs" in str(request.schema) else drafts_and_judges(request)
        )
    )
    assert "could not draft" in kit.run(*SOLVE).stderr
    assert not (kit.folder / "scenarios").exists()
