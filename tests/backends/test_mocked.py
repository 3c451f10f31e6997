"""The contract, for every backend that needs nothing installed."""

import shlex
import sys
from pathlib import Path

import pytest

from autocontext import Backend
from autocontext.calls import create_provider
from autocontext.errors import RejectedError
from tests.backends.contract import Contract, ScriptedContract, Subject

HTTP = "anthropic openai openai-compatible gemini mistral groq openrouter azure-openai ollama vllm llama-cpp hermes"
RELAYED = {
    "command": "tools images usage truncation",
    "cursor-cli": "tools images usage truncation",
    "acp": "tools usage",
}
ELSEWHERE = "claude-cli codex gemini-cli pi pi-rpc local transformers deterministic a2a"


def relay(kind, server):
    return shlex.join([sys.executable, str(Path(__file__).with_name("relay.py")), kind, server.url])


class TestHttp(ScriptedContract):
    @pytest.fixture(params=HTTP.split())
    def subject(self, request, kit, server):
        with create_provider(request.param, model="m", base_url=server.url, api_key="key") as client:
            yield Subject(client, server)

    def test_it_embeds_in_order_or_says_it_cannot(self, subject):
        subject.script()
        if subject.client.model.startswith("anthropic"):
            with pytest.raises(RejectedError, match="no embeddings"):
                subject.client.embed(["a"])
        else:
            assert subject.client.embed(["a", "bcd"] * 60) == [[1, 1], [3, 1]] * 60


class TestRelayed(ScriptedContract):
    @pytest.fixture(params=RELAYED)
    def subject(self, request, kit, server):
        with create_provider(request.param, command=relay(request.param, server)) as client:
            yield Subject(client, server, frozenset(RELAYED[request.param].split()))


class TestThirdParty(ScriptedContract):
    @pytest.fixture
    def subject(self, kit, server, monkeypatch):
        monkeypatch.syspath_prepend(Path(__file__).parents[2] / "contrib/autoctx-cohere")
        kit.write("autoctx_cohere-0.dist-info/METADATA", "Name: autoctx-cohere\nVersion: 0")
        kit.write("autoctx_cohere-0.dist-info/entry_points.txt", "[autocontext]\ncohere = autoctx_cohere")
        monkeypatch.syspath_prepend(kit.folder)
        with create_provider("cohere", base_url=server.url, api_key="key") as client:
            yield Subject(client, server, frozenset(("tools", "images")))


class TestStandIn(Contract):
    @pytest.fixture
    def subject(self, kit):
        with create_provider("deterministic") as client:
            yield Subject(client, lacks=frozenset(("images", "truncation")))

    def test_it_calls_a_tool_or_refuses_to(self, subject):
        """It takes them, so that an agent can be tried offline."""
        tool = {"name": "pay", "description": "", "parameters": {"type": "object"}}
        assert subject.client.complete("Pay.", tools=[tool]).tool_calls == ()


def test_no_backend_is_left_out(kit):
    assert set(kit.app().plugins.offers("providers", Backend)) <= {*HTTP.split(), *RELAYED, *ELSEWHERE.split()}
