"""The tools of an MCP server, over stdio or streamable HTTP, as actions."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from itertools import count
from typing import Any, Self

import attrs

from autocontext import background
from autocontext.agents.actions import Action, ActionResult, Effect
from autocontext.agents.policy import protect_if_secret
from autocontext.agents.toolbox import UNKNOWN
from autocontext.errors import InputError, PluginError
from autocontext.plugins import describe
from autocontext.redaction import redact

CONNECT_SECONDS = 60
MOST_PAGES = 100


@attrs.frozen
class McpServer:
    """A `url`, or a `command` as a list. A command gets `env`, and of the host's only the likes of PATH and HOME."""

    url: str = ""
    command: Sequence[str] = ()
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    prefix: str = ""
    inheritable: bool = False

    def __attrs_post_init__(self) -> None:
        if bool(self.url) == bool(self.command) or isinstance(self.command, str):
            raise InputError("An MCP server has either a url, or a command as a list.")


class _Connection:
    """One session with a server and, for a command, one process."""

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.client: Any = None
        self._output: Any = None
        self._closing = asyncio.Event()
        self._listed: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._keeper = asyncio.create_task(self._keep())

    @property
    def lost(self) -> bool:
        """The SDK says so only by failing a call, and then no one can tell whether that call was sent."""
        return self._keeper.done() or bool(self._output and not self._output.statistics().open_send_streams)

    async def opened(self) -> list[Any]:
        """The server's tools."""
        try:
            return await asyncio.wait_for(self._listed, CONNECT_SECONDS)
        except BaseException as error:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
            if not isinstance(error, Exception):
                raise
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            where = self.server.url.partition("?")[0] or self.server.command[0]
            raise PluginError(redact(f"Cannot use the MCP server {where}: {describe(error)}")) from None

    async def shut(self) -> None:
        self._closing.set()
        await asyncio.wait([self._keeper])

    async def _keep(self) -> None:
        """The SDK's client must be left by the task that entered it."""
        try:
            async with AsyncExitStack() as stack:
                self.client, tools, cursor = await self._connect(stack), [], None
                for _ in range(MOST_PAGES):
                    page = await self.client.list_tools(cursor=cursor)
                    tools += page.tools
                    if not (cursor := page.next_cursor):
                        break
                self._listed.set_result(tools)
                await self._closing.wait()
        except Exception as error:  # noqa: BLE001 - raised by `opened`, or seen as `lost`
            with suppress(asyncio.InvalidStateError):
                self._listed.set_exception(error)

    async def _connect(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self.server
        for name, value in (*server.headers.items(), *server.env.items()):
            protect_if_secret(name, value)
        if server.command:
            program, *arguments = map(str, server.command)
            started = stdio_client(StdioServerParameters(command=program, args=arguments, env=dict(server.env)))
            self._output, _ = streams = await stack.enter_async_context(started)
            return await stack.enter_async_context(Client(nullcontext(streams)))
        http = await stack.enter_async_context(
            httpx2.AsyncClient(headers=dict(server.headers), timeout=httpx2.Timeout(30, read=None))
        )
        return await stack.enter_async_context(Client(streamable_http_client(server.url, http_client=http)))


class McpTools:
    """An open connection. Its `tools` can be given to an agent, or granted to a workspace."""

    _connection: _Connection

    def __init__(self, server: McpServer) -> None:
        self.server = server
        self.tools: list[Action] = []
        self._connecting, self._closed = asyncio.Lock(), False

    async def open(self, taken: Sequence[str] = ()) -> Self:
        """Names that are `taken` get a suffix."""
        self._connection, names = _Connection(self.server), set(taken)
        self.tools = [self._action(tool, names) for tool in await self._connection.opened()]
        return self

    def close(self) -> None:
        background.wait(self.shut())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def shut(self) -> None:
        self._closed = True
        async with self._connecting:
            await self._connection.shut()

    async def _call(self, name: str, arguments: dict[str, object]) -> ActionResult:
        """A server that has gone is connected to again, but a call that it may have had is never repeated."""
        from mcp import ConnectionClosedError

        async with self._connecting:
            if self._closed:
                raise InputError("The connection to this tool's MCP server has been closed.")
            if self._connection.lost:
                await self._connection.shut()
                self._connection = _Connection(self.server)
                await self._connection.opened()
        try:
            result = await self._connection.client.call_tool(name, arguments)
        except ConnectionClosedError:
            return ActionResult(f"The MCP server stopped. {UNKNOWN}", is_error=True)
        text = "\n".join(map(_shown, result.content)) or json.dumps(result.structured_content)
        return ActionResult(text, result.structured_content, result.is_error)

    def _action(self, tool: Any, taken: set[str]) -> Action:
        async def call(**arguments: object) -> ActionResult:
            return await asyncio.wrap_future(background.submit(self._call(tool.name, arguments)))

        stem = re.sub(r"[^A-Za-z0-9_-]+", "_", "_".join(filter(None, (self.server.prefix, tool.name))))[:55] or "tool"
        name = next(name for name in _variants(stem) if name not in taken)
        taken.add(name)
        reads = bool(tool.annotations and tool.annotations.read_only_hint)
        destroys = bool(tool.annotations and tool.annotations.destructive_hint) and not reads
        effect: Effect = "read" if reads else "external"
        return Action(
            name,
            tool.description or "",
            tool.input_schema,
            call,
            lambda call: call.arguments,
            effect,
            destroys,
            inheritable=self.server.inheritable,
        )


def connect_mcp(url: str = "", **settings: Any) -> McpTools:
    """Takes what `McpServer` takes."""
    return background.wait(McpTools(McpServer(url, **settings)).open())


def _variants(stem: str) -> Iterator[str]:
    return (stem if number == 1 else f"{stem}_{number}" for number in count(1))


def _shown(block: Any) -> str:
    """Bytes would only flood the model."""
    resource = getattr(block, "resource", block)
    described = " ".join(
        str(part) for part in (block.type, getattr(resource, "uri", ""), getattr(resource, "mime_type", "")) if part
    )
    return getattr(resource, "text", None) or ("" if block.type == "text" else f"[{described}]")
