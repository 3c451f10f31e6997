import asyncio
import time

import attrs
import pytest

from autocontext.calls import Ceiling, ModelOptions, Roles, Session, ask_for, fan_out
from autocontext.errors import BudgetError, CallError, ProviderError, RejectedError, TransientError
from autocontext.models import Message, Reply, Request, Usage
from autocontext.operations import Call


def asking(text):
    return Request((Message("user", text),))


def with_model(app, work, ceiling=None, **options):
    async def main():
        async with Session(Call(app), **options) as session:
            session.budget.ceiling = ceiling or session.budget.ceiling
            return await work(
                await session.model("competitor", await Roles(app, ModelOptions()).route("competitor"), 10)
            )

    return asyncio.run(main())


def ask_all(app, texts, **options):
    return with_model(app, lambda model: fan_out(model.complete, list(map(asking, texts)), 8), **options)


def test_a_request_is_paid_for_once_unless_the_session_is_fresh(kit):
    provider = kit.model(lambda request: "hi")
    ask_all(kit.app(), ["a", "a", "b"])
    ask_all(kit.app(), ["a"])
    assert len(provider.requests) == 2
    ask_all(kit.app(), ["a"], fresh=True)
    assert len(provider.requests) == 3


def test_ceilings_hold_with_calls_in_flight(kit):
    provider = kit.model(lambda request: Reply("hi", Usage(500, 10)), usd_per_token=0.001)
    with pytest.raises(BudgetError, match="5 calls"):
        ask_all(kit.app(), map(str, range(50)), ceiling=Ceiling(5))
    assert len(provider.requests) == 5
    with pytest.raises(BudgetError, match=r"\$3"):
        ask_all(kit.app(), map(str, range(50, 99)), ceiling=Ceiling(99, 3.0), account="dear")
    assert 2.4 < Session(Call(kit.app()), "dear").bill().cost_usd <= 3


def test_a_refusal_is_free_and_a_time_out_is_billed_at_its_worst(kit):
    errors = [TransientError("busy", status=429, wait=0.001), TransientError("slow", wait=0.001, billable=True)]

    def script(request):
        if errors:
            raise errors.pop(0)
        return "hi"

    kit.model(script, usd_per_token=0.001)
    [reply] = ask_all(kit.app(), ["a"], account="job")
    bill = Session(Call(kit.app()), "job").bill()
    assert (reply.text, bill.calls, bill.unanswered) == ("hi", 2, 1)
    assert bill.cost_usd > 0.5


def test_one_request_to_wait_holds_every_call(kit):
    sent = []

    def script(request):
        sent.append(time.monotonic())
        if len(sent) == 1:
            raise TransientError("busy", status=429, wait=0.2)
        return "hi"

    kit.model(script)
    ask_all(kit.app(), "abcd")
    assert len(sent) == 5
    assert min(sent[1:]) - sent[0] >= 0.2


@pytest.mark.parametrize(("status", "kind"), [(503, ProviderError), (500, CallError)])
def test_retries_end(kit, status, kind):
    def script(request):
        raise TransientError("down.", status=status, wait=0.001)

    provider = kit.model(script)
    with pytest.raises(kind, match="Gave up after 8 attempts"):
        ask_all(kit.app(), ["a"])
    assert len(provider.requests) == 8


def test_handlers_can_change_requests_and_replies(kit):
    provider, app = kit.model(lambda request: "hi"), kit.app()
    app.bus.on("before_provider_request", lambda event: {"system": "Be brief.", "max_tokens": 5})
    app.bus.on("after_provider_response", lambda event: {"text": event.payload["text"].upper()})
    assert [reply.text for reply in ask_all(app, ["a"])] == ["HI"]
    [sent] = provider.requests
    assert (sent.messages, sent.max_tokens) == ((Message("system", "Be brief."), Message("user", "a")), 5)


@attrs.frozen
class Count:
    count: int


def ask_for_count(kit):
    return with_model(kit.app(), lambda model: ask_for(model, asking("How many?").messages, Count))


def test_a_bad_reply_is_asked_for_again_with_its_fault(kit):
    replies = ['{"count": "three"}', '<think>{}</think>```json\n{"count": 3}\n```']
    provider = kit.model(lambda request: replies.pop(0))
    assert ask_for_count(kit) == Count(3)
    assert "count: expected a whole number" in provider.requests[1].messages[-1].content


@pytest.mark.parametrize(
    "reply",
    [Reply('{"count": 3}', stop="truncated"), Reply('{"count": 3}', stop="refused"), '{"count": 3', 'So {"count": 3}'],
)
def test_nothing_is_repaired_into_a_value(kit, reply):
    kit.model(lambda request: reply)
    with pytest.raises(CallError, match="no usable reply"):
        ask_for_count(kit)


def test_a_server_without_schemas_is_asked_in_words(kit):
    def script(request):
        if request.schema:
            raise RejectedError("response_format is not supported")
        return '{"count": 3}'

    provider = kit.model(script)
    assert ask_for_count(kit) == Count(3)
    assert '"count"' in provider.requests[-1].messages[0].content
