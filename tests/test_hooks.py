"""Each hook, used by a plugin from outside."""

import json
import sys

import pytest

from autocontext.hooks import Hooks
from tests import outsider
from tests.repositories import commit
from tests.world import jsonl, parcels

HOOKS = [name for name in vars(Hooks) if not name.startswith("_")]
SOLVE = "solve", "Ask for tea.", "--data", "rows.jsonl", "--scorer", "polite"


@pytest.fixture(autouse=True)
def installed(kit):
    kit.write("site/outsider-1.dist-info/METADATA", "Name: outsider\nVersion: 1")
    kit.write("site/outsider-1.dist-info/entry_points.txt", "[autocontext]\noutsider = tests.outsider")
    sys.path.append(str(kit.folder / "site"))
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="parrot")
    kit.write("rows.jsonl", jsonl(parcels(120)))


def test_it_uses_them_all(kit):
    [listed] = (plugin for plugin in kit.json("plugins")["plugins"] if plugin["name"] == "outsider")
    assert {*listed["offers"], "sections", "on_event"} == set(HOOKS)


def test_operations_commands_and_sections(kit):
    assert (kit.json("greet", "--who", "Ada"), kit.run("wave").stdout) == ({"text": "hello Ada"}, "o/\n")
    assert kit.run("--help").stdout.partition("Manners:")[2].split()[0] == "greet"


def test_providers_scorers_proposers_and_events(kit):
    outsider.heard.clear()
    assert kit.json(*SOLVE, "--static")["verdict"] == "promoted"
    assert {"run_start", "before_provider_request", "run_end"} <= set(outsider.heard)


def test_scenario_sources_and_kinds(kit):
    assert kit.json("run", "tea-room", "--iterations", 1)["verdict"] == "promoted"


def test_interceptors(kit):
    app = f"{sys.executable} -S -c 'import os; print(os.environ[\"SAID\"])'"
    assert kit.json(*SOLVE, "--app", app)["verdict"] == "promoted"


def test_trainers(kit):
    found = kit.json("train", "--scenario", "tea", "--dataset", "rows.jsonl", "--backend", "finishing-school")
    assert (found["provider"], found["model"]) == ("parrot", "after-120-lessons")


def test_couriers(kit):
    job = kit.json("queue", "greet")
    kit.run("worker", "--once")
    assert kit.json("wait", job["task_id"])["result"] == {"text": "hello the footman"}


def test_detectors(kit):
    commit(kit, {"app.py": "import butlers\n\njeeves = butlers.Butler()\n"})
    assert "instrument_butlers(butlers.Butler())" in kit.run("instrument").stdout


def test_subjects(kit):
    assert "Ada came to tea" in kit.run("analyze", "--id", "Ada", "--type", "guest").stdout


def test_evidence(kit):
    model = kit.model(lambda request: "{}")
    kit.run("investigate", "-d", "Guests leave", "--include", "guestbook")
    assert "guestbook" in json.dumps([message.content for message in model.requests[0].messages])
