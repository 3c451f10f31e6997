"""Serves autoctx's operations over the Model Context Protocol."""

from autocontext import Offer, hookimpl


@hookimpl
def commands() -> list[Offer]:
    return [Offer("mcp-serve", "Serve these commands to an assistant over MCP.", "autocontext.mcp.command:serve")]
