"""The real Claude Code on missions and experiments, and the plugin in it and in Codex. The model is the test server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.backends.test_agents import home, log_in  # noqa: F401
from tests.repositories import BROKEN, FAST, FIXED, SLOW, commit, git, make_dirty
from tests.wires import speaking

pytestmark = pytest.mark.isolated
CONTRIB = Path(__file__).parents[2] / "contrib"


@pytest.fixture
def claude(kit, server, home):  # noqa: F811
    log_in(kit, server, "claude-cli")
    kit.setenv(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    kit.write("home/.gitignore", "*")

    def writes(name, text):
        """It must read a file before it may replace it."""

        def respond(request):
            [tree] = kit.folder.glob("runs/missions/*/tree")
            path, results = str(tree / name), json.dumps(request.body["messages"]).count('"tool_result"')
            steps = [("Read", {"file_path": path}), ("Write", {"file_path": path, "content": text}), None]
            request.body["messages"] = request.body["messages"][:1]
            status, body, headers = speaking("Done.", call=steps[min(results, 2)])(request)
            # It folds together messages, and calls, that have the same id.
            return status, body.replace("msg_1", f"msg_{results}").replace("call_1", f"call_{results}"), headers

        server.respond = respond

    return writes


def run(*command, stdin=""):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_claude_fixes_a_failing_test(kit, claude):
    commit(kit, BROKEN)
    standing = make_dirty(kit)
    before = standing()
    claude("calc.py", FIXED)
    mission = kit.json("mission", "create", "--goal", "Fix it.", "--test-command", "python3 check.py")["id"]
    done = kit.json("mission", "run", "--id", mission, "--provider", "claude-cli", "--max-cost", 5)
    assert (done["status"], git("show", f"{done['branch']}:calc.py"), standing()) == ("completed", FIXED, before)


def test_claude_speeds_up_a_slow_script(kit, claude):
    commit(kit, {"work.py": SLOW})
    claude("work.py", FAST)
    kit.json("experiment", "init", "--name", "Faster", "--metric-name", "time", "--command", "python3 work.py")
    done = kit.json("experiment", "loop", "--provider", "claude-cli", "--max-steps", 1)
    assert (done["kept"], git("show", f"{done['branch']}:work.py")) == (1, FAST)


def test_the_plugin_is_valid_and_its_hooks_fire_in_claude(kit, server, claude):
    commit(kit, {"work.py": SLOW})
    kit.json("experiment", "init", "--name", "Faster", "--metric-name", "time")
    for command in (
        ["validate", CONTRIB],
        ["validate", CONTRIB / "autoresearch"],
        ["marketplace", "add", CONTRIB],
        ["install", "autoresearch@autoctx"],
    ):
        run("claude", "plugin", *command)

    def respond(request):
        if "The experiment is not over" in json.dumps(request.body):
            (kit.folder / ".autoresearch-active").unlink(missing_ok=True)
        return speaking("I will stop.")(request)

    server.respond = respond
    run("claude", "-p", stdin="Hello.")
    first, *_, last = (json.dumps(request.body) for request in server.requests)
    assert ("An experiment is under way here" in first, "autoresearch-create" in first) == (True, True)
    assert "The experiment is not over" in last
    assert "log_experiment" in last


def test_the_plugin_installs_in_codex(home):  # noqa: F811
    run("codex", "plugin", "marketplace", "add", CONTRIB)
    run("codex", "plugin", "add", "autoresearch@autoctx")
    assert "autoresearch" in run("codex", "mcp", "list")
