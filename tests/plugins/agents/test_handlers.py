import json

import httpx
import pytest

from tests.servers import announced

SUPPORT = """
triggers = {"webhook": True}

async def handle(ctx):
    session = await (await ctx.init(instructions="Be kind.")).session(ctx.id)
    reply = await session.prompt(ctx.payload["message"])
    return {"text": reply.text, "region": ctx.env.get("REGION"), "turns": len(session.messages())}
"""


@pytest.fixture
def project(kit, stage, server):
    stage.script()
    kit.write(".autoctx/agents/support.py", SUPPORT)
    kit.write(".autoctx/agents/broken.py", "import nothing_of_the_kind")
    kit.write(
        ".env.local",
        f"REGION=file\nAUTOCONTEXT_AGENT_BASE_URL={server.url}\nexport AUTOCONTEXT_AGENT_DEFAULT_MODEL='m'",
    )


def test_a_handler_is_run_and_its_session_goes_on(kit, stage, project):
    command = ("agent", "run", "support", "--id", "t1", "--payload", '{"message": "Hi"}', "--env", ".env.local")
    assert kit.json(*command) == {
        "ok": True,
        "agent": "support",
        "id": "t1",
        "result": {"text": "Hi", "region": "file", "turns": 2},
    }
    kit.setenv(REGION="shell")
    assert kit.json(*command)["result"] == {"text": "Hi", "region": "shell", "turns": 4}
    assert (kit.json("agent", "list")["agents"], "shell" in stage.sent) == (["broken", "support"], False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["../agents/support"], "There is no handler"),
        (["broken"], "nothing_of_the_kind"),
        (["support", "--payload", "{"], "not JSON"),
        (["support", "--env", ".env.local"], "KeyError: 'message'"),
    ],
)
def test_a_failure_names_its_cause(kit, project, arguments, cause):
    result = kit.run("agent", "run", *arguments)
    assert (result.exit_code > 1, cause in result.stderr) == (True, True)


def test_the_dev_server(kit, server, project):
    with (
        announced("agent", "dev", "--port", "0", "--env", ".env.local", "--json") as found,
        httpx.Client(base_url=found["url"]) as client,
    ):
        broken, support = client.get("/manifest").json()["agents"]
        assert ("error" in broken, support["triggers"]) == (True, {"webhook": True})
        path, body = "/agents/support/invoke", json.dumps({"id": "t", "payload": {"message": "Hi"}})
        for foreign in ({"host": "evil.example"}, {"origin": "http://evil.example"}, {"origin": "null"}):
            assert client.post(path, content=body, headers=foreign).status_code == 403
        assert server.requests == []
        assert client.post(path, content=body).json()["result"]["text"] == "Hi"
        assert client.post(path, content="[").status_code == 400
        assert client.post("/agents/nobody/invoke").status_code == 404
        assert client.post(path, content=iter([b" " * 4_000_000] * 3)).status_code == 413


def test_two_handlers_with_one_id_share_no_conversation(kit, stage, project):
    kit.write(".autoctx/agents/twin.py", SUPPORT)
    kit.write(".env.local", (kit.folder / ".env.local").read_text() + "\nSEARCH_KEYWORDS='our refund policy'")
    asked = "--id", "t1", "--payload", '{"message": "See our refund policy"}', "--env", ".env.local"
    for name in ("support", "twin"):
        result = kit.json("agent", "run", name, *asked)["result"]
        assert (result["turns"], result["text"]) == (2, "See our refund policy")
