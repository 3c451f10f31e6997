import sys
from pathlib import Path

import psutil
import pytest

from autocontext.agents import McpServer, connect_mcp
from autocontext.errors import PluginError
from tests.gateways import eventually
from tests.servers import free_port, serving
from tests.stage import call, calls

SHOP = [sys.executable, str(Path(__file__).with_name("shop_server.py"))]


def test_a_server_over_stdio(stage, kit):
    kit.setenv(HOST_SECRET="x")
    before, results = set(psutil.Process().children()), []

    def stock_count(): ...

    stage.script(calls(("stock_count_2", {"item": "tea"}), ("empty", {}), ("environment", {})))
    with stage.agent(actions=[stock_count], mcp=[McpServer(command=SHOP, env={"GIVEN": "1"})]) as agent:
        results = [event.data["result"] for event in agent.stream("Go.") if event.type == "tool-end"]
    assert {"tea": 7} in [result.data for result in results]
    assert stage.tools["stock_count_2"]["parameters"]["properties"]["shelves"]["anyOf"][0]["items"] == {
        "type": "integer"
    }
    refused, names = (message["content"] for message in stage.messages[-2:])
    assert (refused.split()[0], "GIVEN" in names, "HOST_SECRET" in names) == ("Refused:", True, False)
    assert set(psutil.Process().children()) == before


def test_a_server_that_has_died_is_started_again_and_no_call_is_repeated(stage, kit):
    before, note = set(psutil.Process().children()), kit.folder / "note"
    with connect_mcp(command=SHOP) as shop:
        assert "may or may not" in stage.result_of(call("crash", note=str(note)), actions=shop.tools)
        stage.script(calls(("stock_count", {"item": "tea"}), ("stock_count", {"item": "jam"})))
        stage.agent(actions=shop.tools).send("Go.")
        assert [message["content"].count("7") for message in stage.messages[-2:]] == [1, 1]
        [idle] = set(psutil.Process().children()) - before
        idle.kill()
        eventually(lambda: not idle.is_running())
        assert '"tea":7' in stage.result_of(call("stock_count", item="tea"), actions=shop.tools)
    assert "closed" in stage.result_of(call("stock_count", item="tea"), actions=shop.tools)
    assert (note.read_text(), set(psutil.Process().children())) == ("called\n", before)


def test_a_server_over_http(stage, kit):
    url = f"http://127.0.0.1:{(port := free_port())}"
    with (
        serving([*SHOP, str(port)], url, kit.folder, any_status=True),
        connect_mcp(f"{url}/mcp", prefix="shop") as shop,
    ):
        assert '"tea":7' in stage.result_of(call("shop_stock_count", item="tea"), actions=shop.tools)
        assert "Error" in stage.result_of(call("shop_stock_count", item="ghost"), actions=shop.tools)


@pytest.mark.parametrize("command", [["no-such-server"], ["true"]])
def test_a_server_that_does_not_start_is_named(stage, command):
    with pytest.raises(PluginError, match=f"Cannot use the MCP server {command[0]}"):
        stage.agent(mcp=[McpServer(command=command)])
