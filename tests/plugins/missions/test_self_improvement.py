import json

import pytest

from autocontext.agents import define_action
from autocontext.errors import InputError
from autocontext.evolve import solve
from autocontext.knowledge import load
from autocontext.missions import TaskAgent
from autocontext.retrieval import LocalMemory
from autocontext.workspace import memory_workspace
from tests.stage import call

ROWS = [{"input": f"What does part {number} weigh?", "expected": f"{number} kg"} for number in range(80)]


@define_action(effect="read")
def scales(part: int) -> str:
    """Gives a part's price."""
    return f"{part} kg"


@define_action(effect="read")
def catalogue(part: int) -> str:
    """Tells about a part."""
    return "It is grey."


@pytest.fixture
def lesson(stage, server, kit):
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL=server.url, AUTOCONTEXT_AGENT_DEFAULT_MODEL="m")
    return stage.trust_descriptions()


def test_solve_repairs_a_misleading_tool_description(stage, lesson):
    agent = stage.agent("Answer with a tool.", actions=[scales, catalogue])
    report = solve("Weigh parts.", ROWS, name="parts", program=agent, iterations=2)
    assert (report.verdict, report.baseline_score, report.best_score) == ("promoted", 0, 1)
    improved = stage.agent("Answer with a tool.", actions=[scales, catalogue], context=load("parts"))
    assert [one.send("What does part 999 weigh?").text for one in (agent, improved)] == ["It is grey.", "999 kg"]


def test_the_command_line_takes_an_agent_as_it_stands(stage, kit, lesson):
    tools = "from tests.plugins.missions.test_self_improvement import catalogue, scales"
    made = f"agent = create_agent('Answer.', llm={stage.llm}, actions=[scales, catalogue])"
    kit.write("app.py", f"from autocontext.agents import create_agent\n{tools}\n{made}")
    kit.write("rows.json", json.dumps(ROWS))
    assert (
        kit.json("solve", "Weigh", "--data", "rows.json", "--program", "app.py:agent", "--iterations", 2)["verdict"]
        == "promoted"
    )
    assert kit.json("apply", "weigh", "--input", "What does part 999 weigh?")["outputs"] == ["999 kg"]


def test_trials_leave_the_workspace_and_the_memory_alone(stage, kit):
    steps = {1: call("write_file", path="a", content="x"), 3: call("remember", fact="A weight.")}
    stage.improvise(lambda messages: steps.get(len(messages), "Done."))
    workspace, memory = memory_workspace(), LocalMemory()
    solve(
        "Weigh.",
        ROWS,
        program=stage.agent(workspace=workspace, memory=memory),
        iterations=1,
        provider="deterministic",
        max_calls=60,
    )
    assert ("Remembered." in stage.sent, workspace.entries(), memory.recall("weight weigh")) == (True, [], [])


def test_a_task_agent_adopts_what_wins_while_it_works(stage, lesson):
    def made():
        return TaskAgent(
            stage.agent("Answer.", actions=[scales, catalogue]), "Weigh parts.", scorer="exact", every=80, iterations=2
        )

    worker = made()
    assert {worker.forward(**row).score for row in ROWS} == {0}
    worker.wait()
    assert [one.forward("What does part 999 weigh?", "999 kg").score for one in (worker, made())] == [1, 1]


def test_a_task_agent_adopts_nothing_that_does_not_win(stage, lesson):
    lesson["lesson"] = "Try harder."
    worker = TaskAgent(
        stage.agent("Answer.", actions=[scales, catalogue]), "Weigh.", scorer="exact", every=None, iterations=1
    )
    for row in ROWS:
        worker.forward(**row)
    assert (worker.improve().verdict != "promoted", worker.bundle) == (True, None)


def test_a_tool_with_effects_is_not_tried_again_unasked(stage):
    with pytest.raises(InputError, match="Trials would call refund"):
        TaskAgent(stage.agent(actions=[define_action(lambda: "Done.", name="refund")]), "Help.")
