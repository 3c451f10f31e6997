import json

import pytest

from autocontext.agents import define_action
from autocontext.errors import InputError
from autocontext.flows import sequential
from autocontext.gateway import make_gateway, verify_agui_event_sequence
from autocontext.traces import Traces
from tests.server import failure
from tests.stage import call, calls

ASKED = [{"id": "1", "role": "user", "content": "Refund me."}]


def run(front, messages=ASKED, **given):
    answer = front.http.post("/agui/run", json={"threadId": "t", "runId": "r", "messages": messages, **given})
    events = [json.loads(frame.removeprefix("data: ")) for frame in answer.text.split("\n\n") if frame]
    assert verify_agui_event_sequence(events) == []
    return events


def last(events, kind):
    return next(event for event in reversed(events) if event["type"] == kind)


def test_the_whole_sequence_with_state_and_context(gateways, stage):
    stage.script(call("update_state", changes={"a/b": 2}), "All done.")
    events = run(
        gateways.open(agent=stage.agent()), state={"a/b": 1}, context=[{"description": "Page", "value": "cart"}]
    )
    assert list(dict.fromkeys(event["type"] for event in events)) == [
        *("RUN_STARTED", "STATE_SNAPSHOT", "STEP_STARTED", "ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA"),
        *("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "TOOL_CALL_RESULT"),
        *("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"),
        *("STATE_DELTA", "MESSAGES_SNAPSHOT", "STEP_FINISHED", "CUSTOM", "RUN_FINISHED"),
    ]
    assert last(events, "STATE_DELTA")["delta"] == [{"op": "add", "path": "/a~1b", "value": 2}]
    assert last(events, "MESSAGES_SNAPSHOT")["messages"][-1]["content"] == "All done."
    assert ("Page: cart" in stage.sent, events[-1]["usage"][0]["inputTokens"]) == (True, 20)


def test_a_clients_tool_is_left_to_it(gateways, stage):
    front, tools = gateways.open(agent=stage.agent()), [{"name": "confirm", "description": "Asks."}]
    stage.script(call("confirm"))
    events = run(front, tools=tools)
    [waiting] = events[-1]["outcome"]["pendingToolCallIds"]
    answer = {"id": "2", "role": "tool", "toolCallId": waiting, "content": "Confirmed."}
    events = run(front, [*last(events, "MESSAGES_SNAPSHOT")["messages"], answer], tools=tools)
    assert last(events, "MESSAGES_SNAPSHOT")["messages"][-1]["content"] == "Confirmed."


def test_approvals_interrupt_and_resume(gateways, stage):
    paid = []

    @define_action(needs_approval=True)
    def refund(order: int) -> str:
        paid.append(order)
        return "Paid."

    front = gateways.open(agent=stage.agent(actions=[refund], approve="later"))
    stage.script(calls(*(("refund", {"order": n}) for n in range(3))), "Settled.")
    interrupts = (events := run(front))[-1]["outcome"]["interrupts"]
    assert ([one["toolCallId"] for one in interrupts], paid) == (["call-0", "call-1", "call-2"], [])
    answers = (
        {"status": "resolved", "payload": {"approved": False}},
        {"status": "resolved", "payload": {"approved": True}},
        {"status": "cancelled"},
    )
    resume = [answer | {"interruptId": one["id"]} for one, answer in zip(interrupts, answers, strict=True)]
    events = run(front, last(events, "MESSAGES_SNAPSHOT")["messages"], resume=resume)
    assert (events[-1]["outcome"]["type"], paid) == ("success", [1])
    assert (run(front, resume=resume)[-1]["type"], paid) == ("RUN_ERROR", [1])


def test_a_run_is_a_trace_and_is_paid_for_once(kit, gateways, stage):
    front = gateways.open(agent=stage.agent())
    stage.script(call("missing"), "No.")
    cost = last(run(front), "CUSTOM")["value"]["costUsd"]
    assert front.http.post("/v1/feedback", json={"id": "r", "correction": "Yes."}).is_success
    assert front.status["spent_today_usd"] == pytest.approx(cost) != 0
    kit.json("traces", "dataset", "--output", "cases.jsonl")
    case = json.loads((kit.folder / "cases.jsonl").read_text())
    assert (case["messages"], case["expected"]) == ([{"role": "user", "content": "Refund me."}], "Yes.")


def test_a_backend_as_json_and_failures(kit, gateways, server):
    front = gateways.open(model="m")
    found = front.http.post("/agui/run", json={"messages": ASKED}, headers={"accept": "application/json"}).json()
    assert last(found["events"], "MESSAGES_SNAPSHOT")["messages"][-1]["content"] == "Hello there."
    assert front.http.post("/agui/run", json={"messages": 3}).status_code == 400
    server.replies(failure(400, "too long"))
    assert "too long" in run(front)[-1]["message"]
    front.gateway.close()
    trace = Traces(kit.app().store).get("r")
    assert (trace["model"], trace["outcome"]["label"]) == ("m", "failure")


@pytest.mark.parametrize(
    ("kinds", "fault"),
    [
        ("", "end without"),
        ("RUN_STARTED", "end without"),
        ("CUSTOM RUN_STARTED RUN_FINISHED", "outside a run"),
        ("RUN_STARTED RUN_STARTED RUN_FINISHED", "during a run"),
        ("RUN_STARTED TEXT_MESSAGE_CONTENT RUN_FINISHED", "not open"),
        ("RUN_STARTED TOOL_CALL_START TOOL_CALL_START RUN_ERROR", "already open"),
        ("RUN_STARTED STEP_STARTED RUN_FINISHED", "before STEP_FINISHED"),
    ],
)
def test_the_verifier_finds_each_fault(kinds, fault):
    [found] = verify_agui_event_sequence({"type": kind} for kind in kinds.split())
    assert fault in found


def test_a_flow_is_refused_before_anything_listens():
    with pytest.raises(InputError, match="subagents"):
        make_gateway(sequential(str.upper))
