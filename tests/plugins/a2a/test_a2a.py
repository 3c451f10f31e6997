import asyncio
import threading

import httpx
import pytest

from autocontext.a2a import A2AClient
from autocontext.agents import define_action
from autocontext.errors import CallError, ProviderError
from autocontext.traces import Traces
from tests.gateways import eventually
from tests.server import Server, failure
from tests.stage import call


def connect(gateways, agent, **options):
    front = gateways.open(agent=agent, **options)
    return front, gateways.enter_context(A2AClient(f"{front.url}/rpc", front.token))


def rpc(front, method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return front.http.post("/rpc", json=body, headers={"a2a-version": "1.0"}).json()


def asking(text):
    return {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}]}


def test_one_shot_streaming_and_sessions(gateways, stage):
    front, client = connect(gateways, stage.agent(name="notes", description="Drafts notes."))
    card = httpx.get(f"{front.url}/.well-known/agent-card.json").json()
    assert (card["name"], card["supportedInterfaces"][0]["url"]) == ("notes", f"{front.url}/rpc")
    stage.script()
    first = client.run("Remember this.")
    pieces = list(client.stream("And this too.", first.session))
    assert ("".join(pieces), len(pieces) > 1) == ("And this too.", True)
    assert [one["content"] for one in stage.messages] == [first.text, "Remember this.", "And this too."]
    [artifact] = rpc(front, "SendMessage", message=asking("A whole answer."))["result"]["task"]["artifacts"]
    assert (artifact["parts"], len(stage.messages)) == ([{"text": "A whole answer."}], 1)


def test_a_task_is_a_trace_with_its_contexts_earlier_turns(kit, gateways, stage):
    front, client = connect(gateways, stage.agent(name="notes"))
    stage.script("Long notes.", "Notes.")
    first = client.run("Draft them.")
    task = rpc(front, "SendMessage", message=asking("Shorter.") | {"contextId": first.session})["result"]["task"]
    assert front.http.post("/v1/feedback", json={"id": task["id"], "thumbs": "up"}).is_success
    trace = Traces(kit.app().store).get(task["id"])
    assert [said["content"] for said in trace["messages"]] == ["Draft them.", "Long notes.", "Shorter.", "Notes."]
    assert (trace["model"], trace["usage"]["tokensIn"], list(trace["session"])) == ("notes", 10, ["sessionIdHash"])


def test_a_remote_agent_is_a_backend(kit, gateways, stage):
    front, _ = connect(gateways, stage.agent())
    stage.script("From afar.")
    outer = gateways.open("a2a", base_url=front.url, api_key=front.token)
    assert outer.openai.responses.create(model="any", input="Hi").output_text == "From afar."


def test_failures(gateways, stage, server):
    front, client = connect(gateways, stage.agent())
    server.replies(failure(400, "too long"))
    with pytest.raises(CallError, match=r"failed.*too long"):
        client.run("Hi")
    with A2AClient(front.url, "wrong") as stranger, pytest.raises(ProviderError, match="401"):
        stranger.run("Hi")


def test_a_card_cannot_send_the_key_elsewhere(gateways, stage, server):
    card = httpx.get(f"{connect(gateways, stage.agent())[0].url}/.well-known/agent-card.json").json()
    server.replies(card)
    with A2AClient(server.url, "secret") as client, pytest.raises(ProviderError, match="points to"):
        client.run("Hi")


@pytest.mark.parametrize(("answer", "expected"), [("Yes.", "Paid."), ("yes, but not now", "Refused")])
def test_an_approval_is_asked_of_the_caller(gateways, stage, answer, expected):
    refund = define_action(lambda: "Paid.", name="refund", needs_approval=True)
    _, client = connect(gateways, stage.agent(actions=[refund], approve="later"))
    stage.script(call("refund"))
    assert "May I call refund" in (asked := client.run("Refund me.")).text
    assert expected in client.run(answer, asked.session).text


def test_leaving_a_stream_cancels_the_remote_task(gateways, stage):
    began, stopped = threading.Event(), threading.Event()

    async def linger() -> None:
        began.set()
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    front, client = connect(gateways, stage.agent(actions=[linger]))
    stage.script(call("linger"))

    async def give_up():
        task = asyncio.create_task(client.ask("Wait."))
        await asyncio.to_thread(began.wait, 20)
        await asyncio.sleep(0.2)
        task.cancel()

    asyncio.run(give_up())
    assert stopped.wait(20)
    eventually(lambda: rpc(front, "ListTasks")["result"]["tasks"][0]["status"]["state"] == "TASK_STATE_CANCELED")


def test_notifications_go_only_to_allowed_hosts(gateways, stage):
    stage.script()
    with Server() as allowed, Server() as other:
        front, _ = connect(gateways, stage.agent(), push_hosts=[allowed.url.removeprefix("http://")])

        def send(to):
            return rpc(
                front,
                "SendMessage",
                message=asking("Hi"),
                configuration={"taskPushNotificationConfig": {"url": to.url}},
            )

        assert ("error" in send(other), "result" in send(allowed)) == (True, True)
        eventually(lambda: "TASK_STATE_COMPLETED" in str([request.body for request in allowed.requests]))
        assert other.requests == []


def test_old_tasks_are_forgotten_with_their_sessions(gateways, stage, monkeypatch):
    monkeypatch.setattr("autocontext.a2a.server.TASKS_KEPT", 2)
    stage.script()
    front, client = connect(gateways, agent := stage.agent())
    first, _, last = (client.run("Hi").session for _ in range(3))
    assert len(rpc(front, "ListTasks")["result"]["tasks"]) == 2
    assert [len(agent.session(f"a2a:{one}").messages()) for one in (first, last)] == [0, 2]
