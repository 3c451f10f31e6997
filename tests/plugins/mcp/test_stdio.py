"""A real MCP client against `autoctx mcp-serve` in its own process."""

import asyncio
import os
import re
import sys

import pytest
from mcp import Client, StdioServerParameters

from autocontext.sessions import SessionLog
from tests.world import jsonl, parcels

TESTED_APART = "repl_session|mission|campaign|experiment|dashboard|trace|candidate|eval_runs|promotion|proposal"
TESTED_APART += "|simulate|investigate|analyze"
BY_SCENARIO = "get_playbook list_playbook_versions diff_playbook read_hints get_feedback sandbox_create"


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_every_operation_is_a_tool(kit, options):
    kit.write("parcels.jsonl", jsonl(parcels(150)))
    environment = {**os.environ, "AUTOCONTEXT_AGENT_PROVIDER": "deterministic"}
    server = StdioServerParameters(command=sys.executable, args=["-m", "autocontext", "mcp-serve"], env=environment)
    solve = {"goal": "Name the depot.", "data": "parcels.jsonl", "name": "depots"}
    calls = {
        "solve_scenario": solve | {"run_id": "job"},
        "run_scenario": {"name": "depots", "dry_run": True},
        "shrink_context": {"name": "depots", "dry_run": True},
        "list_providers": {},
        "list_models": {"provider": "deterministic"},
        "capabilities": {},
        "list_runtime_sessions": {},
        "get_runtime_session": {"session_id": "s"},
        "get_runtime_session_timeline": {"session_id": "s"},
        "list_agent_handlers": {},
        "get_lineage": {},
        "prune_ledger": {},
        "resume_run": {"run": "job"},
        "apply_context": {"name": "depots", "input": "bricks"},
        "check_context": {"name": "depots", "data": "parcels.jsonl"},
        "list_runs": {},
        "get_run_status": {},
        "show_run": {"best": True},
        "watch_run": {},
        "export_context": {"run": "job"},
        "evaluate_output": {"prompt": "p", "output": "o", "rubric": "r"},
        "list_plugins": {},
        "compress_text": {"text": "One. Two.", "ratio": 0.7},
        "get_context_selection": {"run_id": "job"},
        "run_replay": {"run_id": "job"},
        "export_training_data": {"run_id": "job"},
        "list_scenarios": {},
        "create_agent_task": {"prompt": "p", "rubric": "r", "name": "task"},
        "run_improvement_loop": {"scenario": "task"},
        "run_benchmark": {"name": "othello", "runs": 1},
        "run_ecosystem": {"name": "othello", "turns": ["mock", "mock"], "cycles": 1},
        **{tool: {"name": "othello"} for tool in ("get_scenario", "validate_strategy", "run_match", "run_tournament")},
        "add_hint": {"scenario": "othello", "text": "Corners."},
        "record_feedback": {"scenario": "othello", "notes": "Good."},
        **{tool: {"scenario": "othello"} for tool in BY_SCENARIO.split()},
        "sandbox_list": {},
        "sandbox_destroy": {"sandbox": "old"},
        "search_strategies": {"query": "task:othello"},
        "import_package": {"package": '{"scenario_name": "other"}'},
    }
    mistakes = [
        ("solve_scenario", solve | {"max_calls": "many"}, "max_calls: expected a whole number"),
        ("solve_scenario", solve | {"base_url": "http://127.0.0.1:1"}, "only on the command line"),
        ("export_context", {"run": "job", "output": "x"}, "only on the command line"),
        ("get_run_status", {"run": "absent"}, "no run or scenario called 'absent'"),
        ("absent", {}, "There is no tool"),
    ]
    progress = []
    kit.write("knowledge/_trials/trial-old/othello/hints.md", "")
    SessionLog(kit.app().store, "s").prompted("Hello.", "agent")

    async def on_progress(done, total, message):
        progress.append(done)

    async def session():
        async with Client(server, **options) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            results = {n: await client.call_tool(n, given, progress_callback=on_progress) for n, given in calls.items()}
            return tools, results, [await client.call_tool(name, given) for name, given, _ in mistakes]

    tools, results, refusals = asyncio.run(session())
    assert {name for name in tools if not re.search(TESTED_APART, name)} == calls.keys()
    assert [tools[name].annotations.read_only_hint for name in ("list_runs", "solve_scenario")] == [True, False]
    assert "base_url" not in tools["solve_scenario"].input_schema["properties"]
    assert [name for name, result in results.items() if result.is_error] == []
    assert results["solve_scenario"].structured_content == kit.json("resume", "job")
    assert results["apply_context"].structured_content["outputs"] == ["south"]
    assert progress
    for refusal, (*_, cause) in zip(refusals, mistakes, strict=True):
        assert refusal.is_error
        assert cause in refusal.content[0].text
