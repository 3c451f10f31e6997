import csv
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server import completion
from tests.stage import call, calls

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


RUNTIME = {
    "basics.py": ([call("stock", item="kettle"), "Twelve.", '{"item": "kettle", "quantity": 12}'], "quantity=12"),
    "tools.py": (
        [calls(("clock_today", {}), ("load_skill", {"name": "haiku"}), ("search_documents", {"query": "opens"}))],
        "clock_today gave: 20|name a season|shuts at five",
    ),
    "approvals.py": ([call("refund", customer="ada", euros=20)], "input_required\nApproving|20 euros to ada"),
    "grants.py": ([call("shell", command="deploy 1.4.0")], "1.4.0 with [redacted]|child_task_completed"),
    "sandbox.py": (
        [call("edit_file", path="greet.sh", old="Helo", new="Hello"), call("shell", command="sh greet.sh")],
        "Hello\n[exit status 0]|Yours: echo Helo|The agent's: echo Hello",
    ),
    "flows.py": ([], "trimmer is done|A QUIET KETTLE|2 reviews"),
    "improving.py": (None, "Promoted|Score: 1"),
    "spans.py": ([], "chat m\ninvoke_agent greeter"),
    '-m autocontext agent run support --payload {"message":"Hello"}': (["Welcome."], "Welcome."),
}


@pytest.mark.slow
@pytest.mark.parametrize("example", RUNTIME)
def test_the_runtime_examples(kit, stage, server, example):
    script, expected = RUNTIME[example]
    stage.trust_descriptions() if script is None else stage.script(*script)
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL=server.url, AUTOCONTEXT_AGENT_DEFAULT_MODEL="m")
    folder = shutil.copytree(EXAMPLES / "runtime", kit.folder / "runtime")
    done = subprocess.run([sys.executable, *example.split()], cwd=folder, capture_output=True, text=True)
    assert [part for part in expected.split("|") if part not in done.stdout] == [], done.stdout + done.stderr
    assert done.returncode == 0
