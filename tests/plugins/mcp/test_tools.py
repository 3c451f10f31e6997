"""A real MCP client against `autoctx mcp-serve` in its own process. The client holds each result to its schema."""

import asyncio
import json
import os
import sys

import httpx
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from autocontext.mcp import paging
from autocontext.mcp.paging import PAGE, Pages
from tests.project import fill, route_parcels, solved
from tests.servers import announced

SOLVE = {"goal": "Name the depot.", "data": "parcels.jsonl", "name": "again", "run_id": "job"}


def over_stdio(work, *options, **how):
    async def session():
        arguments = ["-m", "autocontext", "mcp-serve", *options]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=os.environ), **how
        ) as client:
            return await work(client)

    return asyncio.run(session())


async def result_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, (tool, result.content[0].text)
    return result.structured_content


def each(tools, **arguments):
    return [(tool, arguments) for tool in tools.split()]


def test_every_tool(kit, stage):
    made, called, stand_in = fill(kit, stage), set(), {"provider": "deterministic"}
    listings = "list_runs list_scenarios list_agent_tasks list_solved list_missions list_campaigns list_candidates"
    run = "get_run_status solve_status solve_result show_run watch_run get_lineage get_run_details resume_run"
    knowledge = "get_playbook list_playbook_versions diff_playbook read_hints read_tools get_feedback"
    calls = [
        *each(f"{listings} list_providers list_plugins capabilities list_runtime_sessions list_agent_handlers"),
        *each("list_traces trace_stats ingest_traces list_proposals list_simulations list_jobs list_events"),
        *each("prune_ledger show_dashboard sandbox_list"),
        *each(f"{run} get_generation_detail read_trajectory read_analysis export_context", run_id="first"),
        *each("export_skill read_skills export_package", scenario="depots"),
        *each("run_replay get_context_selection export_training_data", run_id="first"),
        *each("get_runtime_session get_runtime_session_timeline", run_id="first"),
        *each(knowledge, scenario="depots"),
        *each("run_scenario shrink_context", name="depots", dry_run=True),
        *each("get_scenario validate_strategy run_match run_tournament", name="othello"),
        *each("mission_status mission_result mission_artifacts run_mission resume_mission", id=made.mission),
        *each("pause_mission cancel_mission", id=made.mission),
        *each("get_candidate list_eval_runs decide_promotion promotion_history rollback_candidate", id=made.finalist),
        ("apply_promotion", {"id": made.finalist, "to": "active"}),
        ("get_proposal", {"id": made.proposal}),
        ("decide_proposal", {"id": made.proposal, "candidate": made.finalist, "validation": "dev", "suite": "sealed"}),
        ("solve_scenario", SOLVE | {"iterations": 1}),
        ("apply_context", {"name": "depots", "input": "bricks"}),
        ("check_context", {"name": "depots", "data": "parcels.jsonl"}),
        ("add_hint", {"scenario": "depots", "text": "Look at the cargo."}),
        ("record_feedback", {"scenario": "depots", "notes": "Good."}),
        ("search_strategies", {"query": "task:depots"}),
        ("import_package", {"package": '{"scenario_name": "other"}'}),
        ("compress_text", {"text": "One. Two.", "ratio": 0.7}),
        ("list_models", stand_in),
        ("evaluate_output", {"prompt": "p", "output": "o", "rubric": "r"} | stand_in),
        ("create_agent_task", {"prompt": "p", "rubric": "r", "name": "task"}),
        ("get_agent_task", {"name": "task"}),
        *each("generate_output run_improvement_loop", scenario="task", **stand_in),
        ("run_benchmark", {"name": "othello", "runs": 1, "no_model": True}),
        ("run_ecosystem", {"name": "othello", "turns": ["mock", "mock"], "cycles": 1}),
        ("get_trace", {"trace": made.trace}),
        ("record_trace_feedback", {"trace": made.trace, "thumbs": "up"}),
        ("trace_findings", {"trace_id": made.trace}),
        ("simulate", {"replay": made.simulation}),
        *each("get_simulation analyze", id=made.simulation),
        ("investigate", {"description": "Why?"} | stand_in),
        ("create_mission", {"goal": "Again.", "test_command": "true"}),
        ("init_experiment", {"name": "Anew", "metric_name": "size"}),
        ("run_experiment", {}),
        ("log_experiment", {"status": "keep", "description": "baseline"}),
    ]

    async def work(client):
        async def call(tool, arguments):
            called.add(tool)
            return await result_of(client, tool, **arguments)

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        results = {tool: await call(tool, arguments) for tool, arguments in calls}
        sandbox = (await call("sandbox_create", {"scenario": "othello"}))["sandbox_id"]
        for tool, arguments in each("sandbox_run sandbox_status sandbox_playbook sandbox_destroy", sandbox=sandbox):
            await call(tool, arguments | stand_in if tool == "sandbox_run" else arguments)
        campaign = {"id": (await call("create_campaign", {"name": "c"}))["id"]}
        await call("add_campaign_mission", campaign | {"mission_id": made.mission})
        for tool in ("run_campaign", "campaign_status", "pause_campaign", "cancel_campaign"):
            await call(tool, campaign)
        task = {"task_id": (await call("queue_task", {"spec_name": "othello"}))["task_id"]}
        for tool, arguments in [
            *each("get_task_result cancel_task retry_task", **task),
            *each("get_queue_status list_queued_tasks list_monitors list_alerts"),
            ("add_monitor", {"name": "m", "on": "error"}),
            ("remove_monitor", {"name": "m"}),
            ("train_model", {"scenario": "depots", "dry_run": True}),
        ]:
            await call(tool, arguments)
        return tools, results

    tools, results = over_stdio(work)
    assert tools.keys() - called == {
        "get_job",
        "cancel_job",
        "pause_run",
        "cancel_run",
        "read_more",
        "run_repl_session",
    }
    hints = [tools[name].annotations for name in ("list_runs", "add_hint", "sandbox_destroy")]
    assert [(hint.read_only_hint, hint.destructive_hint) for hint in hints] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    assert "base_url" not in tools["solve_scenario"].input_schema["properties"]
    assert results["solve_scenario"] == kit.json("resume", "job")
    assert (results["apply_context"]["outputs"], "Send bricks" in results["export_skill"]["content"]) == (
        ["south"],
        True,
    )


