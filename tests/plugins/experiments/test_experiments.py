import asyncio
import json
import os
import re
import subprocess
import sys
import time
from random import Random

import psutil
import pytest
from mcp import Client, StdioServerParameters

from autocontext.missions import Measure, Missions
from autocontext.missions.measuring import metrics_in
from autocontext.promotion import RepeatTest
from autocontext.workspace import Finished
from tests.repositories import FAST, SLOW, commit, git, make_dirty

INIT = ("experiment", "init", "--name", "Smaller", "--metric-name", "size")
BENCHMARK = ("--command", 'echo "METRIC size=$(cat src/size)"; echo METRIC load_ms=3')


def attempt(kit, size, status="keep", *options):
    kit.write("src/size", str(size))
    kit.run("experiment", "run")
    return kit.run("experiment", "log", "--status", status, "--description", f"Try {size}", *options)


def logged(kit):
    return [json.loads(line) for line in (kit.folder / "autoresearch.jsonl").read_text().splitlines()]


@pytest.fixture
def begun(kit):
    commit(kit, {"src/size": "100"})
    standing = make_dirty(kit)
    before = standing()
    kit.json(*INIT, *BENCHMARK, "--checks", "test $(cat src/size) != 1")
    attempt(kit, 100)
    yield
    assert standing() == before


@pytest.mark.parametrize(("gain", "least", "most"), [(0, 0, 50), (0.1, 900, 1000)])
def test_of_a_thousand_changes_with_noise_of_one_part_in_twenty(gain, least, most):
    random, kept = Random(0), 0
    for _ in range(1000):
        test = RepeatTest(lower_is_better=True)
        while not test.finished:
            test.pairs.append((random.gauss(1, 0.05), (1 - gain) * random.gauss(1, 0.05)))
        kept += test.better
    assert least <= kept <= most


def test_a_gain_is_committed_with_its_measured_figure(kit, begun):
    assert "not 5" in attempt(kit, 80, "keep", "--metric", 5, "--asi", '{"why": "less"}').stdout
    config, _, entry = logged(kit)
    assert config == {
        "type": "config",
        "name": "Smaller",
        "metricName": "size",
        "metricUnit": "",
        "bestDirection": "lower",
    }
    assert [entry[key] for key in ("run", "metric", "metrics", "status", "segment", "asi")] == [
        2,
        80,
        {"load_ms": 3},
        "keep",
        0,
        {"why": "less"},
    ]
    assert git("show", "--format=%s", "--name-only", entry["commit"]).split() == ["Try", "80", "src/size"]
    shown = kit.run("experiment", "dashboard").stdout
    assert ("From 100 to 80 (-20.0%)" in shown, shown.count("●"), "load_ms=3ms" in shown) == (True, 3, True)


@pytest.mark.parametrize(
    ("size", "cause"),
    [(120, "Not shown better"), (1, "checks failed"), ("x", "benchmark failed"), (100, "no file in scope")],
)
def test_keep_is_refused_and_a_discard_can_be_undone(kit, begun, size, cause):
    head = git("rev-parse", "HEAD")
    assert cause in attempt(kit, size).stderr
    assert ((kit.folder / "src/size").read_text(), len(logged(kit))) == (str(size), 2)
    said = kit.run("experiment", "log", "--status", "discard", "--description", "No.").stdout
    assert ((kit.folder / "src/size").read_text(), git("rev-parse", "HEAD")) == ("100", head)
    assert size == 100 or git("show", re.search(r"refs/\S+", said)[0] + ":src/size") == str(size)


def test_what_was_not_measured_is_not_kept(kit, begun):
    kit.write("src/size", "50")
    kit.json("experiment", "run")
    kit.write("src/size", "40")
    assert "not been measured" in kit.run("experiment", "log", "--status", "keep", "--description", "x").stderr


def test_a_lucky_figure_in_the_log_blocks_nothing(kit, begun):
    kit.write(
        "autoresearch.jsonl", (kit.folder / "autoresearch.jsonl").read_text().replace('"metric":100.0', '"metric":7')
    )
    assert attempt(kit, 90).exit_code == 0


