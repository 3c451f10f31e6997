"""An MCP server on the official SDK: over stdio or, given a port, streamable HTTP."""

import os
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("shop")


@server.tool(name="stock.count", annotations=ToolAnnotations(read_only_hint=True))
def count(item: str, shelves: list[int] | None = None) -> dict[str, int]:
    """Count an item."""
    if item == "ghost":
        raise ValueError("There is no such item.")
    return {item: 7}


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def empty() -> str:
    return "Emptied."


@server.tool()
def environment() -> str:
    return " ".join(os.environ)


@server.tool()
def crash(note: str) -> str:
    with Path(note).open("a") as file:
        file.write("called\n")
    os._exit(1)


server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
