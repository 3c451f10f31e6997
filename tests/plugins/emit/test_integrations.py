"""The official clients, against a loopback server."""

import asyncio
import gc
import subprocess
import sys
from unittest.mock import MagicMock

import anthropic
import openai
import pytest

from autocontext.integrations import anthropic as for_anthropic
from autocontext.integrations import openai as for_openai
from autocontext.integrations.openai import FileSink, autocontext_session
from autocontext.production_traces import hash_user_id, install_salt
from tests.server import failure
from tests.traffic import lines_of
from tests.wires import TOKENS_IN, TOKENS_OUT, events, speaking

ASKED = [{"role": "user", "content": "Where is it?"}]
WAYS = {
    "chat": lambda client: (client.chat.completions, {"messages": ASKED}),
    "responses": lambda client: (client.responses, {"input": "Where is it?"}),
    "messages": lambda client: (client.messages, {"messages": ASKED, "max_tokens": 9}),
}


class Sink(list):
    add = list.append


class App:
    """One protocol's client, blocking or not, plain and traced."""

    def __init__(self, way, url, asynchronous, sink=None):
        self.way, self.sink, self.asynchronous = way, Sink() if sink is None else sink, asynchronous
        sdk, name, ours = (
            (anthropic, "Anthropic", for_anthropic) if way == "messages" else (openai, "OpenAI", for_openai)
        )
        self.sdk = sdk
        self.plain = getattr(sdk, "Async" * asynchronous + name)(base_url=url, api_key="k", max_retries=0)
        self.traced = ours.instrument_client(self.plain, sink=self.sink, app_id="shop")
        self.loop = asyncio.Runner()

    def wait(self, result):
        async def awaited():
            return await result

        return self.loop.run(awaited()) if self.asynchronous else result

    def create(self, client=None, raw=False, **options):
        resource, arguments = WAYS[self.way](client or self.traced)
        return self.wait((resource.with_raw_response if raw else resource).create(model="m", **arguments, **options))

    def read(self, stream, most=1000):
        async def gather():
            found = []
            while len(found) < most and (event := await anext(stream, None)):
                found.append(event)
            return found

        return (
            self.wait(gather()) if self.asynchronous else [event for _, event in zip(range(most), stream, strict=False)]
        )

    @property
    def only(self):
        [trace] = self.sink
        return trace


@pytest.fixture(params=[(way, kind) for way in WAYS for kind in ("sync", "async")], ids="-".join)
def app(request, kit, server):
    server.respond = speaking("On its way.")
    made = App(request.param[0], server.url, request.param[1] == "async")
    yield made
    made.wait(made.plain.close())
    made.loop.close()


def spoken(trace):
    return [(said["role"], said["content"]) for said in trace["messages"]]


@pytest.mark.parametrize("stream", [False, True])
def test_the_app_sees_the_same_and_the_reply_is_recorded(app, server, stream):
    plain, traced = (app.create(client, stream=stream) for client in (app.plain, app.traced))
    assert type(traced) is type(plain)
    assert (app.read(traced) == app.read(plain)) if stream else (traced == plain)
    assert server.requests[0].body == server.requests[1].body
    assert spoken(app.only) == [("user", "Where is it?"), ("assistant", "On its way.")]
    assert (app.only["usage"]["tokensIn"], app.only["usage"]["tokensOut"]) == (TOKENS_IN, TOKENS_OUT)
    assert (app.only["outcome"], "timeToFirstTokenMs" in app.only["timing"]) == ({"label": "success"}, stream)


@pytest.mark.parametrize("stream", [False, True])
def test_tool_calls(app, server, stream):
    server.respond = speaking(call=("find", {"order": 7}))
    reply = app.create(stream=stream)
    if stream:
        app.read(reply)
    assert app.only["toolCalls"] == [{"toolName": "find", "args": {"order": 7}}]


@pytest.mark.parametrize("ending", ["closed", "dropped", "never read"])
def test_an_abandoned_stream_is_recorded_as_partial(app, ending):
    stream = app.create(stream=True)
    app.read(stream, 0 if ending == "never read" else 1)
    if ending == "closed":
        app.wait(stream.close())
    else:
        del stream
        gc.collect()
    assert app.only["outcome"]["label"] == "partial"


