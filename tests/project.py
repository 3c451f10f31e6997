"""A project with something of every kind in it, whose model is the test server."""

import json
import time
from types import SimpleNamespace

from autocontext.production_traces import write_jsonl
from autocontext.sessions import SessionLog
from autocontext.simulate.specs import EXAMPLE
from tests.repositories import BROKEN, FIXED, commit
from tests.stage import spoken
from tests.traffic import trace
from tests.world import jsonl, learns_from_lessons, parcels

HOSTILE = '<img src=x onerror="document.title=1">[bold]\x1b[2J'


def route_parcels(kit, stage, seconds=0.0):
    def respond(request):
        time.sleep(seconds)
        messages = [SimpleNamespace(**message) for message in request.body["messages"]]
        return spoken(request, learns_from_lessons(SimpleNamespace(messages=messages)))

    stage.configure(kit)
    stage.server.respond = respond
    kit.write("parcels.jsonl", jsonl(parcels(200)))


def solved(kit, stage, goal="Name the depot."):
    route_parcels(kit, stage)
    return kit.json(
        "solve", goal, "--data", "parcels.jsonl", "--name", "depots", "--run-id", "first", "--iterations", 8
    )


def converse(kit, session="run:first:runtime"):
    log = SessionLog(kit.app().store, session)
    asked = log.prompted(f"Where is parcel 7? {HOSTILE}", "competitor")
    called = {"toolName": "find", "callId": "1", "argsSummary": '{"parcel": 7}'}
    log.append("tool_call", called | {"phase": "start"})
    log.append("tool_call", called | {"phase": "error", "error": "No such parcel."})
    log.answered(asked, "It is lost.", {})


def fill(kit, stage):
    """Returns the ids that it made."""
    commit(kit, BROKEN | {"size": "100"})
    stage.configure(kit)
    stage.edit({"calc.py": FIXED})
    checked = "--test-command", "python3 check.py", "--sandbox", "none"
    mission = kit.json("mission", "create", "--goal", f"Fix the sum. {HOSTILE}", *checked)["id"]
    kit.json("mission", "run", "--id", mission)
    benchmark = "--metric-name", "size", "--metric-unit", "kb", "--command", 'echo "METRIC size=$(cat size)"'
    kit.json("experiment", "init", "--name", "A smaller bundle", *benchmark, "--scope", "size")
    for size, status in ((100, "keep"), (110, "discard"), (80, "keep")):
        kit.write("size", str(size))
        kit.json("experiment", "run")
        kit.json("experiment", "log", "--status", status, "--description", f"Try {size}")
    solved(kit, stage, f"Name the depot. {HOSTILE}")
    converse(kit)
    write_jsonl(traces := [trace(f"Where is my order? {HOSTILE}", "It ships today.", system="Be brief."), trace()])
    kit.json("traces", "ingest")
    simulation = kit.json("simulate", "--spec", EXAMPLE, "--sweep", "max_escalations=1:5", "--save-as", "desk")["id"]
    [_, finalist] = (row["id"] for row in kit.json("candidate", "list")["candidates"])
    kit.write("patches.json", json.dumps([{"filePath": "a", "operation": "create", "unifiedDiff": ""}]))
    proposed = "--finding", "f", "--surface", "prompt", "--summary", "s", "--rollback", "r", "--patches", "patches.json"
    proposal = kit.json("harness", "proposal", "create", *proposed)["proposal"]["id"]
    return SimpleNamespace(
        mission=mission, trace=traces[0]["traceId"], simulation=simulation, finalist=finalist, proposal=proposal
    )
