"""Derives MCP tools from operations, and resources from playbooks."""

import json
import math
import time
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, unquote

from autocontext import Effect
from autocontext.doors import Door, Job
from autocontext.errors import AutoctxError
from autocontext.mcp.paging import Cursor, More, Pages
from autocontext.operations import Operation, parameters
from autocontext.records import Json, schema_of, unstructure
from autocontext.redaction import redact
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

INSTRUCTIONS = (
    "autoctx improves a prompt against a file of examples and proves the gain on rows that it never saw. "
    "Call solve_scenario with dry_run first: it shows the plan and its cost without spending. "
    "A tool that takes long gives a job_id, for get_job. A long result has `more`, whose cursors are for read_more."
)
PLAYBOOKS = "autoctx://playbooks/"
PROGRESS_SECONDS = 0.25
_MORE = schema_of(tuple[More, ...])
_A_JOB = {"type": "object", "required": ["job_id"], "description": "It is still running. Call get_job."}
_READ_MORE = types.Tool(
    name="read_more",
    description="Give the next part of a list or text that was cut from a result.",
    input_schema=schema_of(Cursor),
    output_schema={"type": "object", "properties": {"rest": {"type": ["array", "string"]}, "more": _MORE}},
    annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
)


def server_for(door: Door, patience: float) -> Server[Any]:
    pages, library = Pages(), Door(door.app)

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*(_tool(*named) for named in door.operations.items()), _READ_MORE])

    async def call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if params.name == _READ_MORE.name:
                content = pages.rest(parameters(params.arguments or {}, Cursor).cursor)
            else:
                job = door.start(params.name, params.arguments or {})
                content = pages.first(
                    await _attended(door, job, ctx, patience if _may_be_long(door.operation(job.tool)) else None)
                )
        except AutoctxError as error:
            return types.CallToolResult(content=[types.TextContent(text=redact(str(error)))], is_error=True)
        text = json.dumps(content, ensure_ascii=False)
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=content)

    async def list_resources(_: object, __: object) -> types.ListResourcesResult:
        found = (await library.perform("list_solved", {}))["scenarios"] if "list_solved" in library.ops else []
        return types.ListResourcesResult(
            resources=[
                types.Resource(
                    uri=PLAYBOOKS + quote(one["name"]),
                    name=one["name"],
                    description=one["goal"][:300],
                    mime_type="text/markdown",
                )
                for one in found
            ]
        )

    async def list_templates(_: object, __: object) -> types.ListResourceTemplatesResult:
        about = "What a scenario has learned."
        template = types.ResourceTemplate(
            uri_template=PLAYBOOKS + "{scenario}", name="playbook", description=about, mime_type="text/markdown"
        )
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def read_resource(_: object, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        try:
            found = await library.perform("get_playbook", {"scenario": unquote(params.uri.removeprefix(PLAYBOOKS))})
        except AutoctxError as error:
            raise MCPError(types.INVALID_PARAMS, str(error), {"uri": params.uri}) from error
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, text=found["text"], mime_type="text/markdown")]
        )

    return Server(
        "autoctx",
        version=version("autoctx-mcp"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


async def _attended(door: Door, job: Job, ctx: ServerRequestContext[Any], patience: float | None) -> Json:
    """Its result or, once our patience is out, its id. If the client gives up first, it is stopped."""
    told, deadline = 0, time.monotonic() + (math.inf if patience is None else patience)
    try:
        while not job.over and (left := deadline - time.monotonic()) > 0:
            await job.wait(min(left, PROGRESS_SECONDS))
            # The protocol wants each report further on than the last.
            if (latest := job.latest)[0] > told:
                told = latest[0]
                await ctx.session.report_progress(*latest)
    except BaseException:
        job.cancel()
        raise
    if not job.over:
        return dict(unstructure(job.view()))
    door.forget(job)
    return job.collect()


def _may_be_long(operation: Operation) -> bool:
    return operation.op.family != "jobs" and operation.op.is_long


def _tool(name: str, operation: Operation) -> types.Tool:
    effects, shape = operation.op.effects, schema_of(operation.result)
    shapes = [one | {"properties": one["properties"] | {"more": _MORE}} for one in shape.get("anyOf", [shape])]
    shapes += [_A_JOB] * _may_be_long(operation)
    return types.Tool(
        name=name,
        description=operation.description,
        input_schema=operation.remote_schema(),
        output_schema=shapes[0] if len(shapes) == 1 else {"type": "object", "anyOf": shapes},
        annotations=types.ToolAnnotations(
            read_only_hint=effects == Effect.READS,
            destructive_hint=bool(effects & (Effect.EXECUTES | Effect.UNDOES)),
            open_world_hint=Effect.SPENDS in effects,
        ),
    )