def test_an_error_is_raised_as_before_and_recorded(app, server):
    server.replies(failure(429, "slow down"))
    with pytest.raises(app.sdk.RateLimitError):
        app.create()
    assert (app.only["outcome"]["error"]["type"], spoken(app.only)) == ("rateLimited", [("user", "Where is it?")])


def test_an_error_within_a_stream(app, server):
    server.replies(events({"type": "error", "error": {"message": "overloaded"}}, named=True))
    with pytest.raises(app.sdk.APIError, match="overloaded"):
        app.read(app.create(stream=True))
    assert app.only["outcome"]["label"] == "failure"


def test_raw_responses_and_copies_are_traced(app):
    app.create(app.traced.with_options(timeout=5), raw=True)
    assert spoken(app.only)[-1] == ("assistant", "On its way.")


def test_a_session_is_recorded_as_hashes(app):
    with autocontext_session(user_id="ada"), autocontext_session(session_id=7) as session:
        stream = app.create(stream=True)
    app.read(stream)
    hashes = {"userIdHash": hash_user_id("ada", install_salt()), "sessionIdHash": hash_user_id("7", install_salt())}
    assert (app.only["session"], session.trace_ids) == (hashes, [app.only["traceId"]])


def test_the_streaming_helper(kit, server):
    server.respond = speaking("On its way.")
    app = App("messages", server.url, False)
    with app.traced.messages.stream(model="m", messages=ASKED, max_tokens=9, system="Be brief.") as stream:
        assert "".join(stream.text_stream) == "On its way."
    assert spoken(app.only) == [("system", "Be brief."), ("user", "Where is it?"), ("assistant", "On its way.")]


def test_an_earlier_reply_object_and_an_image_in_the_request(kit, server):
    app = App("chat", server.url, False)
    image = {"role": "user", "content": [{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {}}]}
    app.traced.chat.completions.create(model="m", messages=[app.create(app.plain).choices[0].message, image])
    assert spoken(app.only)[:2] == [("assistant", "ok"), ("user", "This?")]
    assert app.only["messages"][1]["metadata"] == {"attachments": ["image_url"]}


@pytest.mark.parametrize("sink", [FileSink("/dev/full"), object()], ids=["full disk", "broken sink"])
def test_a_sink_that_fails_never_breaks_the_app(kit, server, sink):
    server.respond = speaking("On its way.")
    app = App("chat", server.url, False, sink)
    assert app.create().choices[0].message.content == "On its way."
    assert len(app.read(app.create(stream=True))) == 4


def test_misuse_is_refused_at_once_and_a_mock_is_left_alone(kit, server):
    app, mock = App("chat", server.url, False), MagicMock()
    with pytest.raises(ValueError, match="already"):
        for_openai.instrument_client(app.traced)
    with pytest.raises(ValueError, match="app_id"):
        for_openai.instrument_client(app.plain, app_id="My App")
    assert for_openai.instrument_client(mock) is mock


def test_nothing_is_lost_at_exit(kit, server):
    server.respond = speaking()
    code = f"""
import openai
from autocontext.integrations.openai import instrument_client
chat = instrument_client(openai.OpenAI(base_url={server.url!r}, api_key="k")).chat.completions
chat.create(model="m", messages={ASKED})
next(held := chat.create(model="m", messages={ASKED}, stream=True))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    [path] = kit.folder.glob(".autocontext/production-traces/incoming/*/*.jsonl")
    assert ([trace["outcome"]["label"] for trace in lines_of(path)], done.stderr) == (["success", "partial"], "")


@pytest.mark.parametrize(("way", "label"), [("json", "success"), ("parse", "success"), ("iter_lines", "unknown")])
def test_a_response_that_the_app_reads_itself(kit, server, way, label):
    app = App("chat", server.url, False)
    with app.traced.chat.completions.with_streaming_response.create(model="m", messages=ASKED) as response:
        assert list(getattr(response, way)())
    assert app.only["outcome"]["label"] == label
