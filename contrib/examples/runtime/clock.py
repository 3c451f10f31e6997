"""An MCP server for tools.py."""

from datetime import date

from mcp.server import MCPServer

server = MCPServer("clock")


@server.tool()
def today() -> str:
    """Today's date."""
    return date.today().isoformat()


server.run()
