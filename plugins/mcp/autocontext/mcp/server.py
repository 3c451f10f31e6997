"""Derives MCP tools from operations."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from importlib.metadata import version
from typing import Any

from autocontext import Effect, Op, logs
from autocontext.app import App
from autocontext.errors import AutoctxError, InputError, PluginError
from autocontext.operations import Call, Listener, Operation
from autocontext.records import schema_of, unstructure
from autocontext.redaction import redact, without_secrets
from mcp import types
from mcp.server import Server, ServerRequestContext

INSTRUCTIONS = (
    "autoctx improves a prompt against a file of examples and proves the gain on rows that it never saw. "
    "Call solve_scenario with dry_run first: it shows the plan and its cost without spending."
)


def server_for(app: App, commands: Collection[str] = ()) -> Server[Any]:
    operations, offered = {}, app.plugins.offers("operations", Op)
    if unknown := set(commands) - {name.split()[0] for name in offered}:
        raise InputError(f"There is no command {min(unknown)!r}. `autoctx --help` lists them.")
    for op in offered.values():
        try:
            if not op.local_only and (not commands or op.name.split()[0] in commands):
                operations[op.tool or op.name] = Operation.load(op, app.plugins)
        except PluginError as error:
            logs.logger().warning("tool left out", error=str(error))

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(name, operation) for name, operation in operations.items()])

    async def call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        progress = _Progress()
        relay = asyncio.create_task(progress.relay(ctx.session.report_progress))
        try:
            if params.name not in operations:
                raise InputError(f"There is no tool {params.name!r}. There are: {', '.join(operations)}.")
            result = await operations[params.name].perform(params.arguments or {}, Call(app, progress, local=False))
        except AutoctxError as error:
            message = redact(str(error))
            return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
        finally:
            relay.cancel()
        content = unstructure(result)
        text = without_secrets(json.dumps(content, ensure_ascii=False))
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=json.loads(text))

    return Server(
        "autoctx",
        version=version("autoctx-mcp"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _tool(name: str, operation: Operation) -> types.Tool:
    effects = operation.op.effects
    return types.Tool(
        name=name,
        description=operation.description,
        input_schema=operation.remote_schema(),
        output_schema={"type": "object"} | schema_of(operation.result),
        annotations=types.ToolAnnotations(
            read_only_hint=effects == Effect.READS,
            destructive_hint=Effect.EXECUTES in effects,
            open_world_hint=Effect.SPENDS in effects,
        ),
    )


class _Progress(Listener):
    """Passes on the latest news only, so that a slow client cannot hold the work up."""

    def __init__(self) -> None:
        self._latest = (-1, 0, "")
        self._changed = asyncio.Event()

    def progress(self, done: int, total: int, activity: str) -> None:
        # The protocol wants each report further on than the last.
        if done > self._latest[0]:
            self._latest = (done, total, activity)
            self._changed.set()

    async def relay(self, send: Callable[[float, float, str], Awaitable[None]]) -> None:
        while await self._changed.wait():
            self._changed.clear()
            await send(*self._latest)
