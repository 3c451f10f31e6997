import json
import shlex
import sys

import psutil
import pytest

from autocontext.calls import create_provider
from autocontext.errors import BudgetError, CallError, ProviderError, RejectedError
from tests.backends.test_mocked import relay
from tests.wires import speaking
from tests.world import jsonl, parcels

HANGS = """
import subprocess, sys, time
children = [subprocess.Popen(["sleep", "60"], start_new_session=alone) for alone in (False, True)]
open(sys.argv[1], "w").write(" ".join(str(child.pid) for child in children))
time.sleep(60)
"""


@pytest.mark.parametrize("name", ["claude-cli", "codex", "gemini-cli", "cursor-cli", "pi", "pi-rpc", "acp", "command"])
def test_a_hung_program_is_killed_with_its_children(kit, name):
    command = shlex.join([sys.executable, "-S", "-c", HANGS, str(kit.folder / "pids")])
    with create_provider(name, command=command, timeout=0.7) as client, pytest.raises(CallError, match="was killed"):
        client.complete("Hi")
    pids = map(int, (kit.folder / "pids").read_text().split())
    assert [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"] == []


COUNTS = """
print('{"type": "turn.completed", "usage": {"input_tokens": 200000, "output_tokens": 100000}}')
print('{"type": "result", "status": "success", "stats": {"input_tokens": 200000, "total_tokens": 300000}}')
"""


@pytest.mark.parametrize(("name", "model"), [("codex", "gpt-5.5"), ("gemini-cli", "gemini-3.8-flash")])
def test_an_agent_that_counts_only_tokens_is_priced_by_its_model(kit, name, model):
    command = shlex.join([sys.executable, "-S", "-c", COUNTS])
    with create_provider(name, command=command, model=model, max_cost=0.5) as client:
        assert client.complete("Hi", workspace=kit.folder).cost_usd > 0.5
        with pytest.raises(BudgetError):
            client.complete("Hi", workspace=kit.folder)
    with create_provider(name, command=command) as client:
        assert client.complete("Hi", workspace=kit.folder).cost_usd is None


def test_a_missing_program_says_how_to_get_it(kit):
    kit.setenv(PATH=str(kit.folder))
    with create_provider("codex") as client, pytest.raises(ProviderError, match="npm install"):
        client.complete("Hi")


def test_a_command_runs_in_an_empty_folder_without_our_keys(kit):
    kit.write("show.py", "import os; print(os.listdir(), os.environ.get('AUTOCONTEXT_COACH_API_KEY'))")
    kit.setenv(AUTOCONTEXT_AGENT_COMMAND=f"{sys.executable} show.py", AUTOCONTEXT_COACH_API_KEY="ours")
    assert create_provider("custom").complete("Hi").text == "[] None"


def test_cursor_is_denied_every_tool(kit, server):
    server.respond = speaking()
    create_provider("cursor-cli", command=relay("cursor-cli", server), model="--force").complete("Hi")
    seen = server.requests[0].body
    assert ({"--mode=ask", "--model=--force"} <= set(seen["argv"]), "Shell(*)" in seen["denied"]) == (True, True)


@pytest.mark.parametrize(
    ("kind", "path", "in_workspace", "decision"),
    [
        ("edit", "a.txt", True, "allow_once"),
        ("edit", "../a.txt", True, "reject_once"),
        ("execute", "a.txt", True, "reject_once"),
        ("read", "a.txt", False, "reject_once"),
    ],
)
def test_an_acp_agent_may_only_work_on_a_workspaces_files(kit, server, kind, path, in_workspace, decision):
    server.respond = speaking(call=(kind, {"path": path}))
    client = create_provider("acp", command=relay("acp", server))
    assert client.complete("Hi", workspace=kit.folder if in_workspace else "").text == decision
    assert server.requests[0].body["mode"] == ("default" if in_workspace else "ask")


def test_an_acp_agent_that_uses_a_tool_unasked_is_stopped(kit, server):
    server.respond = speaking(call=("unasked", {}))
    with pytest.raises(CallError, match="used a tool"):
        create_provider("acp", command=relay("acp", server)).complete("Hi")


def test_an_acp_session_is_resumed_where_that_is_advertised(kit, server):
    server.respond = speaking("Again.")
    assert create_provider("acp", command=relay("acp", server)).complete("Hi", session="s9").text == "Again."
    assert server.requests[0].body["session"] == "s9"
    with pytest.raises(RejectedError, match="cannot resume"):
        create_provider("acp", command=relay("acp", server) + " --forgetful").complete("Hi", session="s9")


def claude_reporting(usd):
    result = {"type": "result", "subtype": "success", "result": "Hello.", "total_cost_usd": usd}
    return shlex.join([sys.executable, "-S", "-c", f"print({json.dumps(result)!r})"])


def test_the_cost_that_an_agent_reports_is_held_to_the_default_ceiling(kit):
    preset = {"provider": "claude-cli", "command": claude_reporting(6)}
    kit.setenv(AUTOCONTEXT_PRESETS=str(kit.write("presets.yaml", json.dumps({"provider_presets": {"dear": preset}}))))
    kit.write("rows.jsonl", jsonl(parcels(40)))
    assert kit.json("solve", "Route", "--data", "rows.jsonl", "--provider", "dear", "--concurrency", 1)["calls"] == 1
    with create_provider("dear", max_cost=5) as client:
        assert client.complete("Hi").cost_usd == 6
        with pytest.raises(BudgetError):
            client.complete("Hi")


def test_a_cost_ceiling_is_not_kept_blindly(kit):
    silent = create_provider("claude-cli", command=claude_reporting(None), max_cost=1)
    with silent, pytest.raises(ProviderError, match="reported no cost"):
        silent.complete("Hi")
