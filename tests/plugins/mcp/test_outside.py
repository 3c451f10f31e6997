"""The protocol's own checkers, from npm."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import solved
from tests.servers import announced

pytestmark = pytest.mark.slow
NPM = Path(__file__).parents[3] / "scripts/npm-tool"
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


def npm_tool(*arguments):
    done = subprocess.run([NPM, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_the_conformance_suite(kit, stage):
    """Its other scenarios call tools and resources of its own. It cannot send a token."""
    solved(kit, stage)
    with announced("mcp-serve", "--http", "--port", "0", "--no-token") as served:
        for scenario in SCENARIOS:
            assert " 0 failed" in npm_tool("conformance", "server", "--url", served["url"], "--scenario", scenario)


def test_the_inspector(kit, stage):
    solved(kit, stage)
    with announced("mcp-serve", "--http", "--port", "0") as served:
        over_http = served["url"], "--transport", "http", "--header", f"Authorization: Bearer {served['token']}"
        for target in (over_http, [Path(sys.executable).with_name("autoctx"), "mcp-serve"]):
            asked = "--method", "tools/call", "--tool-name", "get_run_status", "--tool-arg", "run_id=first"
            assert (
                json.loads(npm_tool("mcp-inspector", "--cli", *target, *asked))["structuredContent"]["verdict"]
                == "promoted"
            )
