import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from autocontext.agents import create_agent, create_supervisor_team
from autocontext.errors import BudgetError, CallError, InputError, ProviderError
from tests.server import completion, failure
from tests.stage import call


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@attrs.frozen
class City:
    name: str
    people: int


class Gate:
    """A tool that waits until it is let through."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def wait(self) -> str:
        self.reached.set()
        self.opened.wait(20)
        return "Waited."


def test_a_tool_is_called_and_the_task_is_billed(stage, kit):
    stage.script(call("add", a=2, b=3), "It is 5.")
    result = stage.agent("Be exact.", actions=[add]).send("2 + 3?")
    assert (result.text, result.state, result.calls, result.usage.tokens_in) == ("It is 5.", "completed", 2, 20)
    assert result.cost_usd == pytest.approx(24e-6)
    assert [(m["role"], m["content"] or "") for m in stage.messages] == [
        ("system", "Be exact."),
        ("user", "2 + 3?"),
        ("assistant", ""),
        ("tool", "5"),
    ]
    assert list(kit.folder.iterdir()) == []


def test_a_stream_has_events_and_text(stage):
    stage.script(call("add", a=2, b=3), "The sum is five.")
    events = list(stage.agent(actions=[add]).stream("2 + 3?"))
    assert "".join(event.text for event in events) == "The sum is five."
    assert list(dict.fromkeys(e.type for e in events)) == [
        "task-start",
        "message",
        "tool-start",
        "tool-end",
        "text",
        "task-end",
    ]


def test_async_tools_run_on_the_callers_loop(stage):
    async def main():
        loop = asyncio.get_running_loop()

        async def where() -> bool:
            return asyncio.get_running_loop() is loop

        stage.script(call("where"))
        async with create_agent(llm=stage.llm, actions=[where]) as agent:
            return "".join([event.text async for event in agent.stream("Where?")]), (await agent.start("Hi")).text

    assert asyncio.run(main()) == ("true", "Hi")


def test_a_blocking_send_inside_a_running_loop_serves_async_tools(stage):
    async def echo() -> str:
        return "Echo."

    async def notebook():
        return stage.result_of(call("echo"), actions=[echo])

    assert asyncio.run(notebook()) == "Echo."


def test_threads_share_an_agent(stage):
    stage.script()
    agent, words = stage.agent(), [f"word {n}" for n in range(12)]
    with ThreadPoolExecutor(6) as threads:
        assert [result.text for result in threads.map(agent.send, words)] == words


def test_structured_output_is_checked_and_asked_for_again(stage):
    stage.script('{"name": "Oslo", "people": "many"}', '{"name": "Oslo", "people": 700000}')
    assert stage.agent().send("A city?", output=City).output == City("Oslo", 700_000)
    assert "people: expected a whole number" in stage.messages[-1]["content"]
    stage.improvise(lambda messages: "Oslo")
    with pytest.raises(CallError, match="no usable City"):
        stage.agent().send("A city?", output=City)


def test_a_cut_reply_is_no_answer(stage):
    stage.script(completion("Half an ans", "length"))
    with pytest.raises(CallError, match="truncated"):
        stage.agent().send("Go.")


def test_steering_arrives_before_the_next_step(stage):
    stage.script(call("wait"))
    task = stage.agent(actions=[(gate := Gate()).wait]).start("Go.")
    gate.reached.wait(20)
    assert (task.state, task.steer("In French.")) == ("working", True)
    gate.opened.set()
    assert (task.result().text, task.steer("Too late.")) == ("In French.", False)


def test_a_cancelled_session_goes_on_without_repeating_the_tool(stage):
    stage.script(call("wait"))
    agent = stage.agent(actions=[(gate := Gate()).wait])
    task = agent.start("Go.", session="s")
    gate.reached.wait(20)
    task.cancel()
    assert (task.result().state, task.result().calls) == ("cancelled", 1)
    assert "may or may not have taken effect" in agent.resume("s").result().text
    gate.opened.set()


def test_closing_cancels_what_is_under_way(stage):
    stage.script(call("wait"))
    with create_agent(llm=stage.llm, actions=[(gate := Gate()).wait]) as agent:
        task = agent.start("Go.")
        gate.reached.wait(20)
    gate.opened.set()
    assert task.state == "cancelled"
    with pytest.raises(InputError, match="closed"):
        agent.send("More.")


def test_a_failure_is_raised_where_the_result_is_asked_for(stage):
    stage.script(failure(401))
    task = stage.agent().start("Go.")
    with pytest.raises(ProviderError):
        task.result()
    assert task.state == "failed"


def test_a_loop_that_never_ends_is_stopped(stage, server):
    stage.improvise(lambda messages: call("add", a=1, b=1))
    with pytest.raises(BudgetError, match="3 steps"):
        stage.agent(actions=[add], max_steps=3).send("Go.")
    assert len(server.requests) == 3


def test_a_ceiling_and_a_bill_cover_the_whole_team(stage, server):
    def team(messages):
        if messages[0]["content"] == "Count.":
            return call("add", a=1, b=1) if len(messages) < 8 else "Counted."
        return call("ask_counter", task="Count up.") if len(messages) == 2 else messages[-1]["content"]

    stage.improvise(team)
    counter = stage.agent("Count.", name="counter", description="Counts.", actions=[add])
    with create_supervisor_team([counter], llm=stage.llm) as lead:
        result = lead.send("Go.")
    assert (result.text, result.calls, len(server.requests)) == ("Counted.", 6, 6)
    with create_supervisor_team([counter], llm=stage.llm, max_calls=3) as lead, pytest.raises(BudgetError):
        lead.send("Go.")
    assert len(server.requests) == 9


def test_the_next_model_takes_over_in_the_middle_of_a_task(stage, server):
    stage.script(call("add", a=1, b=2), failure(401))
    hosted = stage.llm | {"provider": "openai", "api_key": "key"}
    agent = stage.agent(llm=[hosted, hosted | {"model": "spare"}], actions=[add])
    assert (agent.send("Go.").text, server.requests[-1].body["model"]) == ("3", "spare")


def test_the_harness_says_what_is_live(stage, kit):
    found = stage.agent(actions=[add], workspace=kit.folder, policy="read-only").inspect_harness()
    assert (found.models, found.sandbox) == (("openai-compatible/m",), "LocalSandbox")
    assert found.tools == dict.fromkeys(("read_file", "list_files", "search_files"), "read")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": [add]}, "no option tools"),
        ({"policy": "lax"}, "no profile"),
        ({"workspace": "nowhere"}, "not a folder"),
    ],
)
def test_a_bad_option_is_named(stage, options, cause):
    with pytest.raises(InputError, match=cause):
        stage.agent(**options)


def test_spans_nest_and_hold_no_message(stage, monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr("autocontext.agents.telemetry._tracer", provider.get_tracer("autoctx"))
    with provider.get_tracer("app").start_as_current_span("request") as request:
        stage.result_of(call("add", a=1, b=2), "A private question.", actions=[add])
    *inner, task, _ = spans = exporter.get_finished_spans()
    assert [span.name for span in (*inner, task)] == ["chat m", "execute_tool add", "chat m", "invoke_agent agent"]
    assert ({s.parent.span_id for s in inner}, task.parent.span_id) == ({task.context.span_id}, request.context.span_id)
    assert not any("private" in span.to_json() for span in spans)


def test_a_providers_refusal_is_no_score(stage):
    stage.script(failure(400, "Unsupported parameter foo"), completion("Half a", "length"))
    agent = stage.agent()
    with pytest.raises(CallError, match="parameter foo"):
        asyncio.run(agent(agent.components(), {"input": "Hi"}))
    assert asyncio.run(agent(agent.components(), {"input": "Hi"}))["score"] == 0
