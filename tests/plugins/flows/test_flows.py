import subprocess
import sys

import pytest

from autocontext.errors import BudgetError, InputError
from autocontext.flows import Pack, loop, parallel, sequential, swarm
from tests.stage import call

CRASHING = """
import os, pathlib
from autocontext.flows import sequential

def first(text):
    print("first ran", flush=True)
    return text + "1"

def second(text):
    if not pathlib.Path("mended").exists():
        os.kill(os.getpid(), 9)
    return text + "2"

print(sequential(first, second).send("0", run_id="job").text)
"""
WORKER = """
import os, sys
from autocontext.flows import Pack

def shout(text):
    if sys.argv[1:]:
        os.kill(os.getpid(), 9)
    return text.upper()

Pack("pack.db", lease_seconds=1).add(shout, listens="in", publishes="out").start().result()
"""


def python(code, *arguments):
    return subprocess.Popen([sys.executable, "-c", code, *arguments], stdout=subprocess.PIPE, text=True)


def test_shapes_nest_and_announce_their_steps(stage):
    stage.script()
    grow = loop(lambda text: text + "!", until=lambda text: text.endswith("!!"))
    flow = sequential(stage.agent(name="echo"), parallel(str.upper, grow, merge=" ".join))
    task = flow.stream("hi")
    kinds = {event.type for event in task}
    assert (task.result().text, task.result().calls) == ("HI hi!!", 1)
    assert {
        "flow-step-start",
        "flow-step-complete",
        "flow-terminated",
        "loop-iteration",
        "task-batch-complete",
    } <= kinds


def test_a_loop_that_never_gets_there_fails():
    with pytest.raises(BudgetError, match="2 rounds"):
        loop(str.upper, until=lambda text: False, max_rounds=2).send("x")


def test_a_swarm_hands_its_task_on(stage):
    stage.script(call("hand_off", to="billing", note="A refund."), "Refunded.")
    result = swarm(stage.agent(name="desk"), stage.agent("Do billing.", name="billing")).send("Money back.")
    assert (result.text, result.calls) == ("Refunded.", 2)
    assert [message["content"] for message in stage.messages] == [
        "Do billing.",
        "Money back.\n\nNote from desk: A refund.",
    ]


def test_a_flow_resumes_after_a_crash(kit):
    assert python(CRASHING).communicate()[0] == "first ran\n"
    kit.write("mended", "")
    assert python(CRASHING).communicate()[0] == "012\n"
    with pytest.raises(InputError, match="other steps"):
        sequential(str.upper).send("0", run_id="job")


def test_a_ceiling_covers_every_step_and_every_attempt(stage, server):
    stage.script()
    flow = sequential(*(stage.agent(name=name) for name in "abc"))
    for _ in range(2):
        with pytest.raises(BudgetError):
            flow.send("Go.", run_id="job", max_calls=2)
    assert (flow.send("Go.", run_id="job", max_calls=3).calls, len(server.requests)) == (3, 3)


def test_each_group_of_workers_gets_every_message_and_failures_are_listed(stage):
    stage.script()
    pack = Pack().add(stage.agent(name="echo"), listens="in", publishes="echoed", copies=2)
    pack.add(lambda text: 6 // int(text), name="divide", listens="in", publishes="divided")
    for text in "203":
        pack.publish("in", text)
    assert pack.start().result().calls == 3
    assert (sorted(pack.messages("echoed")), pack.messages("divided")) == (list("023"), ["3", "2"])
    assert [(failed.text, failed.attempts, failed.error[:17]) for failed in pack.failed()] == [
        ("0", 3, "ZeroDivisionError")
    ]


def test_workers_that_answer_each_other_for_ever_are_stopped(kit):
    pack = Pack(max_hops=4).add(str.upper, listens="talk", publishes="talk")
    pack.publish("talk", "hi")
    pack.start().result()
    assert (len(pack.messages("talk")), len(pack.failed())) == (5, 1)


def test_processes_share_a_topic_and_finish_a_dead_workers_message(kit):
    pack, texts = Pack("pack.db"), [f"m{number}" for number in range(40)]
    for text in texts:
        pack.publish("in", text)
    for workers in ([python(WORKER, "die")], [python(WORKER), python(WORKER)]):
        for worker in workers:
            worker.communicate()
    assert sorted(pack.messages("out")) == sorted(map(str.upper, texts))


def test_a_members_own_ceiling_holds_inside_a_flow(stage, server):
    stage.improvise(lambda messages: call("again"))
    with pytest.raises(BudgetError):
        sequential(stage.agent(max_calls=2)).send("Go.")
    assert len(server.requests) == 2


def test_workers_do_not_share_messages_by_accident(stage):
    with pytest.raises(InputError, match="`name`"):
        Pack().add(stage.agent(), listens="in")


def test_a_message_that_sends_its_worker_in_circles_holds_up_no_other():
    pack = Pack().add(loop(str.upper, until=str.isupper, max_rounds=2), name="shout", listens="in", publishes="out")
    for text in ("123", "hi"):
        pack.publish("in", text)
    pack.start().result()
    assert (pack.messages("out"), [failed.text for failed in pack.failed()]) == (["HI"], ["123"])
