"""The SDKs' clients for Azure, Bedrock and the other clouds: rewritten, and then run against a loopback server."""

import asyncio
import inspect
import runpy

import anthropic
import openai
import pytest

from autocontext.instrument.anthropic import DETECTOR as ANTHROPIC
from autocontext.instrument.openai import DETECTOR as OPENAI
from tests.repositories import commit
from tests.traffic import lines_of
from tests.wires import WIRES

# With a key and a region of its own, no client looks for the machine's.
AWS = 'api_key="k", aws_region="us-east-1"'
CLIENTS = {
    "openai.AzureOpenAI": 'api_key="k", api_version="v"',
    "openai.BedrockOpenAI": AWS,
    "anthropic.AnthropicAWS": f'{AWS}, workspace_id="w"',
    "anthropic.AnthropicBedrock": AWS,
    "anthropic.AnthropicBedrockMantle": AWS,
    "anthropic.AnthropicFoundry": 'api_key="k"',
    "anthropic.AnthropicGoogleCloud": 'token_provider=lambda: "k", project="p", location="l", workspace_id="w"',
    "anthropic.AnthropicVertex": 'access_token="k", project_id="p", region="r"',
}


@pytest.mark.parametrize(("sdk", "detector"), [(openai, OPENAI), (anthropic, ANTHROPIC)], ids=["openai", "anthropic"])
def test_every_client_of_the_sdk_is_known(sdk, detector):
    public = {
        name: kind for name, kind in vars(sdk).copy().items() if isinstance(kind, type) and not name.startswith("_")
    }
    clients = {
        f"{sdk.__name__}.{name}" for name, kind in public.items() if issubclass(kind, sdk._base_client.BaseClient)
    }
    assert {name for name in CLIENTS if name.startswith(sdk.__name__)} < clients <= set(detector.constructors)


async def settled(result):
    return await result if inspect.isawaitable(result) else result


def test_each_is_wrapped_and_records_its_call(kit, server):
    def respond(request):
        wire = WIRES["/chat/completions" if "/chat/completions" in request.path else "/v1/messages"]
        return wire({"model": "m", **request.body}, "Here.", None, False)

    async def ask(name, client):
        resource = client.chat.completions if name.startswith("openai") else client.messages
        await settled(resource.create(model="m", max_tokens=9, messages=[{"role": "user", "content": name}]))
        await settled(client.close())

    server.respond = respond
    every = CLIENTS | {name.replace(".", ".Async"): given for name, given in CLIENTS.items()}
    made = "".join(f'"{name}": {name}({given}, base_url="{server.url}"),\n' for name, given in every.items())
    commit(kit, {"app.py": f"import anthropic, openai\nclients = {{\n{made}}}\n"})
    kit.json("instrument", "--apply")
    for name, client in runpy.run_path("app.py")["clients"].items():
        asyncio.run(ask(name, client))
    traces = [trace for file in kit.folder.glob(".autocontext/**/*.jsonl") for trace in lines_of(file)]
    recorded = {trace["messages"][0]["content"]: (trace["model"], trace["messages"][-1]["content"]) for trace in traces}
    assert (recorded, len(traces)) == (dict.fromkeys(every, ("m", "Here.")), len(every))
