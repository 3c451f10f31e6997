import json
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from autocontext.sessions import Journal
from tests.project import converse, fill, route_parcels, solved
from tests.servers import announced


def test_the_guard(served):
    def status(path="/api/cockpit/runs", **headers):
        return served.http.get(path, headers=headers).status_code

    assert (status(), status(authorization="Bearer no"), status("/", authorization="")) == (200, 401, 200)
    assert (status(host="other.test"), status("/", host="other.test"), status(origin="http://other.test")) == (403,) * 3
    assert httpx.get(f"{served.url}/api/cockpit/runs?token={served.token}").status_code == 401
    assert served.http.post("/api/tools/compress_text", content=iter([b" " * 10**6] * 11)).status_code == 413
    for address, origin in ((served.events + "x", None), (served.events, "http://other.test")):
        with pytest.raises(InvalidStatus, match=r"40[13]"):
            connect(address, origin=origin)


def test_tools_and_the_cockpit(kit, stage, served):
    solved(kit, stage)
    converse(kit)
    get, post = served.http.get, served.http.post
    assert post("/api/tools/show_run", json={"run_id": "first"}).json() == kit.json("show", "first")
    [listed] = get("/api/cockpit/runs?limit=5").json()
    assert listed == get("/api/cockpit/runs/first/status").json()
    assert get("/api/cockpit/runs?before=first").json() == []
    assert get("/api/cockpit/runs/first/resume").json()["can_resume"] is False
    assert len(get(listed["runtime_session_url"]).json()["events"]) == listed["runtime_session"]["event_count"] == 4
    [session] = get("/api/cockpit/runtime-sessions").json()["sessions"]
    paths = "runs/first/runtime-session", f"runtime-sessions/{session['session_id']}"
    assert [len(get(f"/api/cockpit/{path}/timeline").json()["items"]) for path in paths] == [2, 2]
    assert get("/api/cockpit/runs/first/context-selection").json()["prompts"]
    failures = get("/api/cockpit/runs/absent"), post("/api/tools/login"), post("/api/tools/list_runs", content="[")
    assert [(one.status_code, one.json()["ok"]) for one in failures] == [(404, False), (404, False), (400, False)]


def test_an_upload_is_solved_as_a_job(kit, stage, served):
    route_parcels(kit, stage)
    path = served.http.post("/api/uploads?name=../my rows.jsonl", content=Path("parcels.jsonl").read_bytes()).json()[
        "path"
    ]
    started = served.http.post(
        "/api/tools/solve_scenario?wait=0", json={"goal": "Route", "data": path, "iterations": 6}
    )
    job = served.http.post("/api/tools/get_job", json={"job_id": started.json()["job_id"]}).json()
    assert (started.status_code, job["result"]["verdict"]) == (202, "promoted")
    assert Path(path).is_relative_to(kit.folder / "runs/uploads")


def heard(socket):
    while True:
        yield json.loads(socket.recv(20))


def until(socket, event):
    return next(envelope for envelope in heard(socket) if envelope["event"] == event)


def test_another_process_is_heard_and_a_client_that_comes_back_misses_nothing(kit, stage, served):
    with connect(served.events) as socket:
        assert until(socket, "hello")["payload"] == {"seq": 0}
        report = solved(kit, stage)
        seen = [until(socket, "run_started")]
    converse(kit)
    with connect(f"{served.events}&after={seen[0]['seq']}") as socket:
        seen += takewhile(lambda envelope: envelope["channel"] != "runtime_session", heard(socket))
        later = until(socket, "runtime_session_event")
    names = [envelope["event"] for envelope in seen]
    assert names == ["run_started", "hello", *["generation_completed"] * report["generations"], "run_completed"]
    assert (later["payload"]["session_id"], later["payload"]["event"]["eventType"]) == (
        "run:first:runtime",
        "tool_call",
    )


def test_a_client_that_does_not_read_stalls_nobody_and_loses_nothing(kit, served):
    journal = Journal(kit.app().store)
    with connect(served.events, max_queue=1, compression=None) as slow, connect(served.events) as quick:
        for socket in (slow, quick):
            until(socket, "hello")
        for _ in range(600):
            journal.note("test", "bulk", {"text": "x" * 50_000})
        for socket in (quick, slow):
            assert [until(socket, "bulk")["seq"] for _ in range(600)] == list(range(1, 601))


def test_control_over_the_socket(kit, stage, served):
    route_parcels(kit, stage, 0.05)
    with connect(served.events) as socket:

        def order(kind, **arguments):
            socket.send(json.dumps({"type": kind, "id": kind, "arguments": arguments}))
            return next(one["payload"] for one in heard(socket) if one["event"] in ("ack", "error"))

        run = order("start_solve", goal="Route", data="parcels.jsonl", name="depots", concurrency=1)["subject"]
        assert order("inject_hint", scenario="depots", text="Look at the cargo.")["status"] == "completed"
        assert order("pause", run_id=run)["result"]["status"] == "paused"
        assert order("resume", run_id=run)["subject"] == run
        assert order("cancel", run_id=run)["result"]["status"] == "canceled"
        assert "expected one of" in order("dance")["error"]
    assert "cargo" in kit.json("hints", "show", "depots")["text"]


def test_stopping_the_server_leaves_its_run_to_be_resumed(kit, stage):
    route_parcels(kit, stage, 0.05)
    with announced("serve", "--port", "0", "--json") as said:
        given = {"goal": "Route", "data": "parcels.jsonl", "concurrency": 1}
        httpx.post(
            f"{said['url']}/api/tools/solve_scenario?wait=2",
            json=given,
            headers={"authorization": f"Bearer {said['token']}"},
        )
    assert kit.json("list")["runs"][0]["status"] == "interrupted"


@pytest.mark.slow
def test_schemathesis(kit, stage):
    """The tools that run a caller's commands or an agent's, or that wait or search for long, get no made-up input."""
    fill(kit, stage)
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="deterministic", PATH="/usr/bin:/bin")
    left_out = "experiment|^(run|resume)_|create_mission|solve_scenario|shrink|_context$|sandbox_run|list_events"
    left_out += "|simulate$|investigate|_output|create_agent_task|list_models|list_providers"
    with announced("serve", "--port", "0", "--json") as said:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{said['url']}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {said['token']}", "--exclude-operation-id-regex", left_out]
        # Whether an id exists or a pair of options agrees is more than a schema can say.
        command += ["--exclude-checks", "positive_data_acceptance", "--phases", "coverage,fuzzing"]
        done = subprocess.run(
            [*command, "--max-examples", "10", "--seed", "0", "--no-color"], capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-20_000:]
