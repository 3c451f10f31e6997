"""A gateway for one case of `solve --app`."""

import json
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import attrs
from starlette.applications import Starlette

from autocontext.calls import RoleModel
from autocontext.errors import AutoctxError, BudgetError, ProviderError
from autocontext.evolve import Interception, Overheard
from autocontext.gateway.metering import priced, usage_of
from autocontext.gateway.outlet import Outlet, guarded
from autocontext.gateway.proxy import Proxy
from autocontext.gateway.swapping import Steered, matched, swapped
from autocontext.gateway.upstreams import Backend
from autocontext.gateway.wires import Wire, understood
from autocontext.integrations import Recorder, Recording
from autocontext.knowledge import Original
from autocontext.models import Reply, ToolCall
from autocontext.operations import Call
from autocontext.production_traces import Trace
from autocontext.web import listening

MOST_CALLS = 200
_ENV = {"environmentTag": "solve", "appId": "solve"}


@asynccontextmanager
async def intercept(
    call: Call, model: RoleModel, originals: Sequence[Original], texts: Mapping[str, str]
) -> AsyncIterator[Interception]:
    backend, token = Backend(call, model, forced=bool(call.app.settings.get("APP_MODEL"))), secrets.token_urlsafe(24)
    variables: dict[str, str] = {}
    listener = _Listener(backend, originals, texts, Interception(variables))
    async with listening(guarded(Starlette(routes=Proxy(backend, listener).routes()), token), drain=0) as url:
        variables |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1") | {"ANTHROPIC_BASE_URL": url}
        variables |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), token)
        yield listener.found


@attrs.define
class _Listener:
    backend: Backend
    originals: Sequence[Original]
    texts: Mapping[str, str]
    found: Interception
    _heard: dict[str, Overheard] = attrs.Factory(dict)

    def receive(self, wire: Wire, outlet: Outlet) -> tuple[Steered, Recording]:
        if len(self._heard) >= MOST_CALLS:
            raise BudgetError(f"One case may make {MOST_CALLS} calls at most.")
        recording = Recording(Recorder(wire.vendor, {}, self, _ENV), wire.exchange(wire.body))
        with understood():
            self._heard[recording.id] = Overheard(
                slot.text if (slot := wire.system()) else "",
                {name: slot.text for name, slot in wire.descriptions().items()},
                (wire.said() or [""])[-1],
                bool(matched(wire, self.originals)),
                Reply(""),
            )
            return Steered(swapped(wire, self.originals, self.texts)), recording

    def failed(self, error: AutoctxError) -> None:
        if isinstance(error, ProviderError):
            self.found.faults.append(error)

    def add(self, trace: Trace) -> None:
        if trace["outcome"]["label"] == "failure":
            return
        self.found.faults.clear()  # The app's own retry has got through.
        said = trace["messages"][-1] if trace["messages"][-1]["role"] == "assistant" else {"content": ""}
        calls = tuple(ToolCall("", one["toolName"], json.dumps(one["args"])) for one in trace["toolCalls"])
        cost = priced(trace, self.backend)["usage"].get("estimatedCostUsd")
        reply = Reply(said["content"], usage_of(trace), cost_usd=cost, model=trace["model"], tool_calls=calls)
        self.found.calls.append(attrs.evolve(self._heard[trace["traceId"]], reply=reply))
