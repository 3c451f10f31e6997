"""Workers in folders of their own, which share only a PostgreSQL."""

import asyncio
import json
import signal
import time
from collections import Counter
from pathlib import Path
from random import Random

import psutil
import pytest
import sqlalchemy as sa

from autocontext.operations import Call
from tests.gateways import eventually
from tests.project import route_parcels
from tests.repositories import commit, git
from tests.server import failure
from tests.workers import kill, pleased
from tests.world import jsonl, parcels

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]
SOLVE = "solve", "Route", "--name", "depots", "--data", "rows.jsonl", "--static"
SPEC = {
    "description": "Coins are tossed.",
    "variables": {"rate": 0.5},
    "state": {"wins": 0},
    "events": [{"set": {"wins": "wins + chance(rate)"}}],
    "max_steps": 2,
    "outcomes": {"total": "wins"},
}


@pytest.fixture
def rows(kit, stage):
    route_parcels(kit, stage)
    return kit.write("rows.jsonl", jsonl(parcels(200)))


def query(shared, sql):
    with sa.create_engine(shared.url.replace("://", "+psycopg://"), poolclass=sa.NullPool).connect() as connection:
        return connection.exec_driver_sql(sql).fetchall()


def test_a_search_survives_its_worker_and_comes_home_as_if_it_had_been_local(kit, server, workers, rows, shared):
    kit.setenv(SOME_API_KEY="sk-the-submitters-own-key")
    job, worker, hidden = workers.queue(*SOLVE), workers.start(), rows.rename("hidden")
    eventually(lambda: len(server.requests) > 60)
    kill(worker)
    killed, asked = time.monotonic(), len(server.requests)
    workers.start()
    report = workers.result(job)
    assert (report["verdict"], time.monotonic() - killed < 60) == ("promoted", True)
    again = {str(one.body) for one in server.requests[:asked]} & {str(one.body) for one in server.requests[asked:]}
    assert len(again) <= report["unanswered_calls"] <= 8

    assert kit.json("status", report["run_id"])["calls"] == report["calls"] >= len(server.requests)
    assert kit.folder / "runs" in (page := Path(report["report_path"])).parents
    assert all("Send" in file.read_text() for file in (page, kit.folder / "knowledge/depots/playbook.md"))
    assert "Proven" in kit.run("show", "depots", "--best").stdout
    assert kit.json("apply", "depots", "--input", "Parcel of eggs", "--provider", "mock")["outputs"] == ["north"]
    assert "submitters" not in str(query(shared, "SELECT * FROM dbos.workflow_status"))

    hidden.rename(rows)
    later = workers.result(workers.queue("run", "depots", "--iterations", 1, "--provider", "mock"))
    assert [run["run_id"] for run in kit.json("list")["runs"]] == [later["run_id"], report["run_id"]]
    assert later["best_score"] > 0.8


def test_two_searches_cannot_both_spend_the_same_sealed_rows(kit, workers, rows):
    jobs = [workers.queue(*SOLVE, "--seed", seed) for seed in (1, 2)]
    workers.work()
    assert [workers.result(job)["verdict"] for job in jobs] == ["promoted", "vetoed"]
    assert len(kit.json("candidate", "list", "--state", "active")["candidates"]) == 1


def test_a_programs_code_travels_and_a_key_does_not(kit, workers, rows):
    kit.write("helper.py", "def depot(text): return 'north' if 'eggs' in text else 'west'")
    kit.write("agent.py", "from helper import depot\ndef answer(context, case): return depot(case['input'])")
    job = workers.queue(*SOLVE, "--program", "agent:answer", "--iterations", 1)
    kit.write("helper.py", "def depot(text): return 'nowhere'")
    other = workers.queue(*SOLVE, "--program", "agent:answer", "--iterations", 1, "--name", "other")
    workers.work()
    assert (workers.result(job)["best_score"] > 0.1, workers.result(other)["best_score"]) == (True, 0)

    kit.setenv(SOME_API_KEY="sk-the-submitters-own-key")
    kit.write(".config/credentials.json", json.dumps({"providers": {"groq": {"apiKey": "a-key-that-was-saved"}}}))
    for key in ("sk-the-submitters-own-key", "a-key-that-was-saved"):
        kit.write("helper.py", f"KEY = {key!r}")
        assert "helper.py holds one of your keys" in kit.run("queue", *SOLVE, "--program", "agent:answer").stderr


