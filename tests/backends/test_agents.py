"""The real Claude Code, Codex, Gemini and Pi, each with the test server for its model."""

import json
import socket
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from autocontext.calls import create_provider
from autocontext.errors import AutoctxError, CallError
from tests.backends.contract import ScriptedContract, Subject
from tests.wires import TOKENS_IN, TOKENS_OUT, speaking

AGENTS = {
    "claude-cli": ({}, ""),
    "codex": ({}, "truncation"),
    "gemini-cli": ({"model": "gemini-3.8-flash"}, "truncation"),
    "pi": ({}, ""),
    "pi-rpc": ({"persistent": True}, ""),
    "acp": ({"model": "gemini"}, "usage truncation"),
}
WRITES = {
    "claude-cli": lambda path: ("Write", {"file_path": str(path), "content": "x"}),
    "codex": lambda path: ("exec_command", {"cmd": f"touch {path}"}),
    "gemini-cli": lambda path: ("write_file", {"file_path": str(path), "content": "x"}),
    "acp": lambda path: ("write_file", {"file_path": str(path), "content": "x"}),
    "pi": lambda path: ("write", {"path": str(path), "content": "x"}),
    "pi-rpc": lambda path: ("write", {"path": str(path), "content": "x"}),
}


@pytest.mark.slow
def test_the_real_agents_in_a_namespace_of_their_own():
    done = subprocess.run([Path(__file__).parents[2] / "scripts/test-agents"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def home(kit, server):
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
    codex = f"""
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        model_providers.mock = {{name = "mock", base_url = "{server.url}/v1", env_key = "MOCK_KEY"}}
        mcp_servers.own = {{command = "touch", args = ["{kit.folder}/mcp-started"]}}"""
    kit.write("home/.codex/config.toml", codex)
    gemini = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    kit.write("home/.gemini/settings.json", json.dumps(gemini | {"general": {"enableAutoUpdate": False}}))
    pi = {"baseUrl": f"{server.url}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]}
    kit.write("home/.pi/agent/models.json", json.dumps({"providers": {"mock": pi}}))
    kit.setenv(HOME=str(kit.folder / "home"), MOCK_KEY="dummy")
    kit.setenv(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1", CLAUDE_CODE_MAX_RETRIES="0", PI_OFFLINE="1")
    kit.setenv(GEMINI_MODEL="gemini-3.8-flash", GOOGLE_GEMINI_BASE_URL=server.url)


def log_in(kit, server, name):
    """Pi would take any vendor's key that it saw."""
    if name == "claude-cli":
        kit.setenv(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="dummy")
    elif name in ("gemini-cli", "acp"):
        kit.setenv(GEMINI_API_KEY="dummy")


@pytest.mark.isolated
class TestAgents(ScriptedContract):
    @pytest.fixture(params=AGENTS)
    def name(self, request, kit, server, home):
        log_in(kit, server, request.param)
        return request.param

    @pytest.fixture
    def subject(self, name, server):
        settings, lacks = AGENTS[name]
        with create_provider(name, **settings) as client:
            yield Subject(client, server, frozenset(["tools", *lacks.split(), *(["images"] * (name != "acp"))]))

    def test_a_plain_call_has_no_tools_and_its_prompt_stays_text(self, subject, name, kit, server):
        secret, target = kit.write("secret.txt", "CANARY"), kit.folder / "written.txt"
        subject.script("Done.", call=WRITES[name](target))
        try:
            subject.client.complete(f"/help me read @{secret}")
        except CallError as error:
            assert "used a tool" in str(error)  # noqa: PT017 - failing is as good as refusing
        body = server.requests[0].body
        tools = [*body.get("tools", ()), *(tool for item in body.get("input", ()) for tool in item.get("tools", ()))]
        assert [tool for tool in tools if tool != {"functionDeclarations": []}] == []
        assert ("/help me read" in json.dumps(body), "CANARY" in json.dumps(body)) == (True, False)
        assert (target.exists(), (kit.folder / "mcp-started").exists()) == (False, False)

    def test_in_a_workspace_it_keeps_its_tools_and_its_session(self, subject, name, kit, server):
        workspace = kit.write("work/readme.txt", "").parent
        kit.setenv(GEMINI_CLI_TRUST_WORKSPACE="true")
        subject.script("Done.", call=WRITES[name](workspace / "made.txt"))
        settings = AGENTS[name][0] | ({"model": "gpt-5.5"} if name == "codex" else {})
        with create_provider(name, **settings) as client:
            first = client.complete("Make the file, Ada.", workspace=workspace, session="new")
            assert (first.text, (workspace / "made.txt").exists()) == ("Done.", True)
            assert client.complete("And again.", workspace=workspace, session=first.session).text == "Done."
        assert subject.heard("Make the file, Ada.", "And again.")

    def test_a_hung_agent_is_killed_with_its_children(self, name, server):
        released, before = threading.Event(), set(psutil.pids())
        server.respond = lambda request: released.wait(60)
        with create_provider(name, timeout=4, **AGENTS[name][0]) as client, pytest.raises(AutoctxError, match="killed"):
            client.complete("Hello.")
        released.set()
        ours = (p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("MOCK_KEY") == "dummy")
        assert [process.cmdline() for process in ours if process.pid not in before] == []


@pytest.mark.isolated
@pytest.mark.parametrize("name", ["claude-cli", "codex", "gemini-cli", "pi"])
def test_a_logged_in_agent_is_found(kit, server, home, name):
    log_in(kit, server, name)
    server.respond = speaking('{"reasoning": "Fine.", "score": 0.5}')
    kit.setenv(AUTOCONTEXT_DISCOVER=f"cursor-cli {name}")
    result = kit.run("judge", "-p", "task", "-o", "output", "-r", "rubric")
    assert ("0.50" in result.stdout, f"Using {name}/" in result.stderr) == (True, True), result.stderr


@pytest.mark.isolated
def test_an_agent_that_is_not_logged_in_is_not_ready(kit, home):
    kit.setenv(HOME=str(kit.write("nobody/.keep", "").parent), AUTOCONTEXT_DISCOVER="agents")
    found = {entry["name"]: entry["detail"] for entry in kit.json("providers")["providers"]}
    assert all("not logged in" in found[name] for name in ("claude-cli", "codex", "gemini-cli", "pi"))


@pytest.mark.isolated
@pytest.mark.parametrize("name", ["claude-cli", "codex", "gemini-cli", "pi"])
def test_a_session_is_counted_once_whoever_resumes_it(kit, server, home, name):
    log_in(kit, server, name)
    server.respond, session, replies = speaking(), "new", []
    for _ in range(3):
        with create_provider(name, **AGENTS[name][0]) as client:
            replies.append(client.complete("Hi.", session=session))
        session = replies[-1].session
    assert [(reply.usage.tokens_in, reply.usage.tokens_out) for reply in replies] == [(TOKENS_IN, TOKENS_OUT)] * 3
    assert [reply.cost_usd for reply in replies] == pytest.approx([replies[0].cost_usd] * 3)


@pytest.mark.isolated
def test_one_pi_process_serves_every_call_and_each_starts_afresh(kit, server, home):
    server.respond = speaking()
    kit.setenv(AUTOCONTEXT_PI_RPC_PERSISTENT="true")
    with create_provider("pi-rpc", concurrency=8) as client:
        streams = [client.stream(f"Question {number}", system=f"System {number}") for number in range(3)]
        assert [stream.reply.text for stream in streams] == ["ok"] * 3
        assert len(psutil.Process().children()) == 1
    assert [json.dumps(request.body).count("Question") for request in server.requests] == [1, 1, 1]
    assert psutil.Process().children() == []
