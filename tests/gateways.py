"""Gateways in front of the test server, and the official clients for them."""

import time
from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import httpx

from autocontext.gateway import make_gateway
from tests.wires import speaking
from tests.world import learns_from_lessons

KEY = "sk-the-operators-own-key-0123456789"
PROMPT = "Name the depot for this parcel."


class Gateways(ExitStack):
    def __init__(self, kit, server):
        super().__init__()
        self.kit, self.server = kit, server
        server.respond = speaking("Hello there.")

    def open(self, provider="openai", **options):
        if "agent" not in options:
            options = {"provider": provider, "base_url": self.server.url, "api_key": KEY} | options
        return Front(self, self.enter_context(make_gateway(**options)))

    def route_parcels(self):
        def respond(request, ids=count()):  # noqa: B008
            said = [{"content": request.body["system"]}] if "system" in request.body else []
            messages = [SimpleNamespace(**message) for message in (*said, *request.body["messages"])]
            return speaking(learns_from_lessons(SimpleNamespace(messages=messages)))(request) | {"id": f"r{next(ids)}"}

        self.server.respond = respond


class Front:
    def __init__(self, stack, gateway):
        self.gateway, self.url, self.token = gateway, gateway.url, gateway.token
        self.http = stack.enter_context(httpx.Client(base_url=self.url, headers={"x-api-key": self.token}, timeout=20))

    @property
    def openai(self):
        from openai import OpenAI

        return OpenAI(base_url=f"{self.url}/v1", api_key=self.token, max_retries=0)

    @property
    def anthropic(self):
        from anthropic import Anthropic

        return Anthropic(base_url=self.url, api_key=self.token, max_retries=0)

    def chat(self, text="Hi", system=PROMPT, **fields):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return self.http.post("/v1/chat/completions", json={"model": "small", "messages": messages, **fields})

    @property
    def status(self):
        return self.http.get("/status").json()


def said(response):
    return response.json()["choices"][0]["message"]["content"]


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
