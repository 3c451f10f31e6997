"""The project's own queue, on SQLite."""

import signal
import threading

import pytest

from tests.gateways import eventually
from tests.project import route_parcels
from tests.repositories import BROKEN, commit
from tests.server import failure
from tests.workers import kill, pleased
from tests.world import jsonl, parcels

SOLVE = "solve", "Route", "--name", "depots", "--data", "rows.jsonl", "--static"


def task(prompt):
    return "-p", prompt, "-r", "Good."


def test_an_empty_queue_leaves_no_files(kit):
    assert set(kit.json("status").items()) >= {("pending", 0), ("running", 0), ("completed", 0), ("failed", 0)}
    assert (kit.json("queue", "list"), list(kit.folder.iterdir())) == ({"tasks": []}, [])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((), "Give a saved scenario"),
        (("-s", "nothing"), "no run or scenario"),
        (("-p", "Hi"), "both -p and -r"),
        (("list-of-nothing",), "no command"),
        (("version",), "not a long operation"),
        (("solve", "Goal", "--iterations", "0"), "at least 1"),
        (("solve", "Goal", "--api-key", "sk-1"), "never travel"),
        (("-s", "grid_ctf", "--browser-url", "http://a.test"), "for a task"),
        (("solve", "Goal", "--data", "none.csv"), "There is no"),
        (("train", "--scenario", "nothing"), "Give a --dataset"),
        (("result", "task-0"), "no job"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(kit, words, complaint):
    refused = kit.run("queue", *words)
    assert (refused.exit_code, complaint in refused.stderr) == (2, True), refused.stderr


def test_pruning_spares_other_projects(kit):
    kit.setenv(AUTOCONTEXT_QUEUE_URL=f"sqlite:///{kit.folder}/shared.sqlite3")
    kit.json("queue", "cancel", kit.json("queue", *task("Ours"))["task_id"])
    kit.setenv(AUTOCONTEXT_DB_PATH="another.sqlite3")
    prune = "queue", "prune", "--older-than", 0
    assert (kit.json(*prune), kit.json(*prune, "--all-projects")) == ({"pruned": 0}, {"pruned": 1})


def test_a_retry_names_a_ceiling_that_the_job_does_not_have(kit):
    job = kit.json("queue", "meta", "--goal", "Less", "--measure", "true")["task_id"]
    kit.json("queue", "cancel", job)
    assert "no such ceiling as --max-calls" in kit.run("queue", "retry", job, "--max-calls", 5).stderr


def test_an_address_that_could_be_misread_is_not_tried(kit):
    kit.setenv(AUTOCONTEXT_QUEUE_URL="postgresql://me:pa@127.0.0.1:1/secret@127.0.0.1:1/jobs")
    assert "%40" in kit.run("status").stderr


@pytest.mark.slow
def test_a_wrong_key_fails_a_job_at_once_and_raises_one_alert(kit, stage, workers):
    stage.improvise(lambda said: failure(401, "wrong key"))
    kit.write("rows.jsonl", jsonl(parcels(60)))
    kit.json("monitor", "add", "broken", "--on", "error")
    kit.json("monitor", "add", "dear", "--on", "spend", "--threshold", 1e-9)
    job = workers.queue("solve", "Route", "--data", "rows.jsonl")
    workers.work(apart=False)
    kit.json("monitor", "check")
    assert [alert["monitor"] for alert in kit.json("monitor", "alerts")["alerts"]] == ["broken"]
    assert "attempts" not in kit.json("queue", "result", job)["error"]


@pytest.mark.slow
def test_priorities_cancelling_failures_and_retrying(kit, stage, server, workers):
    stage.improvise(lambda said: failure(400, "no such luck") if "Doomed" in str(said) else pleased(said))
    low, dropped, doomed = (workers.queue(*task(prompt)) for prompt in ("Low", "Dropped", "Doomed"))
    workers.queue("--priority", 5, *task("High"))
    paged = workers.queue("-s", "x", *task("Paged"), "--browser-url", "http://127.0.0.1:1/")
    assert kit.json("queue", "cancel", dropped)["status"] == "canceled"
    assert (kit.json("status")["pending"], kit.run("wait", low, "--timeout", 0).exit_code) == (4, 124)

    workers.work(apart=False)
    assert ("High" in str(server.requests[0].body), "Dropped" in stage.sent, "Paged" in stage.sent) == (
        True,
        False,
        False,
    )
    assert workers.result(low)["best_score"] == 1
    failed = {one["task_id"]: one["error"] for one in kit.json("queue", "list", "--failed")["tasks"]}
    assert ("last of 3 attempts" in failed[doomed], "rowser" in failed[paged]) == (True, True)
    assert [kit.run("wait", one).exit_code for one in (doomed, dropped)] == [1, 1]

    stage.improvise(pleased)
    assert [kit.json("queue", "retry", one)["status"] for one in (doomed, dropped)] == ["pending"] * 2
    assert kit.run("queue", "retry", low).exit_code == 2
    workers.work(apart=False)
    assert kit.json("status") == {"pending": 0, "running": 0, "completed": 4, "failed": 1, "canceled": 0, "workers": 0}
    assert kit.json("queue", "prune", "--older-than", 0) == {"pruned": 5}


@pytest.mark.slow
def test_a_running_job_is_cancelled_drained_or_handed_on(kit, server, stage, workers):
    released = threading.Event()
    stage.improvise(lambda said: released.wait(60) and pleased(said))
    first, second, third = (workers.queue(*task(prompt)) for prompt in ("One", "Two", "Three"))
    worker = workers.start(apart=False)
    eventually(lambda: "One" in stage.sent)
    kit.json("queue", "cancel", first)
    eventually(lambda: "Two" in stage.sent)

    worker.send_signal(signal.SIGTERM)
    assert kit.run("wait", second, "--timeout", 1.5).exit_code == 124
    released.set()
    assert (worker.wait(20), [kit.json("queue", "result", one)["status"] for one in (first, second, third)]) == (
        0,
        ["canceled", "completed", "pending"],
    )

    released.clear()
    worker = workers.start("--drain", 0, apart=False)
    eventually(lambda: "Three" in stage.sent)
    worker.terminate()
    assert worker.wait(20) == 0
    released.set()
    workers.work(apart=False)
    assert workers.result(third)["best_score"] == 1


@pytest.mark.slow
def test_a_killed_search_is_resumed_in_place(kit, server, stage, workers):
    kit.write("rows.jsonl", jsonl(parcels(200)))
    route_parcels(kit, stage)
    job, worker = workers.queue(*SOLVE), workers.start(apart=False)
    eventually(lambda: len(server.requests) > 60)
    kill(worker)
    workers.start(apart=False)
    report = workers.result(job)
    assert (report["verdict"], kit.json("status", "depots")["run_id"]) == ("promoted", report["run_id"])
    assert len(server.requests) <= report["calls"]


@pytest.mark.slow
def test_a_retry_gives_the_search_that_it_resumes_a_new_ceiling(kit, server, stage, workers):
    kit.write("rows.jsonl", jsonl(parcels(200)))
    route_parcels(kit, stage)
    job, worker = workers.queue(*SOLVE, "--max-calls", 1500), workers.start(apart=False)
    eventually(lambda: len(server.requests) > 20)
    kill(worker)
    kit.json("queue", "cancel", job)
    kit.json("queue", "retry", job, "--max-calls", 150)
    workers.work(apart=False)
    assert workers.result(job)["calls"] <= 150
    assert len(kit.json("list")["runs"]) == 1


@pytest.mark.slow
def test_a_retry_takes_off_a_cost_ceiling_that_cannot_be_kept(kit, server, stage, workers):
    stage.improvise(pleased)
    unpriced = "--provider", "openai-compatible", "--base-url", server.url, "--model", "unpriced"
    job = workers.queue("improve", *task("Hi"), *unpriced, "--max-cost", 1)
    workers.work(apart=False)
    assert f"queue retry {job} --no-max-cost" in kit.run("queue", "result", job).stdout
    assert kit.run("queue", "retry", job, "--no-max-cost", "--max-cost", 2).exit_code == 2
    kit.json("queue", "retry", job, "--no-max-cost")
    workers.work(apart=False)
    assert workers.result(job)["best_score"] == 1


@pytest.mark.slow
def test_cancelling_a_job_pauses_its_work_and_raises_no_alert(kit, stage, workers):
    released = threading.Event()
    stage.improvise(lambda said: released.wait(60) and "west")
    commit(kit, BROKEN | {"rows.jsonl": jsonl(parcels(60))})
    kit.json("monitor", "add", "broken", "--on", "error")
    mission = kit.json("mission", "create", "--goal", "Mend", "--test-command", "python3 check.py", "--sandbox", "none")
    search = workers.queue(*SOLVE, "--run-id", "search", "--iterations", 1, "--max-cost", 5)
    work = workers.queue("mission", "run", "--id", mission["id"])
    worker = workers.start("--once", apart=False)
    for job, word in ((search, "Route"), (work, "Mend")):
        eventually(lambda word=word: word in stage.sent)
        kit.json("queue", "cancel", job)
    assert worker.wait(30) == 0
    kit.json("monitor", "check")
    assert (kit.json("monitor", "alerts")["alerts"], kit.json("status")["canceled"]) == ([], 2)
    stopped = kit.json("status", "search"), kit.json("mission", "status", mission["id"])
    assert [one["status"] for one in stopped] == ["paused", "paused"]

    released.set()
    assert all("keeps its ceiling" in kit.run("queue", "retry", job, "--no-max-cost").stderr for job in (search, work))
    kit.json("queue", "retry", search)
    workers.work(apart=False)
    assert workers.result(search)["run_id"] == "search"


@pytest.mark.slow
def test_meta_goes_on_with_its_mission_when_handed_back_or_retried(kit, stage, workers):
    def interrupt(task):
        reached.release()
        released.acquire(timeout=60)
        return {"n.txt": "0"}

    reached, released = threading.Semaphore(0), threading.Semaphore(0)
    commit(kit, {"n.txt": "9", "bench.sh": "echo METRIC n=$(cat n.txt)"})
    stage.edit({"n.txt": "5"}, interrupt, interrupt, {"n.txt": "3"})
    job = workers.queue("meta", "--goal", "Less", "--measure", "sh bench.sh", "--max-steps", 4, "--sandbox", "none")
    for cancelling in (False, True):
        worker = workers.start("--drain", 0, apart=False)
        assert reached.acquire(timeout=60)
        if cancelling:
            kit.json("queue", "cancel", job)
        worker.terminate()
        worker.wait(30)
        released.release()
    kit.json("queue", "retry", job, "--max-cost", 3)
    workers.work(apart=False)
    [mission] = kit.json("mission", "list")["missions"]
    assert (mission["steps"], mission["kept"], workers.result(job)["best_metric"]) == (4, 2, 3)


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "cause"), [("await asyncio.sleep(60)", "worker was stopped"), ("1 / 0", "by zero")])
def test_what_cannot_go_on_is_begun_again_only_by_a_retry(kit, workers, ending, cause):
    handler = "import asyncio\nasync def handle(ctx):\n    with open('sent', 'a') as file: file.write('x')\n    {}"
    kit.write(".autoctx/agents/mail.py", handler.format(ending))
    job, sent = workers.queue("agent", "run", "mail"), kit.write("sent", "")
    worker = workers.start("--once", "--drain", 0, apart=False)
    eventually(sent.read_text)
    if "sleep" in ending:
        worker.terminate()
    worker.wait(30)
    workers.work(apart=False)
    said = kit.run("wait", job, "--timeout", 30).stdout
    assert (sent.read_text(), cause in said, "afresh" in said, "--max-calls" in said) == ("x", True, True, False)

    kit.write(".autoctx/agents/mail.py", handler.format("return {}"))
    kit.json("queue", "retry", job)
    workers.work(apart=False)
    assert (workers.result(job)["ok"], sent.read_text()) == (True, "xx")