def test_a_change_that_was_committed_by_hand_is_still_compared(kit, begun):
    for size, code in ((130, 2), (70, 0)):
        kit.write("src/size", str(size))
        git("commit", "-m", "By hand", "src/size")
        assert (attempt(kit, size).exit_code, (kit.folder / "src/size").read_text()) == (code, str(size))


def test_new_files_are_touched_only_in_scope_and_the_users_work_there_is_what_comes_back(kit):
    commit(kit, {"src/size": "100", "other": "1"})
    for name in ("src/size", "src/mine"):
        kit.write(name, "99")
    kit.json(*INIT, *BENCHMARK, "--scope", "src")
    for name in ("src/new", "src/mine", "other", "diary"):
        kit.write(name, "changed")
    assert "Left alone, as out of scope: other, diary" in attempt(kit, 500, "discard").stdout
    assert {path.name: path.read_text() for path in (kit.folder / "src").iterdir()} == {"size": "99", "mine": "99"}
    assert [(kit.folder / name).read_text() for name in ("other", "diary")] == ["changed"] * 2


def test_a_comparison_that_is_killed_is_put_right(kit, begun):
    kit.write("src/size", "80")
    kit.json("experiment", "run", "--command", "test $(cat src/size) = 100 && kill -9 $PPID; echo METRIC size=80")
    killed = subprocess.run(
        [sys.executable, "-m", "autocontext", "experiment", "log", "--status", "keep", "--description", "x"]
    )
    assert (killed.returncode, (kit.folder / "src/size").read_text()) == (-9, "100")
    assert kit.json("experiment", "run")["metric"] == 80


def test_a_benchmark_that_times_out_dies_with_its_children(kit, begun):
    ran = kit.run("experiment", "run", "--command", "setsid sleep 654 & sleep 654", "--timeout-seconds", 0.5)
    assert (ran.exit_code, "limit on time" in ran.stdout) == (1, True)
    time.sleep(0.1)
    assert not any(p.info["cmdline"] == ["sleep", "654"] for p in psutil.process_iter(["cmdline"]))


def test_a_log_from_pi_is_read_and_added_to(kit):
    commit(kit, {"src/size": "9"})
    runs = [{"run": 1, "metric": 5}, {"type": "config", "metricName": "size"}, {"type": "hook"}]
    runs += [
        {"run": n, "metric": metric, "status": status, "segment": 7}
        for n, metric, status in ((2, 42.3, "keep"), (3, 43.1, "discard"), (4, 38, "odd"))
    ]
    path = kit.write(".auto/log.jsonl", "\n".join(map(json.dumps, runs)) + '\n{"run": 5, "met')
    shown = kit.json("experiment", "dashboard")
    assert (shown["segment"], shown["best"], shown["confidence"]) == (1, 38, pytest.approx(5.375))
    kit.write("src/size", "mine")
    kit.json("experiment", "log", "--status", "crash", "--description", "x")
    assert ((json.loads(path.read_text().splitlines()[-1]))["run"], (kit.folder / "src/size").read_text()) == (
        5,
        "mine",
    )


def test_metric_lines():
    assert metrics_in(
        "METRIC a=1\nMETRIC a=2 \r\n METRIC b=1\nMETRIC c=nan\nMETRIC t_µs=1e3\nMETRIC d=1 s\nMETRIC prototype=1"
    ) == {"a": 2, "t_µs": 1000}


