import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook

from autocontext.monitors.records import SCHEMA
from tests.server import Server, failure
from tests.world import jsonl, learns_from_lessons, learns_nothing, parcels

SOLVE = "solve", "Route", "--name", "depots", "--data", "rows.jsonl", "--static"


@pytest.fixture(autouse=True)
def rows(kit):
    kit.write("rows.jsonl", jsonl(parcels(120)))


def watch(kit, name, *options):
    return kit.json("monitor", "add", name, "--on", *options)


def fired(kit):
    return sorted(alert["monitor"] for alert in kit.json("monitor", "check")["alerts"])


def test_each_condition_tells_of_each_run_once(kit):
    kit.model(learns_from_lessons, usd_per_token=1e-6)
    kit.json(*SOLVE, "--name", "earlier", "--iterations", 1)
    watch(kit, "high", "score", "--threshold", 0.9)
    watch(kit, "low", "score", "--threshold", 0.5, "--below")
    watch(kit, "stuck", "stall", "--threshold", 3, "--scenario", "flat")
    watch(kit, "dear", "spend", "--threshold", 1e-4, "--scenario", "depots")
    watch(kit, "ruinous", "spend", "--threshold", 5)
    watch(kit, "broken", "error")
    watch(kit, "done", "completion")
    assert fired(kit) == []

    kit.json(*SOLVE)
    assert (fired(kit), fired(kit)) == (["dear", "done", "high"], [])
    kit.model(learns_nothing)
    kit.json(*SOLVE, "--name", "flat", "--model", "other", "--iterations", 4)
    assert fired(kit) == ["done", "low", "stuck"]
    kit.model(lambda request: {}["oops"])
    kit.run(*SOLVE, "--name", "bad", "--model", "third")
    assert (fired(kit), "oops" in kit.json("monitor", "alerts", "broken")["alerts"][0]["message"]) == (["broken"], True)


def test_a_name_that_no_scenario_can_have_is_refused(kit):
    assert "A scenario's name" in kit.run("monitor", "add", "m", "--on", "error", "--scenario", "two words").stderr
    assert kit.json("monitor", "list")["monitors"] == []


def test_wait_has_honest_exit_codes(kit):
    def code(*words):
        return kit.run("wait", *words).exit_code

    kit.model(learns_from_lessons)
    watch(kit, "done", "completion")
    assert (code("done", "--timeout", 0.3), code("nothing"), code("task-0")) == (124, 2, 2)
    kit.json(*SOLVE, "--run-id", "good", "--iterations", 1)
    kit.model(lambda request: {}["oops"])
    kit.run(*SOLVE, "--run-id", "bad", "--model", "other")
    watch(kit, "late", "error", "--id", "bad")
    assert [code(one, "--timeout", 5) for one in ("done", "good", "bad", "late")] == [0, 0, 1, 0]


def test_a_run_that_falls_silent_or_is_killed_is_noticed(kit, stage):
    released = threading.Event()
    stage.configure(kit)
    stage.improvise(lambda said: released.wait(30) and "west")
    watch(kit, "quiet", "silence", "--threshold", 0.5)
    watch(kit, "broken", "error")
    with subprocess.Popen([sys.executable, "-m", "autocontext", *SOLVE]) as run:
        assert "silent" in kit.json("wait", "quiet", "--timeout", 30)["text"]
        run.kill()
    released.set()
    assert fired(kit) == ["broken"]


def test_a_webhook_is_signed_and_tried_again(kit):
    kit.model(learns_from_lessons)
    with Server() as hook:
        hook.replies(failure(503), {})
        secret = watch(kit, "done", "completion", "--webhook", f"{hook.url}/private")["secret"]
        assert not any(part in kit.run("monitor", "list", "--json").stdout for part in (secret, "private"))
        kit.json(*SOLVE, "--iterations", 1)
        assert (fired(kit), fired(kit), len(hook.requests)) == (["done"], [], 1)
        kit.app().store.open(SCHEMA).execute("UPDATE monitors_alerts SET due = due - 2")
        fired(kit), fired(kit)
    first, second = hook.requests
    told = Webhook(secret).verify(json.dumps(second.body), dict(second.headers))
    assert (told["type"], first.headers["webhook-id"]) == ("monitor.completion", second.headers["webhook-id"])
    assert kit.json("monitor", "alerts")["alerts"][0]["delivery"] == "delivered"


def test_unhappy_users_queue_one_new_solve(kit, gateways):
    gateways.route_parcels()
    front = gateways.open()
    watch(kit, "unhappy", "feedback", "--threshold", 0.5, "--then", "solve Route --name depots --data {cases}")

    def complain(rows, user=None):
        def one(row):
            reply = front.chat(row["input"], user=user or row["input"]).json()["id"]
            front.http.post("/v1/feedback", json={"id": reply, "correction": row["expected"]}).raise_for_status()

        with ThreadPoolExecutor(15) as pool:
            list(pool.map(one, rows))

    complain(parcels(30), user="one crank")
    assert fired(kit) == []
    complain(parcels(30, 100))
    assert fired(kit) == ["unhappy"]
    complain(parcels(30, 200))
    [job] = kit.json("queue", "list")["tasks"]
    assert (fired(kit), job["operation"], kit.json("monitor", "alerts")["alerts"][0]["action"]) == (
        [],
        "solve",
        job["task_id"],
    )
    [cases] = kit.folder.glob("runs/monitors/*.jsonl")
    assert len(cases.read_text().splitlines()) == 60


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("score",), "needs a --threshold"),
        (("score", "--threshold", 90), "from 0 to 1"),
        (("error", "--threshold", 1), "takes no"),
        (("error", "--webhook", "ftp://a"), "http"),
        (("error", "--then", "slove x"), "no command"),
        (("error", "--then", "traces list"), "a long command"),
        (("error", "--then", "solve x --max-cost -3"), "cost"),
        (("error", "--then", "solve x --api-key k"), "leave the key out"),
    ],
)
def test_a_monitor_that_makes_no_sense_is_refused(kit, options, complaint):
    assert complaint in kit.run("monitor", "add", "m", "--on", *options).stderr
