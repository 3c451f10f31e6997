"""`autoctx mcp-serve`."""

import asyncio
import sys
from contextlib import redirect_stdout

import click

from autocontext.app import App
from autocontext.commands import reporting_errors
from autocontext.mcp.server import server_for
from autocontext.plugins import Plugins
from mcp.server.stdio import stdio_server


@click.command("mcp-serve")
@click.option("--tools", default="", metavar="COMMANDS", help="Only these commands' tools, such as experiment,mission.")
@click.pass_obj
def serve(plugins: Plugins, tools: str) -> None:
    """Serve every operation as an MCP tool, on stdin and stdout."""

    async def run(app: App) -> None:
        async with stdio_server() as (read, write):
            with redirect_stdout(sys.stderr):
                server = server_for(app, tools.replace(",", " ").split())
                await server.run(read, write, server.create_initialization_options())

    with reporting_errors(), App(plugins) as app:
        asyncio.run(run(app))