def test_the_tools_over_mcp(kit):
    commit(kit, {"src/size": "100"})
    command = ["-m", "autocontext", "mcp-serve", "--tools", "experiment,mission,campaign"]
    steps = {
        "init_experiment": {"name": "n", "metric_name": "size", "direction": "higher"},
        "run_experiment": {"command": BENCHMARK[1]},
        "log_experiment": {"commit": "abc", "metric": 100, "status": "keep", "description": "d", "metrics": {"x": 1}},
        "show_dashboard": {},
        "create_mission": {"goal": "g", "type": "code", "repo_path": ".", "test_command": "true"},
        "list_campaigns": {},
    }

    async def session():
        async with Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))) as client:
            outside = await client.call_tool("create_mission", steps["create_mission"] | {"repo_path": ".."})
            return (
                [await client.call_tool(name, given) for name, given in steps.items()],
                outside,
                await client.list_tools(),
            )

    results, outside, listed = asyncio.run(session())
    assert ([result.is_error for result in results], results[3].structured_content["best"]) == ([False] * 6, 100)
    assert (outside.is_error, "solve_scenario" in [tool.name for tool in listed.tools]) == (True, False)


@pytest.mark.parametrize(
    "confinement", [("--sandbox", "none"), pytest.param((), marks=pytest.mark.slow)], ids=["unconfined", "sandboxed"]
)
def test_the_loop_speeds_up_a_slow_script_until_its_file_is_deleted(kit, stage, confinement):
    commit(kit, {"work.py": SLOW})
    standing = make_dirty(kit)
    before = standing()
    stage.configure(kit)
    stage.edit(
        {"work.py": ""},
        {"work.py": FAST, "autoresearch.sh": ""},
        lambda told: ((kit.folder / ".autoresearch-active").unlink(), time.sleep(1), {})[-1],
    )
    kit.json(
        "experiment",
        "init",
        "--name",
        "Faster",
        "--metric-name",
        "time",
        "--scope",
        "work.py",
        "--command",
        "python3 work.py",
        "--checks",
        "python3 work.py | grep done",
    )
    done = kit.json("experiment", "loop", *confinement)
    assert [entry.get("status") for entry in logged(kit)] == [None, "keep", "checks_failed", "keep"]
    assert (done["status"], git("show", f"{done['branch']}:work.py"), (kit.folder / "work.py").read_text()) == (
        "paused",
        FAST,
        SLOW,
    )
    again = kit.json("experiment", "loop", "--max-steps", 1, "--timeout", 50, "--protect", "work.py")
    stored = Missions(kit.app().store).get(done["id"])
    assert (again["id"], standing(), stored.confinement.seconds, stored.protect) == (
        done["id"],
        before,
        50,
        ("work.py",),
    )


