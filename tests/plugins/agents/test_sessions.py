import json
import subprocess
import sys

import pytest

from autocontext.agents import create_agent
from autocontext.agents.history import SCHEMA
from autocontext.errors import InputError
from tests.stage import call
from tests.world import jsonl, parcels

KILLED = """
import os, sys, json
from autocontext.agents import create_agent

def charge():
    print("charged", flush=True)
    os.kill(os.getpid(), 9)

create_agent(llm=json.loads(sys.argv[1]), actions=[charge], storage=True).send("Charge the card.", session="s")
"""


def tick() -> str:
    return "A line of output. " * 10


def test_a_stored_session_outlives_its_agent_and_another_does_not(stage):
    for storage, remembered in ((True, True), (False, False)):
        stage.agent(storage=storage).send("I am Ada.", session="s")
        stage.agent(storage=storage).send("Who am I?", session="s")
        assert ("Ada" in json.dumps(stage.messages)) == remembered


def test_a_killed_task_is_resumed_without_acting_twice(stage):
    stage.script(call("charge"))
    killed = subprocess.run([sys.executable, "-c", KILLED, json.dumps(stage.llm)], capture_output=True, text=True)
    assert (killed.returncode, killed.stdout) == (-9, "charged\n"), killed.stderr
    charged = []

    def charge():
        charged.append(1)

    agent = stage.agent(actions=[charge], storage=True)
    assert ("Check before you repeat it" in agent.resume("s").result().text, charged) == (True, [])
    with pytest.raises(InputError, match="nothing to resume"):
        agent.resume("other").result()


def test_a_long_task_is_compacted_and_keeps_its_request(stage, server):
    steps = iter(range(60))
    stage.improvise(
        lambda messages: (
            "Ticked a lot."
            if "no longer see" in messages[0]["content"]
            else call("tick")
            if next(steps, None) is not None
            else "Done."
        )
    )
    seen = []
    agent = stage.agent(actions=[tick], context_tokens=1000, max_steps=100, on_event=lambda e: seen.append(e.type))
    assert agent.send("Tick for Ada.").text == "Done."
    assert seen.count("compaction") >= 3
    assert max(len(request.body["messages"]) for request in server.requests) < 40
    summary, following = stage.messages[:2]
    assert ("Ticked a lot." in summary["content"], "Tick for Ada." in summary["content"]) == (True, True)
    assert following["role"] == "assistant"


def test_the_log_shows_prompts_calls_and_children(stage, kit):
    stage.script(call("ask_clock", task="Tick."), call("tick"), "Ticked.", "Done.")
    stage.agent(subagents=[stage.agent(name="clock", actions=[tick])], storage=True).send("Go.", session="s")
    parent, child = kit.json("runtime-sessions", "list")["sessions"]
    assert (parent["session_id"], child["parent_session_id"], child["worker_id"]) == ("s", "s", "clock")
    kinds = [event["eventType"] for event in kit.json("runtime-sessions", "show", child["session_id"])["events"]]
    assert kinds == ["prompt_submitted", "tool_call", "tool_call", "assistant_message"]
    items = kit.json("runtime-sessions", "timeline", "s")["items"]
    assert [(item["kind"], item["status"], item["response"]) for item in items] == [
        ("prompt", "completed", "Done."),
        ("tool_call", "completed", "Ticked."),
        ("child_task", "completed", "Ticked."),
    ]
    assert all("Done." in kit.run("runtime-sessions", view, "s").stdout for view in ("show", "timeline"))
    assert kit.run("runtime-sessions", "show", "nothing").exit_code == 2


def test_a_run_on_an_agents_command_line_is_recorded(kit):
    kit.write("rows.jsonl", jsonl(parcels(30)))
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="command", AUTOCONTEXT_AGENT_COMMAND="echo north")
    report = kit.json("solve", "Route", "--data", "rows.jsonl", "--iterations", 1, "--run-id", "job")
    summary = kit.json("runtime-sessions", "timeline", "--run-id", "job")["summary"]
    assert summary["events"] == {"assistant_message": report["calls"], "prompt_submitted": report["calls"]}
    assert all("run:job:runtime" in kit.run(view, "job").stdout for view in ("status", "show", "watch"))


def test_an_agents_own_program_is_given_a_workspace_only_if_it_can_be_held_to_it(kit):
    llm = {"provider": "command", "command": "pwd"}
    folder = kit.write("work/a", "").parent
    with pytest.raises(InputError, match="cannot be kept to a workspace"):
        create_agent(llm=llm, workspace=folder)
    with pytest.raises(InputError, match="takes no tools"):
        create_agent(llm=llm, actions=[tick])
    with create_agent(llm=llm, workspace=folder, policy="trusted") as agent:
        assert agent.send("Where?").text.strip() == str(folder)


def test_forgetting_takes_the_childrens_messages_too(stage, kit):
    stage.script()
    session = stage.agent(storage=True).session("s")
    session.send("Hello.")
    session.run_child_task("A secret.").result()
    session.forget()
    assert kit.app().store.read(SCHEMA).table("agents_messages").count == 0


def test_one_agent_is_not_shown_the_session_of_another(stage):
    stage.script()
    stage.agent(name="payroll", storage=True).send("It is 90k.", session="ada")
    with pytest.raises(InputError, match="payroll"):
        stage.agent(name="shop", storage=True).send("Hello.", session="ada")
