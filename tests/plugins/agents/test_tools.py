import threading
from typing import Annotated, Literal

import attrs
import pytest

from autocontext.agents import ActionCall, ActionResult, RemoteMemory, define_action, retrieval_actions
from autocontext.errors import AutoctxError, InputError
from autocontext.retrieval import Documents, LocalMemory
from autocontext.workspace import memory_workspace
from tests.servers import announced
from tests.stage import call, calls


@attrs.frozen
class Seat:
    row: int


@define_action
def book(call: ActionCall, seat: Seat, meal: Annotated[Literal["fish", "rice"], "The dish."] = "rice") -> dict:
    """Book a seat."""
    return {"row": seat.row, "meal": meal, "tool": call.name}


def test_a_function_describes_itself(stage):
    assert (
        stage.result_of(call("book", seat={"row": 3}), actions=[book]) == '{"row": 3, "meal": "rice", "tool": "book"}'
    )
    schema = stage.tools["book"]["parameters"]
    assert (stage.tools["book"]["description"], schema["required"]) == ("Book a seat.", ["seat"])
    assert schema["properties"]["meal"] == {"type": "string", "enum": ["fish", "rice"], "description": "The dish."}


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        (("book", {"seat": {"row": "3"}}), "seat.row: expected a whole number"),
        (("book", {"seat": {"row": 3}, "call": {}}), "Invalid arguments"),
        (("book", "{"), "not one JSON object"),
        (("cook", {}), "no tool called 'cook'"),
    ],
)
def test_a_bad_call_is_explained_to_the_model(stage, asked, said):
    assert said in stage.result_of(calls(asked), actions=[book])


def test_annotations_may_be_aliases_or_name_what_only_a_type_checker_imports(stage):
    type Meal = Literal["fish", "rice"]
    type Row = Annotated[int, "From the front."]

    def serve(row: Row, meals: list[Meal]) -> Tray:  # noqa: F821
        return f"{row}: {meals}"

    assert stage.result_of(call("serve", row=2, meals=["fish"]), actions=[serve]) == "2: ['fish']"
    assert stage.tools["serve"]["parameters"]["properties"] == {
        "row": {"type": "integer", "description": "From the front."},
        "meals": {"type": "array", "items": {"type": "string", "enum": ["fish", "rice"]}},
    }
    assert "Invalid arguments" in stage.result_of(call("serve", row=2, meals=["eel"]), actions=[serve])


def test_a_schema_may_stand_for_annotations(stage):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    half = define_action(lambda n: n / 2, name="half", parameters=schema)
    assert stage.result_of(call("half", n=3), actions=[half]) == "1.5"
    assert "less than the minimum" in stage.result_of(call("half", n=0), actions=[half])


def test_the_calls_of_one_reply_run_at_once(stage):
    barrier = threading.Barrier(3, timeout=20)

    def meet(name: str) -> str:
        barrier.wait()
        return name

    stage.result_of(calls(*(("meet", {"name": name}) for name in "abc")), actions=[meet])
    assert [message["content"] for message in stage.messages[-3:]] == list("abc")


def test_a_crash_or_a_hang_is_a_result(stage):
    def crash():
        raise SystemExit("Bye.")

    def hang():
        threading.Event().wait(2)

    assert "Bye." in stage.result_of(call("crash"), actions=[crash])
    assert "may or may not" in stage.result_of(call("hang"), actions=[hang], tool_seconds=0.05)


def test_middleware_wraps_from_the_outside_in(stage):
    def layer(mark):
        async def wrap(call, following):
            return ActionResult(f"{mark}({(await following(call)).text})")

        return wrap

    said = stage.result_of(call("x"), actions=[define_action(lambda: "x", name="x")], middleware=[*map(layer, "ab")])
    assert said == "a(b(x))"


def test_of_two_tools_with_one_name_the_later_stands_unless_strict(stage):
    twins = [define_action(lambda: 1, name="x"), define_action(lambda: 2, name="x")]
    assert stage.result_of(call("x"), actions=twins) == "2"
    with pytest.raises(InputError, match="Two tools are called x"):
        stage.agent(actions=twins, strict_names=True)


def test_the_file_tools_work_in_the_order_asked(stage):
    workspace = memory_workspace({"old.txt": "one\r\ntwo\r\n"})
    stage.script(
        calls(
            ("write_file", {"path": "src/a.py", "content": "x = 1\n"}),
            ("edit_file", {"path": "src/a.py", "old": "1", "new": "2"}),
            ("edit_file", {"path": "old.txt", "old": "one\ntwo", "new": "1\n2"}),
        ),
        calls(
            ("search_files", {"pattern": "= ?2", "glob": "*.py"}),
            ("list_files", {}),
            ("read_file", {"path": "src/a.py"}),
        ),
    )
    stage.agent(workspace=workspace).send("Go.")
    assert [m["content"] for m in stage.messages[-3:]] == ["src/a.py:1: x = 2", "old.txt\nsrc/", "x = 2\n"]
    assert workspace.read("old.txt") == "1\r\n2\r\n"


def test_a_skill_is_loaded_only_when_asked_for(stage, kit):
    kit.write(
        "skills/pdf/SKILL.md", "\ufeff---\r\nname: pdf\r\ndescription: >\r\n  Fills\r\n  forms.\r\n---\r\nUse ink."
    )
    kit.write("skills/private.txt", "Private.")
    stage.script(call("load_skill", name="pdf", file="../private.txt"), call("load_skill", name="pdf"))
    assert "Use ink." in stage.agent(skills="skills").send("Go.").text
    assert "- pdf: Fills forms." in stage.tools["load_skill"]["description"]
    assert (stage.sent.count("Use ink."), "Private." in stage.sent) == (1, False)


def test_documents_are_searched(stage):
    documents = Documents({"refunds.md": "Refunds take five days.", "hours.md": "We open at nine."})
    said = stage.result_of(call("search_documents", query="refund"), actions=retrieval_actions(documents))
    assert said == "[refunds.md]\nRefunds take five days."


@pytest.fixture(params=["local", "over HTTP"])
def memory(request, kit):
    if request.param == "local":
        yield lambda: LocalMemory("memory.db")
    else:
        with announced("agent", "memory", "memory.db", "--port", "0") as found:
            yield lambda: RemoteMemory(**found)
            with pytest.raises(AutoctxError, match="401"):
                RemoteMemory(found["url"], "wrong").recall("tea")


def test_facts_and_episodes_outlive_an_agent_and_stay_with_their_tenant(stage, memory):
    stage.script(call("remember", fact="Ada drinks tea."), "Noted.")
    stage.agent(memory=memory()).send("A note about biscuits.", tenant="ada")
    later = stage.agent(memory=memory())
    assert "Ada drinks tea." in later.send("Tea?", tenant="ada").text
    assert "Answered: Noted." in later.send("Biscuits?", tenant="ada").text
    assert later.send("Tea or biscuits?", tenant="bob").text == "Tea or biscuits?"
    fact = memory().recall("drinks", 9, "ada")[0]
    assert [memory().forget(fact.id, tenant) for tenant in ("bob", "ada")] == [False, True]