def test_the_hooks_block_a_stop_only_while_the_experiment_is_on(kit, begun):
    def answer(event, folder="."):
        given = json.dumps({"hook_event_name": event, "cwd": str(kit.folder / folder)})
        return subprocess.run(
            [sys.executable, "-m", "autocontext", "experiment", "hook"],
            input=given,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    assert json.loads(answer("Stop"))["decision"] == "block"
    assert "delete ../.autoresearch-active" in answer("Stop", "src")
    assert "Try 100" in json.loads(answer("SessionStart"))["hookSpecificOutput"]["additionalContext"]
    (kit.folder / "autoresearch.md").unlink()
    assert answer("Stop") == ""


def test_codexs_other_hooks_are_kept(kit):
    theirs = {
        "note": 1,
        "hooks": {"Stop": [{"matcher": "x", "hooks": [{"type": "command", "command": "mine"}]}], "PreToolUse": []},
    }
    path = kit.write(".codex/hooks.json", json.dumps(theirs))
    assert [kit.json("experiment", "install-hooks")["changed"] for _ in range(2)] == [True, False]
    assert path.read_text().count("autoctx experiment hook") == 2
    kit.json("experiment", "uninstall-hooks")
    assert json.loads(path.read_text()) == theirs


def test_a_change_that_silences_the_benchmark_is_no_gain(kit):
    commit(kit, {"src/size": "100"})
    kit.json(*INIT, "--metric-unit", "s", "--command", "if grep -q 100 src/size; then echo METRIC size=5; fi")
    attempt(kit, 100)
    assert "cannot be compared" in attempt(kit, 7).stderr
    assert "runs something else" in kit.run(*INIT, "--command", "true").stderr


def test_a_discard_does_not_stay_staged(kit, begun):
    kit.write("src/size", "120")
    git("add", "src/size")
    attempt(kit, 120, "discard")
    assert git("show", ":src/size") == "100"


def test_a_crash_is_no_baseline(kit):
    commit(kit, {"src/size": "100"})
    kit.json(*INIT, *BENCHMARK)
    attempt(kit, "none", "crash")
    attempt(kit, 100)
    assert "From 100 to 100" in kit.run("experiment", "dashboard").stdout


def test_a_change_that_was_committed_by_hand_is_not_discarded_in_name_only(kit, begun):
    kit.write("src/size", "130")
    git("commit", "-m", "By hand", "src/size")
    assert "git revert" in attempt(kit, 130, "discard").stderr


def test_a_scope_that_is_edited_after_init_is_shown_and_obeyed_by_a_loop_that_goes_on(kit, stage, begun):
    stage.configure(kit)
    stage.edit({"src/size": "50"}, {"src/size": "40"})
    loop = "experiment", "loop", "--sandbox", "none", "--max-steps", 1
    first = kit.json(*loop)["id"]
    kit.write("autoresearch.md", "## Files in scope\n- `src/size`, `new.py`")
    shown = "In scope, by autoresearch.md: src/size, new.py. new.py matches no file yet."
    assert (shown in kit.run("experiment", "run").stdout, shown in kit.run(*loop).stderr) == (True, True)
    assert Missions(kit.app().store).get(first).scope == ("/src/size", "/new.py")


def test_init_begins_nothing_on_a_scope_in_doubt(kit):
    commit(kit, {"src/size": "100", "autoresearch.md": "## Files in scope\nAll of src."})
    assert "autoresearch.md, line 2" in kit.run(*INIT, *BENCHMARK).stderr
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize(("line", "figure"), [("METRIC p95-wait=120", 120), ("METRIC p95-wait=120ms", None)])
def test_a_metric_line_is_never_replaced_by_the_clock(line, figure):
    async def run(command):
        return Finished(0, line, "", None)

    assert asyncio.run(Measure("bench", "p95-wait", "ms").take(run)).metric == figure


def test_a_run_with_no_figure_is_not_shown_as_one_that_measured_zero(kit, begun):
    attempt(kit, "none", "crash")
    attempt(kit, "none", "discard")
    assert "at 0" in attempt(kit, 0, "discard").stdout
    assert [run["metric"] for run in kit.json("experiment", "dashboard")["runs"]] == [100, None, None, 0]
    rows = kit.run("experiment", "dashboard").stdout.splitlines()[-4:]
    assert [row.split()[2] for row in rows] == ["100", "-", "-", "0"]
    assert [line["metric"] for line in logged(kit)[1:]] == [100, 0, 0, 0]


def test_the_loops_runs_are_apart_from_those_made_by_hand(kit, stage, begun):
    def shown(*options):
        found = kit.json("experiment", "dashboard", *options)
        return found["branch"], [run["metric"] for run in found["runs"]]

    stage.configure(kit)
    stage.edit({"src/size": "50"})
    branch = kit.json("experiment", "loop", "--sandbox", "none", "--max-steps", 1)["branch"]
    assert (shown(), shown("--by", "hand")) == ((branch, [100, 50]), ("", [100]))
    assert kit.json("experiment", "run")["best"] == 100
    kit.json("experiment", "log", "--status", "discard", "--description", "Nothing.")
    assert (shown(), shown("--by", "loop")) == (("", [100, 100]), (branch, [100, 50]))
    assert "--by loop" in kit.run("experiment", "dashboard").stdout


def test_an_experiment_is_found_from_a_subfolder_of_its_repository(kit, begun, monkeypatch):
    monkeypatch.chdir(kit.folder / "src")
    assert kit.json("experiment", "dashboard")["best"] == 100
    assert "The experiment is in" in kit.run("experiment", "run").stderr
    git("init")
    assert kit.json("experiment", "dashboard")["config"] is None
    monkeypatch.chdir(kit.folder)