def test_an_evaluation_and_a_sweep_fan_out_within_one_budget_and_rate(kit, server, workers, rows, shared):
    kit.json(*SOLVE)
    kit.write("many.jsonl", jsonl(parcels(640, 1000)))
    evaluate = "apply", "depots", "--data", "many.jsonl", "--provider", "mock", "--max-tokens", 10, "--fresh"
    arrivals, respond = [], server.respond
    server.respond = lambda request: arrivals.append(time.monotonic()) or respond(request)
    for _ in range(3):
        workers.start("--rate-limit", 6000)
    eventually(lambda: kit.json("status")["workers"] == 3)

    found = workers.result(workers.queue(*evaluate))
    assert (found["calls"], len(arrivals), arrivals[-1] - arrivals[0] > 6) == (640, 640, True)
    assert len(query(shared, "SELECT DISTINCT executor_id FROM dbos.workflow_status WHERE queue_name = 'parts'")) == 3
    assert found["outputs"] == kit.json(*evaluate)["outputs"]

    arrivals.clear()
    job = workers.queue(*evaluate, "--max-cost", 0.003)
    assert "ceiling" in kit.run("wait", job).stdout
    assert 0 < len(arrivals) * 12e-6 <= 0.003
    kit.json("queue", "retry", job, "--max-cost", 1)
    assert (workers.result(job)["outputs"], len(arrivals)) == (found["outputs"], 640)

    sweep = "simulate", "--spec", kit.write("spec.yaml", json.dumps(SPEC)), "--sweep", "rate=0:1:0.02", "--runs", 1000
    report = workers.result(job := workers.queue(*sweep))
    assert query(shared, f"SELECT count(*) FROM dbos.workflow_status WHERE starts_with(workflow_uuid, '{job}.')") == [
        (3,)
    ]
    assert kit.json("simulate", "--replay", report["id"])["identical"]
    kit.write("spec.yaml", json.dumps(SPEC | {"outcomes": {"total": "wins / (rate - 1)"}}))
    assert "wins / (rate - 1)" in kit.run("wait", workers.queue(*sweep)).stdout


def test_a_providers_pause_holds_for_every_worker(kit, stage, workers, shared):
    arrivals = []
    stage.improvise(
        lambda said: (
            arrivals.append(time.monotonic()) or (failure(429, retry_after=3) if len(arrivals) == 1 else pleased(said))
        )
    )
    workers.start("--concurrency", 2)
    eventually(lambda: kit.json("status")["workers"] == 2)
    first = workers.queue("-p", "One", "-r", "Good.")
    eventually(lambda: query(shared, "SELECT 1 FROM autoctx_paces"))
    assert all(map(workers.result, (first, workers.queue("-p", "Two", "-r", "Good."))))
    assert arrivals[1] - arrivals[0] > 2.9


def test_a_mission_goes_on_from_its_checkpoint_and_its_branch_comes_home(kit, stage, workers, shared):
    commit(kit, {"answer.txt": "0", "check.sh": "grep -q 2 answer.txt"})
    mission = kit.json(
        "mission", "create", "--goal", "Make it 2.", "--test-command", "sh check.sh", "--sandbox", "none"
    )["id"]
    saved = lambda: query(shared, "SELECT 1 FROM autoctx_parcels WHERE kind = 'checkpoint'")  # noqa: E731
    stage.edit({"answer.txt": "1"}, lambda task: (eventually(saved) and kill(worker)) or {}, {"answer.txt": "2"})
    job, worker = workers.queue("mission", "run", "--id", mission), workers.start()
    assert "queued already" in kit.run("queue", "mission", "run", "--id", mission).stderr
    worker.wait(60)
    workers.start()
    assert kit.json("wait", mission, "--timeout", 120)["status"] == "completed"
    assert workers.result(job)["status"] == kit.json("mission", "status", "--id", mission)["status"] == "completed"
    assert (git("show", f"autoctx/{mission}:answer.txt"), (kit.folder / "answer.txt").read_text()) == ("2", "0")
    assert len(kit.json("mission", "artifacts", "--id", mission)["steps"]) == 3


def test_a_worker_that_was_only_frozen_adds_no_second_result(kit, stage, workers):
    def reply(said):
        if len(stage.server.requests) == 1:
            for seat in seats:
                seat.send_signal(signal.SIGSTOP)
        return pleased(said)

    stage.improvise(reply)
    frozen = workers.start()
    eventually(lambda: kit.json("status")["workers"])
    seats = psutil.Process(frozen.pid).children()
    job = workers.queue("-p", "One", "-r", "Good.")
    eventually(lambda: stage.server.requests)
    other = workers.start()
    before = workers.result(job), kit.json("queue", "result", job)["worker"]
    kill(other)
    for seat in seats:
        seat.send_signal(signal.SIGCONT)
    assert workers.result(workers.queue("-p", "Two", "-r", "Good."))
    assert (workers.result(job), kit.json("queue", "result", job)["worker"]) == before


def test_a_thousand_jobs_outlive_their_workers_and_their_database(kit, server, stage, workers, shared):
    stage.improvise(pleased)
    call, add = Call(kit.app()), kit.app().operation("queue add")

    async def submit():
        return [
            (await add.perform({"task_prompt": f"Job {n}.", "rubric": "Good.", "initial_output": "x"}, call)).task_id
            for n in range(1000)
        ]

    jobs, random, crew = asyncio.run(submit()), Random(1), [workers.start() for _ in range(3)]
    for milestone in range(100, 1000, 100):
        eventually(lambda: len(server.requests) >= milestone + random.randrange(50), 120)  # noqa: B023
        if milestone == 500:
            shared.crash()
            time.sleep(2)
            shared.start()
        else:
            kill(crew.pop(random.randrange(3)))
            crew.append(workers.start())
    eventually(lambda: time.sleep(0.5) or kit.json("status")["completed"] == 1000, 120)
    listed = kit.json("queue", "list", "--limit", 2000)["tasks"]
    assert Counter((one["task_id"], one["status"]) for one in listed) == Counter((job, "completed") for job in jobs)
    assert query(shared, "SELECT count(*), count(DISTINCT workflow_uuid) FROM dbos.operation_outputs") == [(1000, 1000)]
    assert 1000 <= len(server.requests) <= 1000 + 8
