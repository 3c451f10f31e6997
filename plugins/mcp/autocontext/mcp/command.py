"""`autoctx mcp-serve`."""

import asyncio
import json
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from autocontext.app import App
from autocontext.commands import reporting_errors
from autocontext.doors import Door, tools_option, workdir_option
from autocontext.errors import InputError
from autocontext.mcp.server import server_for
from autocontext.plugins import Plugins
from autocontext.text import is_loopback
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

USUAL_PORT = 8001


@click.command("mcp-serve")
@workdir_option
@tools_option
@click.option(
    "--wait", type=click.FloatRange(0), default=45, show_default=True, help="Seconds before a tool gives a job's id."
)
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, and not stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --http: where to listen.")
@click.option("--port", default=USUAL_PORT, show_default=True, help="0 is any that is free.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that it may be reached by. Repeatable.")
@click.option("--token", envvar="AUTOCONTEXT_SERVER_TOKEN", show_envvar=True, help="If not given, one is made.")
@click.option("--no-token", is_flag=True, help="Ask for none: any program or user on this machine can then call it.")
@click.pass_obj
def serve(plugins: Plugins, /, tools: list[str], wait: float, http: bool, **listening: Any) -> None:
    """Serve every operation as an MCP tool. With --http it prints its URL and token, as JSON."""
    with reporting_errors(), App(plugins) as app, Door(app, tools) as door:
        server = server_for(door, wait)
        asyncio.run(_over_http(server, **listening) if http else _over_stdio(server))


async def _over_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (read, write):
        with redirect_stdout(sys.stderr):
            await server.run(read, write, server.create_initialization_options())


async def _over_http(
    server: Server[Any], host: str, port: int, allow_host: tuple[str, ...], token: str | None, no_token: bool
) -> None:
    from autocontext import web

    if no_token and not is_loopback(f"http://{host}"):
        raise InputError("--no-token is only for a server on loopback.")
    # The guard checks Host and Origin, for every door alike.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    routes = server.streamable_http_app(transport_security=unchecked, max_request_body_size=web.MOST_BODY_BYTES)
    guard = web.Guard(routes, "" if no_token else web.token_or_new(token), (host, *allow_host))
    async with server.session_manager.run():
        await web.serve(
            guard, port, lambda url: click.echo(json.dumps({"url": f"{url}/mcp", "token": guard.token})), host
        )