@pytest.mark.slow
def test_the_tool_that_needs_a_sandbox(kit):
    found = over_stdio(
        lambda client: result_of(
            client, "run_repl_session", prompt="p", rubric="r", provider="deterministic", max_turns=1
        )
    )
    assert found["stand_in"]


@pytest.mark.parametrize("how", [{}, {"mode": "legacy"}])
def test_a_long_tool_gives_a_job_that_can_be_paused_cancelled_and_awaited(kit, stage, how):
    route_parcels(kit, stage, 0.1)
    progress = []

    async def on_progress(done, total, message):
        progress.append(done)

    async def work(client):
        job = (
            await client.call_tool("solve_scenario", SOLVE | {"concurrency": 2}, progress_callback=on_progress)
        ).structured_content
        assert (job["status"], job["subject"], progress != []) == ("running", "job", True)
        assert (await result_of(client, "pause_run", run_id="job"))["status"] == "paused"
        assert "paused" in (await result_of(client, "get_job", job_id=job["job_id"]))["error"]
        job = await result_of(client, "resume_run", run_id="job")
        assert (await result_of(client, "cancel_job", job_id=job["job_id"]))["status"] == "canceled"
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.call_tool("resume_run", {"run_id": "job"}), 0.7)
        assert (await result_of(client, "watch_run", run_id="job"))["status"] == "interrupted"
        await result_of(client, "cancel_run", run_id="job")
        assert "canceled" in (await client.call_tool("resume_run", {"run_id": "job"})).content[0].text

    over_stdio(work, "--wait", "1.5", **how)


def test_mistakes_are_explained_and_a_family_can_be_picked(kit, tmp_path_factory, monkeypatch):
    mistakes = [
        ("solve_scenario", SOLVE | {"max_calls": "many"}, "max_calls: expected a whole number"),
        ("solve_scenario", SOLVE | {"base_url": "http://127.0.0.1:1"}, "only on the command line"),
        ("solve_scenario", SOLVE | {"data": "../rows.csv"}, f"must be inside {kit.folder}"),
        ("solve_scenario", SOLVE | {"components": ["a=../a.txt"]}, f"must be inside {kit.folder}"),
        ("solve_status", {"run_id": "absent"}, "no run or scenario called 'absent'"),
        ("list_missions", {}, "There is no tool"),
    ]

    async def work(client):
        for tool, arguments, cause in mistakes:
            refusal = await client.call_tool(tool, arguments)
            assert (refusal.is_error, cause in refusal.content[0].text) == (True, True)

    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    over_stdio(work, "--tools", "solve,feedback", "--workdir", str(kit.folder))
    assert "families are" in kit.run("mcp-serve", "--tools", "nonsense").stderr


def test_the_family_of_jobs_can_be_named(kit):
    async def offered(client):
        return {tool.name for tool in (await client.list_tools()).tools}

    tools = over_stdio(offered, "--tools", "jobs")
    assert ("get_job" in tools, "solve_scenario" in tools) == (True, False)


def test_over_http_with_resources_and_pages(kit, stage):
    solved(kit, stage)
    text = "".join(f"Sentence {number} is here. " for number in range(6000))

    async def work(url, token):
        http = httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"})
        async with http, Client(streamable_http_client(url, http_client=http)) as client:
            [playbook] = (await client.list_resources()).resources
            assert "Send apples" in (await client.read_resource(playbook.uri)).contents[0].text
            with pytest.raises(MCPError):
                await client.read_resource("autoctx://playbooks/absent")
            page = await result_of(client, "compress_text", text=text, ratio=1)
            pieces = [page["text"]]
            while page.get("more"):
                pieces.append((page := await result_of(client, "read_more", cursor=page["more"][0]["cursor"]))["rest"])
            return pieces

    with announced("mcp-serve", "--http", "--port", "0") as served:
        pieces = asyncio.run(work(**served))
        assert httpx.post(served["url"], json={}).status_code == 401
    assert (len(pieces) > 3, "".join(pieces)) == (True, kit.json("compress", "--text", text, "--ratio", 1)["text"])


def test_a_page_fits_wherever_the_bulk_is():
    pages = Pages()
    first = pages.first({"a": {"rows": list(range(20_000))}, "b": [{"text": "x" * 100_000}], "c": 1})
    assert (len(json.dumps(first)) < PAGE + 500, {more["path"] for more in first["more"]}) == (
        True,
        {"a.rows", "b.0.text"},
    )
    rows = next(more for more in first["more"] if more["path"] == "a.rows")
    assert pages.rest(rows["cursor"])["rest"][0] == len(first["a"]["rows"]) == 20_000 - rows["left"]


def test_many_long_texts_are_paged_in_few_passes(monkeypatch):
    passes, longest = [], paging._longest
    monkeypatch.setattr(paging, "_longest", lambda *given: passes.append(1) or longest(*given))
    page = paging.Pages().first({str(number): "x" * 6000 for number in range(10)})
    assert (len(page["more"]), len(passes) < 50) == (10, True)
