"""What every backend must do. Each way of standing one up subclasses `Contract`, with a `subject` fixture."""

import base64
import json

import attrs
import pytest

from autocontext.calls import Client
from autocontext.errors import AutoctxError, RejectedError
from autocontext.models import Message
from tests.server import Server, failure
from tests.wires import TOKENS_IN, TOKENS_OUT, speaking

SAID = "Héllo,\u2028wörld ✓"
WEATHER = {
    "name": "weather",
    "description": "The weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
YES_OR_NO = {
    "type": "object",
    "properties": {"answer": {"enum": ["yes", "no"]}},
    "required": ["answer"],
    "additionalProperties": False,
}
PIXELS = base64.b64encode(b"\x89PNG not really").decode()


@attrs.frozen
class Subject:
    client: Client
    server: Server | None = None
    """What plays its model. With none, the model is real, and what it says is its own affair."""
    lacks: frozenset = frozenset()
    """Of tools, images, usage, truncation and schemas."""

    def script(self, *said, **options):
        if self.server:
            self.server.respond = speaking(*said, **options)

    def heard(self, *texts):
        """Whether the last request to the model had them all."""
        return not self.server or all(text in json.dumps(self.server.requests[-1].body) for text in texts)


class Contract:
    def test_it_answers(self, subject):
        subject.script(SAID)
        reply = subject.client.complete("Name a fruit.", system="Be terse.", max_tokens=200)
        assert (reply.stop, reply.model) == ("complete", subject.client.model)
        assert reply.text == SAID if subject.server else reply.text.strip()
        assert subject.heard("Name a fruit.", "Be terse.")
        if "usage" not in subject.lacks:
            counts = reply.usage.tokens_in, reply.usage.tokens_out
            assert counts == (TOKENS_IN, TOKENS_OUT) if subject.server else all(counts)
        assert subject.client.bill.calls == 1

    def test_it_streams_a_conversation(self, subject):
        subject.script(SAID)
        turns = [("user", "I am Ada."), ("assistant", "Hello, Ada."), ("user", "Who am I?")]
        streamed = subject.client.stream([Message(*turn) for turn in turns], max_tokens=20)
        assert "".join(streamed).strip() == streamed.reply.text.strip() != ""
        assert subject.heard(*(text for _, text in turns))

    def test_it_is_given_a_schema(self, subject):
        subject.script('{"answer": "yes"}')
        reply = subject.client.complete("Is ice cold?", schema=YES_OR_NO, max_tokens=30)
        assert subject.heard("additionalProperties")
        assert "schemas" in subject.lacks or json.loads(reply.text)["answer"] in ("yes", "no")

    def test_a_reply_that_is_cut_off_says_so(self, subject):
        subject.script("One, two,", cut_off=True)
        if "truncation" not in subject.lacks:
            assert subject.client.complete("Count from one to fifty in words.", max_tokens=3).stop == "truncated"

    @pytest.mark.parametrize("streamed", [False, True])
    def test_it_calls_a_tool_or_refuses_to(self, subject, streamed):
        subject.script("Sunny.", call=("weather", {"city": "Oslo"}))
        asked = [Message("user", "Use the weather tool for Oslo.")]

        def ask(messages):
            send = subject.client.stream if streamed else subject.client.complete
            reply = send(messages, tools=[WEATHER], max_tokens=60)
            return reply.reply if streamed else reply

        if "tools" in subject.lacks:
            with pytest.raises(RejectedError, match="takes no tools"):
                ask(asked)
            return
        reply = ask(asked)
        [call] = reply.tool_calls
        assert (reply.stop, call.name, json.loads(call.arguments)) == ("tool_calls", "weather", {"city": "Oslo"})
        final = ask([*asked, reply.message, Message("tool", "12 degrees", tool_call_id=call.id)])
        assert final.text or final.tool_calls
        assert subject.heard("12 degrees", "Oslo", *(["sig"] if reply.native else []))

    def test_it_takes_an_image_or_refuses_it(self, subject):
        subject.script("A cat.")
        try:
            subject.client.complete("What is this?", images=[f"data:image/png;base64,{PIXELS}"], max_tokens=5)
        except AutoctxError:
            assert "images" in subject.lacks
        else:
            assert "images" not in subject.lacks
            assert subject.heard(PIXELS)


class ScriptedContract(Contract):
    """And what takes a model that fails on demand."""

    @pytest.mark.parametrize("status", [400, 403])
    def test_a_failure_is_never_a_reply(self, subject, status):
        subject.server.respond = lambda request: failure(status, "go away")
        with pytest.raises(AutoctxError, match=f"go away|{status}"):
            subject.client.complete("Hello.")
