"""Where one provider's rules differ from another's."""

import pytest

from autocontext.calls import create_provider
from autocontext.errors import CallError, ProviderError, RejectedError
from tests.backends.contract import WEATHER
from tests.server import completion, failure
from tests.wires import events, speaking


@pytest.fixture
def connect(kit, server):
    server.respond = speaking()
    return lambda name, **settings: create_provider(
        name, **{"model": "m", "base_url": server.url, "api_key": "k"} | settings
    )


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("anthropic", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}),
        ("openai", {"reasoning_effort": "low"}),
        ("openrouter", {"reasoning": {"effort": "low"}}),
        ("ollama", {"think": "low"}),
    ],
)
def test_effort(connect, server, name, sent):
    connect(name, effort="low").complete("Hi")
    body = server.requests[0].body
    assert (sent.items() <= body.items(), "temperature" in body) == (True, False)


def test_a_reasoning_model_behind_a_gateway_is_learned_from_its_refusal(connect, server):
    refusal = failure(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")
    server.respond = lambda request: (
        refusal if request.body.keys() & {"max_tokens", "temperature"} else completion("ok")
    )
    client = connect("openai-compatible")
    assert ([client.complete("Hi").text for _ in range(2)], len(server.requests)) == (["ok", "ok"], 3)


def test_anthropic_caches_a_long_prompt_from_its_second_use(connect, server):
    client = connect("anthropic")
    for system in ("Short.", "Short.", "Long. " * 900, "Long. " * 900):
        client.complete("Hi", system=system)
    assert ["cache_control" in str(request.body) for request in server.requests] == [False, False, False, True]


def test_parallel_tool_results_reach_anthropic_in_one_message(connect, server):
    calls = [{"id": name, "name": "weather", "arguments": "{not json"} for name in "ab"]
    results = [{"role": "tool", "content": "Sun", "tool_call_id": name} for name in "ab"]
    asked = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "", "tool_calls": calls}, *results]
    connect("anthropic").complete(asked, tools=[WEATHER])
    assert [len(message["content"]) for message in server.requests[0].body["messages"][1:]] == [2, 2]


@pytest.mark.parametrize("name", ["anthropic", "openai", "ollama"])
def test_the_tool_calls_of_a_reply_that_was_cut_off_are_dropped(connect, server, name):
    server.respond = speaking(call=("weather", {"city": "Os"}), cut_off=True)
    reply = connect(name).complete("Hi", tools=[WEATHER])
    assert (reply.stop, reply.tool_calls) == ("truncated", ())


def test_an_error_after_a_200_is_retried_until_text_has_come(connect, server):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    begun = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hal"}}
    server.replies(events(overloaded, named=True), events(begun, overloaded, named=True))
    with pytest.raises(CallError, match="Overloaded"):
        list(connect("anthropic").stream("Hi"))
    assert len(server.requests) == 2


def test_gemini(connect, server):
    def called(name):
        return {
            "choices": [
                {"delta": {"tool_calls": [{"index": 0, "id": name, "function": {"name": name, "arguments": "{}"}}]}}
            ]
        }

    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}
    end = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}
    server.replies(events(called("a"), called("b"), end), (400, [{"error": {"message": "API key not valid."}}], {}))
    client = connect("gemini")
    reply = client.stream("Hi", tools=[WEATHER]).reply
    assert ([call.name for call in reply.tool_calls], reply.stop, reply.usage.tokens_out) == (
        ["a", "b"],
        "tool_calls",
        102,
    )
    with pytest.raises(ProviderError, match=r"400: API key not valid\. Check"):
        client.complete("Hi")


def test_mistral_is_not_asked_for_usage_and_openrouter_states_its_cost(connect, server):
    list(connect("mistral").stream("Hi"))
    assert "stream_options" not in server.requests[0].body
    server.replies(completion("ok", cost=0.25))
    assert connect("openrouter").complete("Hi").cost_usd == 0.25


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        (
            "/openai/deployments/d/chat/completions?api-version=2025-01-01",
            "/openai/deployments/d/chat/completions?api-version=2025-01-01",
        ),
    ],
)
def test_azures_addresses(connect, server, given, path):
    connect("azure-openai", base_url=server.url + given).complete("Hi")
    assert (server.requests[0].path, server.requests[0].headers["api-key"]) == (path, "k")


def test_ollama_is_given_room_and_told_not_to_cut(connect, server):
    client = connect("ollama")
    client.complete("Hi")
    server.replies((400, {"error": "the input length exceeds the context length"}, {}))
    with pytest.raises(RejectedError, match="exceeds"):
        client.complete("word " * 4000)
    assert [request.body["options"].get("num_ctx") for request in server.requests] == [None, 16_384, 32_768]
    assert {request.body["truncate"] for request in server.requests} == {False}
