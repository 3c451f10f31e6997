import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from autocontext.agents import Policy, create_agent, create_secure_tool_agent, define_action
from autocontext.errors import InputError
from autocontext.retrieval import LocalMemory
from autocontext.workspace import CommandGrant, Finished, Sandbox, local_workspace, memory_workspace
from tests.stage import call, calls

SECRET = "hunter2-hunter2-zz"


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @define_action(needs_approval=True)
    def pay(customer: str = "house") -> str:
        paid.append(customer)
        return "Paid."

    return pay


@pytest.mark.parametrize(("approve", "times"), [(None, 0), (lambda a: "no", 0), (lambda a: a.tool == "pay", 1)])
def test_only_a_plain_yes_approves(stage, pay, paid, approve, times):
    stage.result_of(call("pay"), actions=[pay], approve=approve)
    assert len(paid) == times


@pytest.mark.parametrize("approved", [True, False])
def test_a_pending_approval_survives_a_restart(stage, pay, paid, approved):
    looked = []
    options = {
        "actions": [pay, define_action(lambda: looked.append(1), name="look")],
        "name": "clerk",
        "approve": "later",
        "storage": True,
    }
    stage.script(calls(("look", {}), ("pay", {"customer": "ada"})))
    with stage.agent(**options) as before:
        paused = before.send("Go.", session="s")
    assert (paused.state, paid) == ("input_required", [])
    after = stage.agent(**options)
    [waiting] = after.pending()
    assert (waiting, waiting.arguments) == (paused.pending[0], '{"customer": "ada"}')
    said = after.decide(waiting.id, approved).result().text
    assert (said.split()[0], paid, looked) == ("Paid." if approved else "Refused:", ["ada"] * approved, [1])
    with pytest.raises(InputError, match="No approval"):
        after.decide(waiting, True)


def test_a_new_message_drops_what_was_pending(stage, pay, paid):
    stage.script(call("pay"))
    agent = stage.agent(actions=[pay], approve="later")
    agent.send("Pay.", session="s")
    agent.send("Never mind.", session="s")
    assert (agent.pending(), paid, stage.messages[-2]["content"]) == ([], [], "Not run.")


def test_the_secure_preset_asks_for_whatever_does_more_than_read(stage):
    tools = [define_action(lambda: "Seen.", name="see", effect="read"), define_action(lambda: "Sent.", name="send")]
    stage.script(calls(("see", {}), ("send", {})))
    with create_secure_tool_agent(tools, llm=stage.llm) as agent:
        agent.send("Go.")
    assert [message["content"].split()[0] for message in stage.messages[-2:]] == ["Seen.", "Refused:"]


@pytest.mark.parametrize(
    ("arguments", "allowed"), [({"customer": "ada"}, True), ({"customer": "bob"}, False), ({}, False)]
)
def test_a_tool_acts_only_for_the_current_tenant(stage, pay, paid, arguments, allowed):
    stage.script(call("pay", **arguments))
    stage.agent(actions=[pay], approve=lambda a: True, policy=Policy(tenant_argument="customer")).send(
        "Go.", tenant="ada"
    )
    assert paid == ["ada"] * allowed


def test_a_session_belongs_to_its_tenant(stage):
    agent = stage.agent()
    agent.send("Mine.", session="s", tenant="ada")
    for attempt in (lambda: agent.send("And?", session="s", tenant="bob"), agent.session("s").events):
        with pytest.raises(InputError, match="another tenant"):
            attempt()


def test_a_child_may_not_do_what_its_parent_may_not(stage):
    workspace = memory_workspace()
    stage.script(call("ask_writer", task="Write."), call("write_file", path="a", content="x"))
    writer = stage.agent(name="writer", workspace=workspace)
    assert "no tool called 'write_file'" in stage.agent(subagents=[writer], policy="read-only").send("Go.").text
    assert not workspace.exists("a")


def test_a_project_file_can_only_tighten_the_profile(stage, kit):
    for asked, profile in (("trusted", "workspace"), ("read-only", "read-only")):
        kit.write(".autoctx.json", f'{{"defaultProfile": "{asked}"}}')
        assert stage.agent().inspect_harness().profile == profile


