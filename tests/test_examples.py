import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.server import completion

EXAMPLES = Path(__file__).parents[1] / "contrib/examples"
COMMANDS = re.findall(r"^autoctx (.*)", (EXAMPLES / "agents/README.md").read_text(), re.MULTILINE)
TEAMS = dict(csv.reader((EXAMPLES / "tickets/tickets.csv").read_text().splitlines()))


def coachable(request):
    """Summarises by repeating, and routes rightly once its prompt has been added to."""
    system, user = (message["content"] for message in request.body["messages"][:2])
    if "adding one lesson" in system:
        placed = ', "component": "choose"' * ("component" in system)
        return completion(f'{{"diagnosis": "", "lesson": "Read the whole message.", "replaces": ""{placed}}}')
    if system.startswith("Say in one"):
        return completion(user)
    return completion(TEAMS[user] if "Guidelines" in system or "Similar examples" in system else "docks")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: shlex.split(command)[3])
def test_each_way_to_bring_an_agent(kit, server, monkeypatch, command):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, kit.folder / "examples") / "agents")
    server.respond = coachable
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL=f"{server.url}/v1", AUTOCONTEXT_AGENT_DEFAULT_MODEL="m")
    report = kit.json(*shlex.split(command), "--iterations", 1, "--max-calls", 100)
    assert (report["verdict"], report["best_score"]) == ("promoted", 1)
