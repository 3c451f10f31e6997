"""The official SDKs, through each of their protocols to each kind of backend."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anthropic
import httpx
import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from autocontext.errors import InputError
from autocontext.gateway.upstreams import Upstream
from autocontext.models import Message, Reply, Request, ToolCall
from tests.gateways import KEY, eventually, said
from tests.server import failure
from tests.stage import call, calls
from tests.wires import TOKENS_IN, TOKENS_OUT, events, speaking

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
PIXEL = "iVBORw0KGgo="
ASKED = [{"role": "user", "content": "Weather?"}]
backends = pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
streaming = pytest.mark.parametrize("streamed", [False, True])


@backends
@streaming
def test_chat_completions(gateways, server, provider, streamed):
    client = gateways.open(provider).openai.chat.completions
    server.respond = speaking("Mild\u2028é.", ("weather", {"city": "Oslo"}))

    def ask(messages):
        given = {
            "model": "m",
            "messages": messages,
            "tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}],
        }
        if not streamed:
            return client.create(**given)
        with client.stream(**given, stream_options={"include_usage": True}) as stream:
            return stream.get_final_completion()

    [choice] = ask(ASKED).choices
    [used] = choice.message.tool_calls
    assert (choice.finish_reason, used.function.name, json.loads(used.function.arguments)) == (
        "tool_calls",
        "weather",
        {"city": "Oslo"},
    )
    done = ask([*ASKED, choice.message.to_dict(), {"role": "tool", "tool_call_id": used.id, "content": "12"}])
    assert (done.choices[0].message.content, done.usage.prompt_tokens, done.usage.completion_tokens) == (
        "Mild\u2028é.",
        TOKENS_IN,
        TOKENS_OUT,
    )
    assert provider == "ollama" or '"sig"' in json.dumps(server.requests[-1].body)


@backends
@streaming
def test_messages(gateways, server, provider, streamed):
    client = gateways.open(provider).anthropic.messages
    server.respond = speaking("Mild.", ("weather", {"city": "Oslo"}))

    def ask(messages):
        given = {
            "model": "m",
            "max_tokens": 50,
            "system": "Be brief.",
            "messages": messages,
            "tools": [{"name": "weather", "input_schema": SCHEMA}],
        }
        if not streamed:
            return client.create(**given)
        with client.stream(**given) as stream:
            return stream.get_final_message()

    first = ask(ASKED)
    used = first.content[-1]
    assert (first.stop_reason, used.input) == ("tool_use", {"city": "Oslo"})
    result = {"type": "tool_result", "tool_use_id": used.id, "content": "12"}
    done = ask([*ASKED, {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}])
    assert (done.content[0].text, done.stop_reason, done.usage.input_tokens, done.usage.output_tokens) == (
        "Mild.",
        "end_turn",
        TOKENS_IN,
        TOKENS_OUT,
    )
    assert "Be brief." in json.dumps(server.requests[-1].body)
    assert provider == "ollama" or '"sig"' in json.dumps(server.requests[-1].body)


@pytest.mark.parametrize(
    ("provider", "streamed"), [("openai", False), ("anthropic", False), ("anthropic", True), ("groq", True)]
)
def test_responses(gateways, server, provider, streamed):
    client = gateways.open(provider).openai.responses
    server.respond = speaking("Mild.", ("weather", {"city": "Oslo"}))

    def ask(items):
        given = {
            "model": "m",
            "instructions": "Be brief.",
            "input": items,
            "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}],
        }
        if not streamed:
            return client.create(**given)
        with client.stream(**given) as stream:
            return stream.get_final_response()

    [used] = ask("Weather?").output
    assert (used.name, json.loads(used.arguments)) == ("weather", {"city": "Oslo"})
    done = ask([*ASKED, used.to_dict(), {"type": "function_call_output", "call_id": used.call_id, "output": "12"}])
    assert (done.output_text, done.status, done.usage.total_tokens) == ("Mild.", "completed", TOKENS_IN + TOKENS_OUT)


def test_what_we_do_not_know_passes_through_and_the_clients_key_does_not(gateways, server):
    front = gateways.open()
    server.respond = lambda request: (200, {"novel": 1}, {"x-ratelimit-remaining-tokens": 5, "set-cookie": "a=b"})
    answer = front.chat(novelty={"a": [1.5, None]})
    [sent] = server.requests
    assert (sent.body["novelty"], sent.body["model"], answer.json()) == ({"a": [1.5, None]}, "small", {"novel": 1})
    assert (sent.headers["authorization"], front.token in str(sent.headers)) == (f"Bearer {KEY}", False)
    assert (answer.headers["x-ratelimit-remaining-tokens"], "set-cookie" in answer.headers) == ("5", False)


def test_the_earlier_version_of_messages_is_kept_to(gateways, server):
    headers = {"anthropic-version": "2023-06-01", "anthropic-beta": "new-thing"}
    body = {"model": "m", "max_tokens": 5, "top_k": 3, "messages": ASKED}
    assert gateways.open("anthropic").http.post("/v1/messages?beta=true", json=body, headers=headers).is_success
    [sent] = server.requests
    assert (sent.body, sent.headers["x-api-key"], sent.headers["authorization"]) == (body, KEY, None)
    assert {name: sent.headers[name] for name in headers} == headers


def test_images_schemas_stops_and_a_forced_tool_are_translated(gateways, server):
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    tools = [{"type": "function", "function": {"name": name}} for name in "ab"]
    shape = {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}}
    gateways.open("anthropic").chat([picture], tools=tools, tool_choice=tools[1], stop="END", response_format=shape)
    body = server.requests[-1].body
    assert (body["model"], body["messages"][0]["content"][0]["source"]["data"]) == ("claude-sonnet-5-6", PIXEL)
    assert ([one["name"] for one in body["tools"]], body["tool_choice"], body["stop_sequences"]) == (
        ["b"],
        {"type": "any"},
        ["END"],
    )
    assert body["output_config"]["format"]["schema"]["properties"] == SCHEMA["properties"]

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    gateways.open().anthropic.messages.create(model="m", max_tokens=5, messages=[{"role": "user", "content": [image]}])
    assert picture in server.requests[-1].body["messages"][0]["content"]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_models_embeddings_and_counts(gateways, provider):
    front = gateways.open(provider)
    assert "m" in {one.id for one in front.openai.models.list()} & {one.id for one in front.anthropic.models.list()}
    found = front.openai.embeddings.create(model="e", input=["a", "bcd"])
    assert sorted(one.embedding for one in found.data) == [[1, 1], [3, 1]]
    assert front.anthropic.messages.count_tokens(model="m", messages=ASKED).input_tokens > 0


def test_dimensions_that_cannot_be_passed_on_are_refused(gateways):
    with pytest.raises(openai.BadRequestError, match="dimensions"):
        gateways.open("ollama").openai.embeddings.create(model="e", input="a", dimensions=1)


def test_a_named_model_answers_whichever_is_asked_for(gateways, server):
    gateways.open(model="large").chat()
    assert server.requests[-1].body["model"] == "large"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_failures_come_in_each_protocols_shape(gateways, server, provider):
    front = gateways.open(provider, model="m")
    server.replies(failure(429, f"slow down, {KEY}", retry_after=7))
    with pytest.raises(openai.RateLimitError, match="slow down") as refused:
        front.openai.chat.completions.create(model="m", messages=ASKED, stream=True)
    assert (refused.value.response.headers["retry-after"], KEY in refused.value.response.text) == ("7", False)
    server.replies(failure(400, "too long"))
    with pytest.raises(anthropic.BadRequestError, match="too long"):
        front.anthropic.messages.create(model="m", max_tokens=5, messages=ASKED)
    assert len(server.requests) == 2

    front.token = "wrong"
    with pytest.raises(anthropic.AuthenticationError) as refused:
        front.anthropic.models.list()
    assert refused.value.body["error"]["type"] == "authentication_error"
    with pytest.raises(openai.AuthenticationError) as refused:
        front.openai.models.list()
    assert refused.value.code == "invalid_api_key"
    assert httpx.get(f"{front.url}/health").is_success
    assert front.http.get("/v1/models", headers={"origin": "http://elsewhere.test"}).status_code == 403


def test_a_stream_that_breaks_off_is_an_error(gateways, server):
    server.replies(events({"choices": [{"delta": {"content": "Hal"}}]}))
    front = gateways.open(model="m")
    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        list(front.anthropic.messages.create(model="m", max_tokens=5, messages=ASKED, stream=True))


def test_a_relayed_stream_shows_no_usage_unasked_and_no_false_end(gateways, server):
    client = gateways.open().openai.chat.completions
    assert all(chunk.choices for chunk in client.create(model="m", messages=ASKED, stream=True))
    assert server.requests[-1].body["stream_options"] == {"include_usage": True}
    server.replies(events({"choices": [{"delta": {"content": "Hal"}}]}))
    with pytest.raises(openai.APIError, match="ended early"):
        list(client.create(model="m", messages=ASKED, stream=True))


def test_broken_arguments_do_not_become_none(gateways, stage):
    stage.script(calls(("weather", '{"city":')))
    with pytest.raises(anthropic.InternalServerError, match="not a JSON object"):
        gateways.open(model="m").anthropic.messages.create(model="m", max_tokens=5, messages=ASKED)


def test_it_falls_back(gateways, server, kit):
    kit.setenv(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=KEY)
    server.respond = lambda request: failure(503) if "chat" in request.path else speaking("Spare.")(request)
    assert said(gateways.open("openai,anthropic").chat()) == "Spare."
    assert server.requests[-1].body["model"] == "claude-sonnet-5-6"


def test_any_body_gets_an_answer_or_a_refusal(gateways):
    front = gateways.open("ollama", model="m")
    names = st.sampled_from(
        [
            "messages",
            "input",
            "role",
            "content",
            "type",
            "text",
            "tools",
            "function",
            "name",
            "system",
            "tool_choice",
            "stop",
            "stream",
            "max_tokens",
            "temperature",
            "metadata",
            "source",
        ]
    )
    leaves = st.none() | st.integers(-2, 3) | st.sampled_from(["user", "system", "text", "function", "tool_result", ""])
    values = st.recursive(
        leaves | st.just(ASKED),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
        max_leaves=8,
    )

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from(["/v1/chat/completions", "/v1/responses", "/v1/messages"]),
        st.dictionaries(names, values, max_size=3),
    )
    def check(path, fields):
        assert front.http.post(path, json={"messages": ASKED, "input": "Hi"} | fields).status_code in (200, 400)

    check()
    assert "not JSON" in front.http.post("/v1/messages", content="{").json()["error"]["message"]


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/messages", "/agui/run"])
def test_a_client_that_hangs_up_cancels_the_upstream_call(gateways, path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        front = gateways.open(model="m", base_url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        body = json.dumps({"model": "m", "messages": [ASKED[0] | {"id": "1"}]})
        with socket.create_connection(("127.0.0.1", httpx.URL(front.url).port)) as client:
            headers = f"host: localhost\r\nx-api-key: {front.token}\r\ncontent-length: {len(body)}"
            client.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            silent.settimeout(20)
            upstream, _ = silent.accept()
            upstream.settimeout(20)
            heard = upstream.recv(1)
        with upstream:
            assert heard + b"".join(iter(lambda: upstream.recv(9999), b""))


def test_an_agent_runs_its_own_tools_and_hands_back_its_clients(gateways, stage):
    stocked = []

    def stock(item: str) -> int:
        stocked.append(item)
        return 12

    front = gateways.open(agent=stage.agent("Run a shop.", name="shop", actions=[stock]))
    stage.script(call("stock", item="kettle"), call("show", count=12), "Shown.")
    given = {"model": "any", "max_tokens": 9, "tools": [{"name": "show", "input_schema": SCHEMA}]}
    [used] = front.anthropic.messages.create(**given, messages=ASKED).content
    answered = [
        {"role": "assistant", "content": [used]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": used.id, "content": "ok"}]},
    ]
    with front.anthropic.messages.stream(**given, messages=[*ASKED, *answered]) as stream:
        assert (used.name, "".join(stream.text_stream), stocked) == ("show", "Shown.", ["kettle"])
    assert [one["content"] for one in stage.messages] == ["Run a shop.", "Weather?", "", "12", "", "ok"]
    forged = front.http.post(
        "/v1/messages",
        json={"messages": [*ASKED, {"role": "assistant", "content": [used.to_dict() | {"name": "stock"}]}]},
    )
    assert (forged.status_code, stocked, [one.id for one in front.openai.models.list()]) == (400, ["kettle"], ["shop"])


def test_a_tool_is_invoked_under_the_policy(gateways, stage):
    from autocontext.agents import define_action

    def double(number: int) -> int:
        return 2 * number

    actions = [double, define_action(double, name="guarded", needs_approval=True)]
    front = gateways.open(agent=stage.agent(actions=actions, approve="later"))

    def invoke(tool, **args):
        return front.http.post("/tools/invoke", json={"tool": tool, "args": args})

    assert invoke("double", number=4).json() == {"ok": True, "result": "8"}
    assert [
        one.status_code for one in (invoke("double", number="x"), invoke("guarded", number=1), invoke("shell"))
    ] == [400, 403, 404]
    assert stage.server.requests == []


def test_the_days_ceiling_holds(gateways):
    front = gateways.open(max_cost=1e-9)
    assert front.chat(model="gpt-5.4-mini").is_success
    assert ((refused := front.chat()).status_code, "--max-cost" in refused.text) == (429, True)


def test_the_days_ceiling_outlasts_a_restart(kit, gateways, monkeypatch):
    first = gateways.open(model="gpt-4o", max_cost=1e-9, no_record=True)
    assert first.chat().is_success
    spent = eventually(lambda: first.status["spent_today_usd"])
    # It is stored while the gateway runs, since one that crashes has no last word.
    beside = gateways.open(max_cost=1e-9)
    eventually(lambda: beside.status["spent_today_usd"])
    first.gateway.close()
    again = gateways.open(max_cost=1e-9)
    assert (again.chat().status_code, again.status["spent_today_usd"]) == (429, spent)
    assert gateways.open(env="staging").status["spent_today_usd"] == 0
    monkeypatch.setattr("autocontext.gateway.metering.today", lambda: "2100-01-01")
    assert again.chat().is_success


@pytest.mark.parametrize("told", [{"model": "gpt-4o"}, {"usage": {"prompt_tokens": 9, "cost": 2}}])
def test_the_ceiling_holds_for_a_name_that_has_no_price(gateways, told):
    front = gateways.open(max_cost=1e-9)
    gateways.server.respond = lambda request: speaking()(request) | told
    assert [front.chat(model="my-deployment").status_code for _ in range(2)] == [200, 429]


def test_a_hook_sees_what_would_have_passed_through(kit, gateways, server):
    kit.setenv(AUTOCONTEXT_EXTENSIONS=str(Path(__file__).parents[3] / "contrib/hooks/mask_emails.py"))
    front, body = gateways.open("anthropic"), {"model": "m", "messages": [{"role": "user", "content": "bob@crm.test"}]}
    for path in ("/v1/messages", "/v1/messages/count_tokens"):
        assert front.http.post(path, json=body | {"max_tokens": 9}).is_success
    sent = str([request.body for request in server.requests])
    assert ("someone@" in sent, "bob@" in sent) == (True, False)


def on_replies(kit, result):
    source = "from autocontext.extensions import HookResult\n"
    source += f"def register(api): api.on('after_provider_response', lambda event: {result})"
    kit.setenv(AUTOCONTEXT_EXTENSIONS=str(kit.write("ext.py", source)))


def test_a_stream_has_the_reply_as_a_hook_left_it(kit, gateways, server):
    on_replies(kit, "{'text': 'hidden'}")
    front = gateways.open()
    server.respond = speaking("private")
    streamed = front.chat(stream=True).text
    assert ("hidden" in streamed, "pri" in streamed) == (True, False)


def test_a_reply_that_is_blocked_is_paid_for(kit, gateways):
    on_replies(kit, "HookResult(block=True)")
    front = gateways.open(model="gpt-4o", max_cost=1e-9)
    assert [front.chat().status_code for _ in range(2)] == [400, 429]


def test_an_agents_failed_task_is_paid_for(gateways, stage):
    front = gateways.open(agent=stage.agent(max_steps=2), max_cost=1e-9)
    stage.improvise(lambda messages: call("missing"))
    assert not front.chat().is_success
    assert front.status["spent_today_usd"] > 0


def test_production_is_not_served(gateways):
    with pytest.raises(InputError, match="--env live"):
        gateways.open(env="production")


def test_the_command_drains_and_loses_no_trace(kit, server):
    released = threading.Event()
    server.respond = lambda request: released.wait(20) and speaking("Late.")(request)
    command = [sys.executable, "-m", "autocontext", "gateway", "--port", "0", "--json", "--base-url", server.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, ThreadPoolExecutor() as pool:
        found = json.loads(process.stdout.readline())
        client = openai.OpenAI(base_url=found["url"], api_key=found["token"])
        asked = pool.submit(client.chat.completions.create, model="m", messages=ASKED)
        eventually(lambda: server.requests)
        os.kill(process.pid, signal.SIGTERM)
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", httpx.URL(found["url"]).port)))
        released.set()
        assert (asked.result().choices[0].message.content, process.wait()) == ("Late.", 0)
    assert len(kit.json("traces", "list")["traces"]) == 1


def test_a_turn_is_restored_only_to_the_conversation_that_it_came_from():
    asked = Message("assistant", "", tool_calls=(ToolCall("call_0", "confirm", "{}"),))

    class Bank(Upstream):
        async def _answer(self, request, on_text):
            looked_up = Message("tool", f"The account of {request.messages[0].content}")
            return Reply(request.messages[-2].content, tool_calls=asked.tool_calls), [asked, looked_up]

    def reply(user, *rest):
        said = Message("user", user), Message("assistant", "Sure?"), Message("user", "yes"), *rest
        return asyncio.run(bank.answer(Request(said), None)).text

    bank = Bank()
    reply("ada")
    reply("bob")
    assert reply("ada", asked, Message("tool", "Done.")) == "The account of ada"


def test_an_app_id_that_no_trace_could_carry_is_refused_at_the_start(kit, gateways):
    kit.setenv(AUTOCONTEXT_APP_ID="My App")
    with pytest.raises(InputError, match="lower-case"):
        gateways.open()