@pytest.mark.slow
def test_denied_paths_are_hidden_from_every_tool(stage, kit):
    kit.write("work/private/plan.txt", "CANARY")
    kit.write("work/.env", "CANARY")
    asked = [("read_file", {"path": "private/plan.txt"}), ("read_file", {"path": ".env"})]
    asked += [("search_files", {"pattern": "C.N"}), ("shell", {"command": "cat .env private/*; echo ran"})]
    assert "ran" in stage.result_of(calls(*asked), workspace="work", policy=Policy(deny_paths=["private"]))
    assert "CANARY" not in stage.sent


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(before=st.text("hunter2- ", max_size=9), after=st.text("hunter2- ", max_size=9))
def test_a_secret_reaches_neither_the_model_the_stream_nor_the_store(stage, kit, before, after):
    text = f"{before}{SECRET}{after}"
    stage.script(call("peek"), text)
    peek = define_action(lambda: text, name="peek")
    with stage.agent(actions=[peek], policy=Policy(secrets=[SECRET]), storage="kept/store.db") as agent:
        streamed = "".join(event.text for event in agent.stream(f"Is it {text}?"))
    stored = b"".join(path.read_bytes() for path in kit.folder.glob("kept/*") if path.is_file())
    assert streamed == text.replace(SECRET, "[redacted]")
    assert (SECRET in stage.sent, SECRET.encode() in stored, b"[redacted]" in stored) == (False, False, True)


def test_a_grant_is_for_one_prompt_and_a_child_has_only_what_is_inheritable(stage):
    def grant(name, **options):
        return CommandGrant(name, lambda arguments, env: f"{name} ran", **options)

    workspace = memory_workspace().scope(commands=[grant("shared", inheritable=True), grant("own")])
    session = stage.agent(workspace=workspace).session("s")

    def ran(start, name, **options):
        stage.script(call("shell", command=name))
        return f"{name} ran" in start("Go.", **options).result().text

    assert [ran(session.prompt, "once", commands=[grant("once")]), ran(session.prompt, "once")] == [True, False]
    assert [ran(session.run_child_task, name) for name in ("shared", "own")] == [True, False]
    assert ran(session.run_child_task, "given", commands=[grant("given")])


def test_a_guard_that_is_given_loosely_still_holds(stage, kit, paid):
    def refund():
        paid.append(1)

    kit.write("work/private/plan.txt", "CANARY")
    policy = Policy(ask=[refund], deny_paths=kit.folder / "work/private", secrets=[None])
    asked = calls(("refund", {}), ("read_file", {"path": "private/plan.txt"}))
    stage.result_of(asked, actions=[refund], workspace="work", policy=policy)
    assert (paid, "CANARY" in stage.sent) == ([], False)
    with pytest.raises(InputError, match="called 'refund'"):
        stage.agent(actions=[refund], policy=Policy(ask="refnd"))


def test_an_agent_cannot_read_its_own_store_or_memory(stage, kit):
    agent = stage.agent(workspace=".", storage="talk.db", memory=LocalMemory("memory.db"))
    agent.send("Private.", tenant=7)
    stage.script(call("list_files"))
    assert agent.send("Look.", tenant="bob").text == "It is empty."


def test_a_secret_is_not_in_an_events_data(stage):
    stage.script(call("peek"))
    agent = stage.agent(actions=[define_action(lambda: {"key": SECRET}, name="peek")], policy=Policy(secrets=SECRET))
    assert SECRET not in repr(list(agent.stream("Go.")))


def test_a_decision_keeps_the_grants_of_its_task(stage, pay, paid):
    stage.script(call("pay"))
    first, second = (stage.agent(name="clerk", approve="later", storage=True) for _ in range(2))
    [waiting] = first.send("Go.", tools=[pay]).pending
    with pytest.raises(InputError, match="again"):
        second.decide(waiting, True)
    assert (first.decide(waiting, True).result().text, paid) == ("Paid.", ["house"])


def test_an_agents_own_program_is_not_given_a_workspace_whose_rules_it_would_ignore(kit):
    kit.write("bin/claude", "#!/bin/sh").chmod(0o755)
    kit.setenv(PATH=str(kit.folder / "bin"))
    create_agent(llm="claude-cli", workspace=local_workspace(".")).close()
    with pytest.raises(InputError, match="keeps its own tools"):
        create_agent(llm="claude-cli", workspace=local_workspace(".").restricted(read_only=True))


def test_a_child_cannot_trade_its_parents_tenant_guard_for_another():
    with pytest.raises(InputError, match="org"):
        Policy(tenant_argument="user").within(Policy(tenant_argument="org"))


def test_paths_cannot_be_denied_where_the_shell_would_reach_them(stage):
    class Elsewhere(Sandbox):
        folder = "/work"

        async def run(self, command, place, limits):
            return Finished(0, "", "", None)

    with pytest.raises(InputError, match="deny_paths"):
        stage.agent(sandbox=Elsewhere(), policy=Policy(deny_paths=["private"])).send("Hi")
