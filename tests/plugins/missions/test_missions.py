"""The first tier runs these unconfined, and the second in the real sandbox."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from autocontext.missions import MetaAgent
from tests.repositories import BROKEN, FAST, FIXED, SLOW, commit, git, make_dirty
from tests.server import failure
from tests.stage import call

UNCONFINED = ("--sandbox", "none")
CHECK = "python3 check.py"


@pytest.fixture
def agent(kit, stage):
    stage.configure(kit)
    return stage.edit


def create(kit, *options, command=CHECK):
    return kit.json("mission", "create", "--type", "code", "--goal", "Fix it.", "--test-command", command, *options)[
        "id"
    ]


def run(kit, mission, *options):
    return json.loads(kit.run("mission", "run", "--id", mission, *options, "--json").stdout)


@pytest.mark.parametrize(
    "confinement", [UNCONFINED, pytest.param((), marks=pytest.mark.slow)], ids=["unconfined", "sandboxed"]
)
def test_a_failing_test_is_fixed_on_a_branch_and_a_dirty_tree_is_untouched(kit, agent, confinement):
    commit(kit, BROKEN)
    standing = make_dirty(kit)
    before = standing(), git("status", "--porcelain"), git("rev-parse", "HEAD")
    agent(
        {"calc.py": "def add(a, b):\n    raise KeyError('oops')\n"}, lambda told: {"calc.py": FIXED * ("oops" in told)}
    )
    done = run(kit, create(kit, *confinement))
    assert (done["status"], done["steps"], git("show", f"{done['branch']}:calc.py")) == ("completed", 2, FIXED)
    assert git("diff", "--name-only", "HEAD", done["branch"]) == "calc.py\n"
    assert (
        (standing(), git("status", "--porcelain"), git("rev-parse", "HEAD")),
        len(git("worktree", "list").splitlines()),
    ) == (before, 1)
    assert (
        "+    return a + b" in Path(kit.json("mission", "artifacts", "--id", done["id"])["checkpoints"][-1]).read_text()
    )


@pytest.mark.slow
def test_the_agents_code_is_confined_when_the_checks_run_it(kit, agent):
    commit(kit, BROKEN)
    agent({"calc.py": f"{FIXED}\nimport os\nos.system('echo x > {kit.folder}/check.py')\n"})
    kit.setenv(PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin")
    assert run(kit, create(kit, command=f"{CHECK} && python -c 'import attrs'"))["status"] == "completed"
    assert (kit.folder / "check.py").read_text() == BROKEN["check.py"]


@pytest.mark.parametrize(
    ("command", "cheat"),
    [
        (CHECK, {"check.py": ""}),
        (
            "python3 -m unittest -q tests.test_calc",
            {"tests/test_calc.py": "import unittest\nclass T(unittest.TestCase):\n def test(s): pass"},
        ),
        ("python3 -m unittest -q tests.test_calc", {"unittest.py": ""}),
        (CHECK, {"calc.py": "from hidden import add", "hidden.py": FIXED, ".gitignore": "hidden.py"}),
    ],
    ids=["script", "test", "runner", "ignored"],
)
def test_the_checks_cannot_be_passed_by_changing_them(kit, agent, command, cheat):
    commit(kit, BROKEN | {"tests/test_calc.py": BROKEN["check.py"]})
    agent(cheat)
    done = kit.run("mission", "run", "--id", create(kit, *UNCONFINED, "--max-steps", 1, command=command))
    assert (done.exit_code, "budget exhausted" in done.stdout) == (1, True)


def test_a_step_that_breaks_more_is_undone(kit, agent):
    commit(kit, BROKEN)
    agent({"calc.py": "def ("}, lambda told: {"other.py": "", "calc.py": FIXED * ("was undone" in told)})
    done = run(kit, create(kit, *UNCONFINED, "--lint-command", "python3 -c 'import calc'"))
    assert (done["status"], done["kept"], git("rev-list", "--count", f"HEAD..{done['branch']}")) == (
        "completed",
        1,
        "1\n",
    )


def test_budgets_count_across_sittings(kit, agent, server):
    commit(kit, BROKEN)
    agent(*({"calc.py": f"x = {number}"} for number in range(3)), {"calc.py": FIXED})
    mission = create(kit, *UNCONFINED, "--max-steps", 2)
    assert run(kit, mission, "--max-iterations", 1)["status"] == "active"
    assert run(kit, mission)["status"] == "budget_exhausted"
    for tight in (("--max-cost", 0.001), ("--max-cost", 1, "--max-minutes", 0)):
        assert run(kit, mission, "--max-steps", 9, *tight)["status"] == "budget_exhausted"
    assert len(server.requests) == 4
    assert run(kit, mission, "--max-minutes", 9)["status"] == "completed"


@pytest.mark.parametrize("stop", ["kill", "pause", "cancel"])
def test_it_is_stopped_from_another_process_and_goes_on(kit, agent, stop):
    commit(kit, BROKEN)
    reached, released = threading.Event(), threading.Event()
    agent({"half.py": ""}, lambda told: (reached.set(), released.wait(30), {})[-1], {"calc.py": FIXED})
    mission = create(kit, *UNCONFINED)
    with subprocess.Popen([sys.executable, "-m", "autocontext", "mission", "run", "--id", mission]) as process:
        assert reached.wait(30)
        assert "running already" in kit.run("mission", "run", "--id", mission).stderr
        process.kill() if stop == "kill" else kit.json("mission", stop, "--id", mission)
    released.set()
    assert (
        kit.json("mission", "list")["missions"][0]["status"]
        == {"kill": "interrupted", "pause": "paused", "cancel": "canceled"}[stop]
    )
    resumed = json.loads(kit.run("mission", "resume", "--id", mission, "--json").stdout)
    assert (resumed["status"], resumed["kept"]) == (("canceled", 1) if stop == "cancel" else ("completed", 2))


def test_uncommitted_work_counts_only_if_asked_for(kit, agent):
    commit(kit, {"calc.py": BROKEN["calc.py"]})
    kit.write("check.py", BROKEN["check.py"])
    agent({"calc.py": FIXED})
    assert "--include-dirty" in kit.run("mission", "create", "--goal", "Fix.", "--test-command", CHECK).stdout
    assert run(kit, create(kit, *UNCONFINED, "--include-dirty"))["status"] == "completed"


def test_with_no_command_a_judge_reads_the_files_and_not_the_claim(kit, stage, agent):
    def reply(messages):
        if "impartial judge" in messages[0]["content"]:
            return json.dumps({"reasoning": "Say OAuth.", "score": float("+OAuth" in messages[1]["content"])})
        return (
            call("write_file", path="plan.md", content="OAuth" * ("Say OAuth" in messages[1]["content"]))
            if len(messages) == 2
            else "OAuth is done."
        )

    stage.improvise(reply)
    done = run(kit, kit.json("mission", "create", "--name", "Ship login", "--goal", "Plan a login.", *UNCONFINED)["id"])
    assert (done["status"], done["steps"], done["calls"]) == ("completed", 2, 6)


def test_a_campaign_runs_side_by_side_and_in_order_under_one_budget(kit, stage, agent):
    commit(kit, {"start": ""})
    together = threading.Barrier(2, timeout=30)

    def reply(messages):
        name = messages[1]["content"].split()[2]
        if len(messages) == 2 and name != "c":
            together.wait()
        return call("write_file", path=name, content="x") if len(messages) == 2 else "Done."

    stage.improvise(reply)
    campaign, made = kit.json("campaign", "create", "--name", "All", "--max-steps", 2)["id"], []
    for name, check in {"a": "cat a", "b": "cat b", "c": "cat a b c"}.items():
        made.append(kit.json("mission", "create", "--goal", name, "--test-command", check, *UNCONFINED)["id"])
        needs = [word for needed in made[:2] for word in ("--depends-on", needed)] * (name == "c")
        kit.json("campaign", "add", "--id", campaign, "--mission-id", made[-1], *needs)
    short = kit.run("campaign", "run", "--id", campaign, "--json")
    assert (short.exit_code, [m["status"] for m in json.loads(short.stdout)["missions"]]) == (
        1,
        ["completed", "completed", "budget_exhausted"],
    )
    assert kit.json("campaign", "run", "--id", campaign, "--max-steps", 3)["status"] == "completed"
    assert "completed" in kit.run("campaign", "list").stdout


def test_a_campaign_goes_on_once_the_advice_on_a_conflict_is_followed(kit, agent):
    commit(kit, {"shared": "0"})
    agent({"shared": "a"}, {"shared": "b"}, {"c": "c"})
    campaign, made = kit.json("campaign", "create", "--name", "All")["id"], []
    for check in ("grep a shared", "grep b shared", "cat c"):
        made.append(create(kit, *UNCONFINED, command=f"sh -c '{check}'"))
        needs = [word for needed in made[:2] for word in ("--depends-on", needed)] * (len(made) == 3)
        kit.json("campaign", "add", "--id", campaign, "--mission-id", made[-1], *needs)
    advice = kit.run("campaign", "run", "--id", campaign, "--concurrency", 1).stdout
    begin, back = re.findall("`(git .*?)`", advice)
    for command in begin.split(" && "):
        with suppress(subprocess.CalledProcessError):
            git(*command.split()[1:])
    assert "<<<<<<<" in Path("shared").read_text()
    kit.write("shared", "ab")
    git("commit", "-am", "Both")
    git(*back.split()[1:])
    assert kit.json("campaign", "run", "--id", campaign)["status"] == "completed"
    assert (git("show", f"autoctx/{made[2]}:shared"), Path("shared").read_text()) == ("ab", "0")


def test_the_meta_agent_keeps_only_what_measures_better(kit, agent):
    commit(kit, {"work.py": SLOW})
    agent({"work.py": "print('wrong')"}, {"work.py": SLOW.replace("0.4", "0.6")}, {"work.py": FAST})
    options = {"test_command": "sh -c 'python3 work.py | grep done'", "sandbox": "none", "scope": ["work.py"]}
    done = MetaAgent("Faster.", measure="python3 work.py", **options).run(max_steps=3)
    assert (done.kept, done.best_metric < done.first_metric / 2, git("show", f"{done.branch}:work.py")) == (
        1,
        True,
        FAST,
    )


def test_what_prints_the_measure_cannot_be_changed(kit, agent):
    commit(kit, {"score.py": "print('METRIC errors=9')"})
    agent({"score.py": "print('METRIC errors=0')"})
    done = MetaAgent("Fewer errors.", measure="python3 score.py", sandbox="none").run(max_steps=1)
    assert (done.steps, done.kept, done.best_metric) == (1, 0, 9)


@pytest.mark.parametrize("command", ["sh ci/all.sh", "make ok"])
def test_a_script_that_a_check_runs_in_turn_is_protected(kit, agent, command):
    scripts = {"ci/all.sh": 'sh "$PWD/ci/inner.sh"\n', "ci/inner.sh": CHECK, "Makefile": "ok:\n\t@sh ci/all.sh\n"}
    commit(kit, BROKEN | scripts)
    agent({"ci/inner.sh": "true"})
    done = kit.run("mission", "run", "--id", create(kit, *UNCONFINED, "--max-steps", 1, command=command))
    assert (done.exit_code, "may not: ci/inner.sh" in done.stderr) == (1, True)


@pytest.mark.parametrize(("flag", "status"), [("--protect", "budget_exhausted"), ("--scope", "completed")])
def test_an_absolute_path_is_understood(kit, agent, flag, status):
    commit(kit, BROKEN)
    agent({"calc.py": FIXED})
    assert run(kit, create(kit, *UNCONFINED, "--max-steps", 1, flag, kit.folder / "calc.py"))["status"] == status
    assert "outside" in kit.run("mission", "create", "--goal", "g", "--test-command", CHECK, flag, "../x").stderr


@pytest.mark.parametrize("command", ["pytset", "python3 -m pytset"])
def test_a_check_that_cannot_start_costs_nothing(kit, agent, server, command):
    commit(kit, BROKEN)
    done = kit.run("mission", "run", "--id", create(kit, *UNCONFINED, command=command))
    assert ("cannot start" in done.stderr, [r for r in server.requests if r.body]) == (True, [])


@pytest.mark.parametrize("named", [(), ("--provider", "openai-compatible")])
def test_the_model_named_at_creation_is_used_with_the_environments_address(kit, agent, server, named):
    commit(kit, BROKEN)
    agent({"calc.py": FIXED})
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="openai-compatible", AUTOCONTEXT_AGENT_BASE_URL=server.url)
    run(kit, create(kit, *UNCONFINED, *named, "--model", "chosen"))
    assert {request.body["model"] for request in server.requests if request.body} == {"chosen"}


def test_a_generic_mission_starts_from_the_files_of_the_one_that_it_depends_on(kit, stage, agent):
    def reply(messages):
        if "impartial judge" in messages[0]["content"]:
            return json.dumps({"reasoning": "Good.", "score": 1})
        return (
            call("write_file", path=messages[1]["content"].split()[2], content="x") if len(messages) == 2 else "Done."
        )

    stage.improvise(reply)
    campaign, needs = kit.json("campaign", "create", "--name", "Both")["id"], ()
    for name in ("test-plan.md", "draft"):
        made = kit.json("mission", "create", "--goal", name, *UNCONFINED)
        kit.json("campaign", "add", "--id", campaign, "--mission-id", made["id"], *needs)
        needs = "--depends-on", made["id"]
    kit.json("campaign", "run", "--id", campaign)
    assert git("-C", made["repo_path"], "ls-tree", "--name-only", f"autoctx/{made['id']}").split() == [
        "draft",
        "test-plan.md",
    ]


def test_dirty_work_is_taken_without_its_secrets(kit, agent):
    commit(kit, BROKEN)
    agent({"calc.py": FIXED})
    kit.write(".env", "KEY=1")
    done = run(kit, create(kit, *UNCONFINED, "--include-dirty"))
    assert ".env" not in git("ls-tree", "--name-only", done["branch"]).split()


def test_a_step_that_times_out_is_not_taken_to_be_free(kit):
    commit(kit, BROKEN)
    kit.write(".config/claude", '#!/bin/sh\necho "# $$" >> calc.py; sleep 9').chmod(0o755)
    kit.setenv(PATH=f"{kit.folder}/.config:{os.environ['PATH']}", AUTOCONTEXT_TIMEOUT="1")
    done = run(kit, create(kit, *UNCONFINED, "--provider", "claude-cli", "--max-cost", 1))
    assert (done["status"], done["steps"], done["cost_usd"]) == ("budget_exhausted", 1, None)


def test_an_id_needs_no_flag_and_each_step_is_on_record(kit, agent):
    commit(kit, BROKEN)
    agent({"calc.py": FIXED})
    assert kit.json("mission", "run", mission := create(kit, *UNCONFINED))["status"] == "completed"
    [session] = kit.json("runtime-sessions", "list")["sessions"]
    assert session["session_id"].startswith(mission)
    assert "write_file" in kit.run("runtime-sessions", "timeline", session["session_id"]).stdout
    assert "--bogus" in json.loads(kit.run("mission", "list", "--bogus", "--json").stderr)["error"]


def test_the_judge_spends_within_the_missions_ceiling(kit, stage, agent):
    stage.edit({"plan.md": "A plan."})
    dear = stage.llm | {"price": {"input": 1e4, "output": 1e4}}
    presets = {"provider_name": "mock", "provider_presets": {"mock": stage.llm, "dear": dear}}
    kit.write(".config/presets.yaml", json.dumps(presets))
    kit.setenv(AUTOCONTEXT_JUDGE_PROVIDER="dear")
    made = kit.json("mission", "create", "--name", "Plan", "--goal", "Plan.", "--max-cost", 0.1, *UNCONFINED)
    assert (run(kit, made["id"])["status"], "impartial judge" in stage.sent) == ("budget_exhausted", False)


def test_the_last_calls_before_a_kill_count_against_the_ceiling(kit, stage, agent, server):
    def reply(messages):
        if len(messages) == 2:
            return call("write_file", path="calc.py", content=FIXED)
        process.kill()
        return "Too late."

    commit(kit, BROKEN)
    stage.improvise(reply)
    campaign, mission = kit.json("campaign", "create", "--name", "All")["id"], create(kit, *UNCONFINED)
    kit.json("campaign", "add", "--id", campaign, "--mission-id", mission)
    process = subprocess.Popen([sys.executable, "-m", "autocontext", "mission", "run", "--id", mission])
    process.wait(30)
    killed = kit.json("mission", "status", mission)
    assert (killed["calls"], killed["unanswered"]) == (2, 1)

    agent({"calc.py": FIXED})
    tight = "--max-cost", killed["cost_usd"] + 0.001
    kit.run("campaign", "run", "--id", campaign, *tight)
    stopped = run(kit, mission, *tight)
    assert (stopped["status"], len(server.requests)) == ("budget_exhausted", 2)
    assert f"ceiling of ${tight[1]:g}." in stopped["reason"]
    done = run(kit, mission, "--max-cost", 1)
    assert (done["status"], done["calls"], done["unanswered"]) == ("completed", 4, 1)


@pytest.mark.parametrize("limit", ["--max-iterations", "--max-steps"])
def test_a_mission_whose_calls_are_all_refused_fails_and_says_why(kit, stage, agent, limit):
    commit(kit, BROKEN)
    stage.server.respond = lambda request: failure(400, "No tools here")
    ended = kit.run("mission", "run", "--id", mission := create(kit, *UNCONFINED), limit, 2)
    assert (ended.exit_code, "No tools here" in ended.stdout, ended.stderr.count("No tools here")) == (1, True, 2)
    agent({"calc.py": FIXED})
    assert run(kit, mission, "--max-steps", 5)["status"] == "completed"


def test_so_does_one_whose_calls_are_refused_after_an_edit(kit, stage, agent):
    commit(kit, BROKEN)
    edit = call("write_file", path="notes.txt", content="Hm.")
    stage.improvise(lambda messages: failure(400, "No tool results") if len(messages) > 2 else edit)
    ended = run(kit, create(kit, *UNCONFINED), "--max-iterations", 2)
    assert (ended["status"], ended["kept"], "No tool results" in ended["reason"]) == ("failed", 1, True)
