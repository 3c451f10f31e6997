"""The real Claude Code and Codex as a gateway's clients, with each protocol behind it."""

import json
from types import SimpleNamespace

import pytest

from autocontext.calls import create_provider
from tests.backends import test_agents
from tests.backends.test_agents import WRITES, log_in
from tests.wires import speaking

home = test_agents.home


@pytest.mark.isolated
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("name", ["claude-cli", "codex"])
def test_it_uses_a_tool_and_gets_its_answer(kit, server, gateways, home, name, provider):
    front, folder = gateways.open(provider, token="dummy"), kit.write("work/README", "").parent
    log_in(kit, SimpleNamespace(url=front.url), name)
    settings = kit.folder / "home/.codex/config.toml"
    settings.write_text(settings.read_text().replace(server.url, front.url))
    server.respond = speaking("Through the gateway.", WRITES[name](folder / "made"))
    with create_provider(name, **({"model": "gpt-5.5"} if name == "codex" else {})) as agent:
        assert agent.complete("Make a file.", workspace=folder).text == "Through the gateway."
    assert (folder / "made").exists(), json.dumps(server.requests[-1].body)[-1500:]
    server.respond = speaking("Plain.")
    with create_provider(name) as agent:
        assert agent.complete("Say something.").text == "Plain."
    front.gateway.close()
    assert len(kit.json("traces", "list", "--outcome", "success")["traces"]) >= 3
