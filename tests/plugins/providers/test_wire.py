"""The HTTP providers against a loopback server that speaks each protocol as documented."""

import asyncio
import socket
import time

import attrs
import pytest

from autocontext.errors import ProviderError, RejectedError, TransientError
from autocontext.models import Endpoint, Message, Request, Usage
from autocontext.providers.anthropic import Anthropic
from autocontext.providers.openai import ChatCompletions
from tests.server import completion, failure

SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
REQUEST = Request((Message("system", "Be brief."), Message("user", "Hi\u2028there")), SCHEMA, "m", 50, temperature=0)
VERDICT = '{"reasoning": "Fine.", "score": 0.5}'
JUDGE = ("judge", "-p", "task", "-o", "output", "-r", "rubric")


def openai(endpoint):
    return ChatCompletions(attrs.evolve(endpoint, backend="openai"))


def compatible(endpoint):
    return ChatCompletions(attrs.evolve(endpoint, backend="openai-compatible"))


def complete(connect, url, request=REQUEST, **endpoint):
    async def main():
        provider = connect(Endpoint(url, "key", **endpoint))
        try:
            return await provider.complete(request)
        finally:
            await provider.close()

    return asyncio.run(main())


def message(stop_reason="end_turn"):
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "ok"}]
    return {"content": content, "stop_reason": stop_reason, "usage": usage}


def test_anthropic(server):
    server.replies(message())
    reply = complete(Anthropic, server.url + "/v1")
    [sent] = server.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/messages", "Bearer key")
    assert sent.headers["anthropic-version"] == "2026-10-21"
    assert sent.body == {
        "model": "m",
        "max_tokens": 50,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "Hi\u2028there"}],
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    }
    assert (reply.text, reply.stop, reply.usage) == ("ok", "complete", Usage(125, 2, 100, 20))


@pytest.mark.parametrize(
    ("connect", "model", "sampling"),
    [
        (openai, "gpt-5.5", {"max_completion_tokens": 50}),
        (openai, "gpt-4o", {"max_completion_tokens": 50, "temperature": 0}),
        (compatible, "m", {"max_tokens": 50, "temperature": 0}),
    ],
)
def test_chat_completions(server, connect, model, sampling):
    server.replies(completion("ok", prompt_tokens_details={"cached_tokens": 4}))
    reply = complete(connect, server.url, attrs.evolve(REQUEST, model=model))
    [sent] = server.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions", "Bearer key")
    assert sent.body.pop("response_format")["json_schema"] == {"name": "reply", "schema": SCHEMA, "strict": True}
    assert len(sent.body.pop("messages")) == 2
    assert sent.body == {"model": model, **sampling}
    assert (reply.text, reply.usage) == ("ok", Usage(10, 2, 4))


@pytest.mark.parametrize(
    ("connect", "body", "stop"),
    [
        (Anthropic, message("max_tokens"), "truncated"),
        (Anthropic, message("schema_enforcement_failed"), "refused"),
        (openai, completion("ok", "length"), "truncated"),
        (openai, completion(None, "content_filter"), "refused"),
        (openai, {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}]}, "refused"),
    ],
)
def test_stop_reasons(server, connect, body, stop):
    server.replies(body)
    assert complete(connect, server.url).stop == stop


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (failure(429), TransientError),
        (failure(529), TransientError),
        (failure(400, x_should_retry="true"), TransientError),
        ((200, "<html>", {}), TransientError),
        ((200, {"choices": []}, {}), TransientError),
        (failure(400), RejectedError),
        (failure(500, "image input is not supported"), RejectedError),
        (failure(401), ProviderError),
        (failure(404), ProviderError),
        (failure(307, location="/elsewhere"), ProviderError),
        (failure(503, x_should_retry="false"), ProviderError),
        (failure(429, "insufficient_quota"), ProviderError),
    ],
)
def test_failures_are_sorted_by_what_to_do(server, reply, kind):
    server.replies(reply)
    with pytest.raises(kind) as caught:
        complete(openai, server.url)
    assert type(caught.value) is kind


@pytest.mark.parametrize(
    ("headers", "wait"), [({"retry_after": "7"}, 7), ({"retry_after_ms": "250"}, 0.25), ({"retry_after": "soon"}, None)]
)
def test_the_wait_that_a_server_asks_for(server, headers, wait):
    server.replies(failure(429, **headers))
    with pytest.raises(TransientError) as caught:
        complete(openai, server.url)
    assert caught.value.wait == wait


def test_a_time_out_may_have_been_billed_and_a_refused_connection_was_not(server):
    server.respond = lambda request: time.sleep(0.5) or completion("late")
    with pytest.raises(TransientError, match="did not answer") as slow:
        complete(openai, server.url, timeout=0.1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(TransientError, match="Cannot reach") as refused:
            complete(openai, f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert (slow.value.billable, refused.value.billable) == (True, False)


def test_prices_follow_the_model_and_its_cache():
    claude = Anthropic(Endpoint("http://127.0.0.1:1"))
    assert (
        0
        < claude.cost("claude-sonnet-5-6", Usage(1000, 0, cache_read=1000))
        < claude.cost("claude-sonnet-5-6", Usage(1000))
    )
    assert openai(Endpoint("http://127.0.0.1:1")).cost("gpt-4o-mini", Usage(1_000_000)) == pytest.approx(0.15)
    assert compatible(Endpoint("http://127.0.0.1:1")).cost("home-made", Usage(1000)) is None


def test_default_models_have_prices(kit):
    kit.write("rows.csv", "input,expected\na,b\n")
    for provider in ("anthropic", "openai", "gemini", "mistral", "groq", "openrouter"):
        assert (
            kit.json("solve", "Goal", "--data", "rows.csv", "--dry-run", "--provider", provider)["max_cost_usd"] == 10
        )


def test_a_server_with_one_model_needs_no_name(kit, server):
    server.replies({"data": [{"id": "only"}]}, completion(VERDICT), {"data": [{"id": "a"}, {"id": "b"}]})
    assert kit.json(*JUDGE, "--base-url", server.url)["model"] == "openai-compatible/only"
    assert "It serves: a, b" in kit.run(*JUDGE, "--base-url", server.url).stderr


def test_a_wrong_key_fails_at_once_and_is_not_repeated(kit, server):
    kit.setenv(OPENAI_API_KEY="wrong-key-123")
    server.replies(failure(401, "Incorrect API key: wrong-key-123"))
    result = kit.run(*JUDGE, "--base-url", server.url, "--provider", "openai")
    assert (result.exit_code, len(server.requests)) == (3, 1)
    assert "Check the API key" in result.stderr
    assert "wrong-key-123" not in result.stderr


def test_the_stand_in_says_what_it_is(kit):
    assert "stand-in, not a model" in kit.run(*JUDGE, "--provider", "deterministic").stdout


@pytest.mark.parametrize(
    ("connect", "body", "kept"),
    [(Anthropic, message(), 0), (openai, completion(""), 0), (compatible, completion(""), 1)],
)
def test_length_bounds_go_only_to_servers_that_take_them(server, connect, body, kept):
    server.replies(body)
    schema = {"type": "object", "properties": {"a": {"type": "string", "maxLength": 9}}}
    complete(connect, server.url, attrs.evolve(REQUEST, schema=schema))
    assert str(server.requests[0].body).count("maxLength") == kept
