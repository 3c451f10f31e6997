import json
import re
from pathlib import Path

import pytest

from autocontext.errors import ProviderError
from autocontext.scenarios import ImprovementLoop, SimpleAgentTask


def scripted(kit, *drafts):
    """A draft such as "Draft 0.4" is given that score."""
    waiting = list(drafts)

    def reply(request):
        if judged := re.search(r"<output-\w+>\n.*?([\d.]+)\n", request.messages[1 % len(request.messages)].content):
            return json.dumps({"reasoning": f"Objection to {judged[1]}", "score": float(judged[1])})
        if isinstance(draft := waiting.pop(0), Exception):
            raise draft
        return draft

    return kit.model(reply)


@pytest.fixture
def saved(kit):
    spec = {"task_prompt": "Write a note.", "judge_rubric": "Be clear.", "max_rounds": 3, "sample_input": {"to": "Ada"}}
    kit.write("knowledge/_custom_scenarios/note/agent_task_spec.json", json.dumps(spec | {"reference_context": None}))


def test_the_best_round_is_returned_and_revised_not_the_last(kit):
    model = scripted(kit, "Draft 0.7", "Draft 0.2")
    result = kit.json("improve", "-p", "Write.", "-r", "Clear.", "-o", "Draft 0.4", "-n", 3)
    assert [result[key] for key in ("best_output", "best_round", "total_rounds", "met_threshold")] == [
        "Draft 0.7",
        2,
        3,
        False,
    ]
    assert [message.content[:9] for message in model.requests[3].messages[:2]] == ["Write.", "Draft 0.7"]


def test_a_failure_loses_no_round(kit):
    scripted(kit, "Draft 0.5", ProviderError("Down."))
    result = kit.run("improve", "-p", "Write.", "-r", "Clear.")
    assert (result.stdout, result.exit_code) == ("Draft 0.5\n", 3)


def test_the_library_form(kit):
    result = ImprovementLoop(SimpleAgentTask("Write.", "Clear.", provider="deterministic"), quality_threshold=0).run(
        "Mine."
    )
    assert (result.best_output, result.termination_reason, result.stand_in) == ("Mine.", "threshold_met", True)


def test_a_run_keeps_its_best_and_the_next_goes_on_from_it(kit, saved):
    model = scripted(kit, "Draft 0", "Draft 0.6", "Draft 0.3", "Draft 0.95")
    first = kit.json("run", "note")
    assert [first[key] for key in ("best_output", "best_score", "termination_reason")] == [
        "Draft 0.6",
        0.6,
        "max_rounds",
    ]
    kit.json("feedback", "add", "note", "--output", "Too long", "--score", 0.1, "--notes", "Ada hates waffle.")
    model.requests.clear()
    second = kit.json("run", "note")
    assert [second[key] for key in ("best_output", "total_rounds", "met_threshold")] == ["Draft 0.95", 1, True]
    judged, revised, _ = (" ".join(message.content for message in request.messages) for request in model.requests)
    assert ("Score given: 0.1" in judged, "hates waffle" in revised, '"to": "Ada"' in revised) == (True, True, True)
    assert kit.json("judge", "--scenario", "note", "-o", "Draft 0.25")["score"] == 0.25
    assert "hates waffle" in model.requests[-1].messages[1].content


@pytest.mark.parametrize(
    "how", ["--template=prompt-optimization", "--template=rag-accuracy", "--template=content-generation", "-dSummaries"]
)
def test_a_new_scenario_runs_everywhere(kit, how):
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="deterministic")
    kit.json("new-scenario", how, "--name", "mine")
    assert len(kit.json("judge", "--scenario", "mine", "-o", "Text.")["dimension_scores"]) == 5 * ("template" in how)
    assert all(kit.json(command, "--scenario", "mine")["best_output"] for command in ("improve", "run"))
    assert kit.json("benchmark", "--scenario", "mine", "--runs", 2)["runs"][0]["stand_in"]
    assert "already" in kit.run("new-scenario", how, "--name", "mine").stderr


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("agent_task.py", "pass", "Only specs are read"),
        ("spec.json", "{", "not valid JSON"),
        ("spec.yaml", "task_prompt: Write.", "judge_rubric"),
        ("spec.json", '{"description": "Another family."}', "it needs a task_prompt"),
    ],
)
def test_a_broken_scenario_says_why(kit, name, text, cause):
    kit.write(f"knowledge/_custom_scenarios/bad/{name}", text)
    assert cause in kit.run("run", "bad").stderr
    assert kit.json("scenario", "list")["scenarios"][0]["family"] == "broken"


@pytest.mark.slow
def test_python_keeps_its_variables_in_a_sandbox(kit, saved):
    secret = kit.write("secret.txt", "CANARY")
    codes = [
        f"n = len(task) > 0; print(open({str(secret)!r}).read())",
        "print(n); import os; os._exit(1)",
        "n = 4",
        "answer = f'Sum {n / 8}'",
    ]
    scripted(kit, *(f"```python\n{code}\n```" for code in codes))
    result = kit.json("repl", "--scenario", "note")
    refused, crashed, *_ = (turn["printed"] for turn in result["turns"])
    assert (result["answer"], result["score"], "FileNotFoundError" in refused, "afresh" in crashed) == (
        "Sum 0.5",
        0.5,
        True,
        True,
    )


def test_a_worse_edit_does_not_displace_a_better_answer(kit, saved):
    scripted(kit, "Draft 0.8", "Draft 0.2")
    kit.json("run", "note", "--iterations", 1)
    kit.write("knowledge/note/playbook.md", "## Best answer\nDraft 0.1")
    assert kit.json("run", "note", "--iterations", 1)["verdict"] == "vetoed"
    assert "Draft 0.8" in kit.json("show", "note", "--best")["best"]


def test_each_run_of_a_benchmark_is_a_trial_of_its_own(kit, saved):
    scripted(kit, "Draft 0.2", "Draft 0.4", "Draft 0.6")
    assert [run["score"] for run in kit.json("benchmark", "note", "--gens", 1)["runs"]] == [0.2, 0.4, 0.6]


def test_a_side_with_another_provider_is_not_given_the_key(kit, saved, stage, server):
    scripted(kit, *["Draft 0.5"] * 2)
    stage.script(*["Draft 0.5", json.dumps({"reasoning": "So so.", "score": 0.5})] * 2)
    other = f"provider=openai-compatible model=m base_url={server.url}"
    given = "--provider", "scripted", "--api-key", "for-the-first-only", "--treatment", other
    kit.json("ab-test", "note", *given, "--runs", 2, "--gens", 1)
    assert (len(server.requests) >= 4, "for-the-first-only" in str([r.headers for r in server.requests])) == (
        True,
        False,
    )


def test_a_design_keeps_nothing_that_was_cut_off_or_repeated(kit):
    criteria = [{"question": text} for text in ("It is warm.", "It is warm.", "x" * 299, "It is short.")]
    drafts = iter(("Say sorry. " * 172, "Say sorry."))
    kit.model(lambda request: json.dumps({"task_prompt": next(drafts), "criteria": criteria}))
    spec = json.loads(Path(kit.json("new-scenario", "--description", "Apologies")["path"]).read_text())
    assert (spec["task_prompt"], spec["judge_rubric"]) == ("Say sorry.", "- It is warm.\n- It is short.")
