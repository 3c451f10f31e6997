"""Real processes, real signals, and HTTP to a loopback server."""

import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from autocontext import evolve
from autocontext.errors import InputError, ProviderError
from autocontext.knowledge import load
from autocontext.models import Message, Request
from tests.server import completion, failure
from tests.world import learns_from_lessons, parcels

KEY = "a-very-secret-key-0123"


def answer(request):
    return completion(learns_from_lessons(Request(tuple(Message(**turn) for turn in request.body["messages"]))))


@pytest.fixture(autouse=True)
def served(kit, server):
    server.respond = answer
    kit.setenv(
        AUTOCONTEXT_AGENT_BASE_URL=server.url, AUTOCONTEXT_AGENT_DEFAULT_MODEL="m", AUTOCONTEXT_AGENT_API_KEY=KEY
    )


def start_and_hold(server, arguments, after):
    """Start a run, and return once the server is sitting on its requests."""
    holding, release = threading.Event(), threading.Event()

    def respond(request):
        if len(server.requests) > after:
            holding.set()
            release.wait(60)
        return answer(request)

    server.respond = respond
    command = [sys.executable, "-m", "autocontext", *arguments, "--run-id", "job", "--json"]
    process = subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert holding.wait(60), process.communicate()
    return process, release


@pytest.mark.parametrize(
    ("stop", "share"), [(signal.SIGKILL, 0.02), (signal.SIGKILL, 0.5), (signal.SIGTERM, 0.7), (signal.SIGINT, 0.95)]
)
def test_resume_repeats_only_the_calls_in_flight(kit, server, monkeypatch, solve, stop, share):
    kit.setenv(AUTOCONTEXT_RUNS_ROOT="whole", AUTOCONTEXT_KNOWLEDGE_ROOT="whole")
    whole = kit.json(*solve)
    kit.setenv(AUTOCONTEXT_RUNS_ROOT="broken", AUTOCONTEXT_KNOWLEDGE_ROOT="broken")
    server.requests.clear()
    process, release = start_and_hold(server, solve, after=share * whole["calls"])
    process.send_signal(stop)
    _, said = process.communicate(timeout=60)
    release.set()
    assert kit.json("status", "job")["status"] == "interrupted"
    assert stop == signal.SIGKILL or (process.returncode, "autoctx resume job" in said) == (130, True)
    assert kit.run("show", "job", "--best").stdout.startswith("Unproven")

    (kit.folder / "parcels.jsonl").unlink()
    monkeypatch.delenv("AUTOCONTEXT_AGENT_BASE_URL")
    resumed = kit.json("resume", "job")
    assert all(
        resumed[key] == whole[key] for key in ("verdict", "best_score", "baseline_score", "changes", "confidence")
    )
    sent = Counter(json.dumps(request.body) for request in server.requests)
    assert len(sent) == whole["calls"]
    assert sent.total() - len(sent) <= resumed["unanswered_calls"] <= 8
    assert kit.json("resume", "job") == resumed


def test_two_processes_cannot_own_one_run_and_a_third_can_watch(kit, server, solve):
    process, release = start_and_hold(server, solve, after=20)
    assert kit.json("list")["runs"][0]["status"] == "running"
    assert "already running" in kit.run("resume", "job").stderr
    assert "already running" in kit.run(*solve, "--run-id", "job").stderr
    release.set()
    watched = kit.run("watch", "job", "--json")
    report = json.loads(process.communicate(timeout=60)[0])
    assert json.loads(watched.stdout)["verdict"] == report["verdict"] == "promoted"
    assert watched.stderr.count("Generation") == report["generations"]
    assert "Run job exists" in kit.run(*solve, "--run-id", "job").stderr


def test_a_run_that_failed_on_its_key_resumes_and_the_key_is_nowhere(kit, server, solve):
    kit.setenv(AUTOCONTEXT_LOG_LEVEL="debug")
    server.replies(
        completion(f"Your key is {KEY}"), failure(503, KEY, retry_after_ms=1), failure(401, f"Bad key {KEY}")
    )
    failed = kit.run(*solve, "--run-id", "job", "--concurrency", 1, "--prompt-text", f"Name the depot. {KEY}")
    assert (failed.exit_code, len(server.requests), kit.json("list")["runs"][0]["status"]) == (3, 3, "failed")
    server.respond = answer
    resumed = kit.run("resume", "job")
    assert resumed.stdout.startswith("Promoted")
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in failed.output + resumed.output
    assert not [path for path in kit.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_in_python_with_rows_and_a_function(kit, server):
    def same(output, expected):
        return output == expected

    assert evolve.plan("Name the depot.", parcels(150), scorer=same).rows == 150
    server.replies(failure(401))
    with pytest.raises(ProviderError, match="Check the API key"):
        evolve.solve("Name the depot.", parcels(150), scorer=same, name="depots", static=True)
    server.respond = answer
    with pytest.raises(InputError, match="Pass it again"):
        evolve.resume("depots")
    assert evolve.resume("depots", scorer=same).verdict == "promoted"
    assert load("depots").proven


def test_results_are_utf_8_in_any_locale(kit, solve):
    kit.json(*solve, "--prompt-text", "Name the 倉庫.", "--iterations", 1)
    kit.setenv(PYTHONIOENCODING="cp1252")
    exported = subprocess.run(
        [sys.executable, "-m", "autocontext", "export", "depots"], capture_output=True, check=True
    )
    assert "倉庫" in exported.stdout.decode()
