import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocontext.calls import complete, create_provider
from autocontext.errors import BudgetError, InputError, ProviderError
from autocontext.redaction import StreamRedactor, protect, without_secrets
from tests.server import completion
from tests.wires import speaking

SECRET = "xyxyxy-secret-xy"


@pytest.fixture
def client(kit, server):
    with create_provider(base_url=server.url, model="m") as made:
        yield made


def test_one_call_needs_one_line_and_leaves_nothing_behind(kit):
    assert complete("Echo", provider="deterministic") == "Echo"
    assert list(kit.folder.iterdir()) == []


def test_threads_and_async_code_share_a_client(client, server):
    server.respond = speaking("zulu")

    async def main():
        pieces = []
        reply = await client.ask("Hi", on_text=pieces.append)
        return pieces, reply.text, client.complete("Blocking, inside a loop").text

    with ThreadPoolExecutor(4) as threads:
        assert {reply.text for reply in threads.map(client.complete, ["Same"] * 8)} == {"zulu"}
    assert asyncio.run(main()) == (["zu", "lu"], "zulu", "zulu")
    assert (client.bill.calls, len(server.requests), client.bill.cost_usd) == (10, 10, None)


def test_an_unknown_price_refuses_a_cost_ceiling(kit, server):
    with pytest.raises(InputError, match="unknown"):
        create_provider(base_url=server.url, model="m", max_cost=1)


def test_an_image_file_is_embedded(kit, client, server):
    client.complete("What is it?", images=[kit.write("a.png", b"abc")])
    assert server.requests[0].body["messages"][0]["content"][1]["image_url"]["url"] == "data:image/png;base64,YWJj"


def test_the_cache_report_says_where_a_prompt_changed(client, server):
    server.replies(completion("ok", prompt_tokens=2000))
    for time in ("9:00", "9:01"):
        client.complete("Hi", system=f"It is {time}. Be brief.")
    assert "differs from the last call's after 9 characters" in client.cache_report
    server.replies(completion("ok", prompt_tokens=2000, prompt_tokens_details={"cached_tokens": 1920}))
    client.complete("Hi")
    assert (client.cache_report[:10], "(1,920 cached)" in str(client.bill)) == ("hit: 1,920", True)


@given(st.lists(st.sampled_from([SECRET, "xy", "x", "-secret", " ", "é"])), st.integers(1, 9))
def test_a_secret_is_masked_however_a_stream_is_cut(parts, size):
    protect(SECRET)
    text, redactor = "".join(parts), StreamRedactor()
    passed = "".join(redactor.feed(text[start : start + size]) for start in range(0, len(text), size))
    assert passed + redactor.flush() == without_secrets(text)


def test_a_ceiling_of_no_calls_allows_none(kit):
    with create_provider("deterministic", max_calls=0) as client, pytest.raises(BudgetError):
        client.complete("Hi")


def test_a_web_page_is_not_tried_again(client, server):
    server.replies((200, "<html>", {"content-type": "text/html"}))
    with pytest.raises(ProviderError, match="web page"):
        client.complete("Hi")
    assert len(server.requests) == 1


def test_what_is_embedded_passes_the_request_hooks(kit, server):
    kit.setenv(AUTOCONTEXT_EXTENSIONS=str(Path(__file__).parents[3] / "contrib/hooks/mask_emails.py"))
    server.replies({"data": [{"index": 0, "embedding": [1.0]}]})
    with create_provider(base_url=server.url, model="m") as client:
        client.embed(["Write to ada@corp.example"])
    assert server.requests[0].body["input"] == ["Write to someone@example.com"]


def test_a_calls_own_temperature_outranks_the_clients(kit, server):
    server.respond = speaking()
    with create_provider(base_url=server.url, model="m", temperature=0.9) as client:
        client.complete("Hi")
        client.complete("Hi", temperature=0)
    assert [request.body["temperature"] for request in server.requests] == [0.9, 0]


def test_a_cache_that_is_counted_apart_is_priced(kit, server):
    usage = {"prompt_tokens": 5, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 100}}
    server.respond = lambda request: completion("ok") | {"usage": usage}
    with create_provider("openai", base_url=server.url, model="gpt-4o", api_key="key") as client:
        assert (reply := client.complete("Hi")).usage.tokens_in == 105
    assert reply.cost_usd > 0
