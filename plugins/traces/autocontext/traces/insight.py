"""Traces as `investigate` sees them."""

from collections.abc import Iterator
from itertools import islice

import attrs

from autocontext.app import App
from autocontext.records import Json, digest
from autocontext.traces.store import Selection, Traces
from autocontext.traces.viewing import Summary

LATEST = 50_000


def evidence(app: App) -> Iterator[Json]:
    for trace in islice(Traces(app.store).newest_first(Selection()), LATEST):
        summary = attrs.asdict(Summary.of(trace))
        system = "".join(said["content"] for said in trace["messages"] if said["role"] == "system")
        heading = {"id": summary.pop("trace_id"), "time": summary.pop("started_at")}
        error = trace.get("outcome", {}).get("error", {})
        facts = {
            "prompt": digest(system)[:6],
            "error": " ".join(error.get(part, "") for part in ("type", "message")).strip()[:300],
        }
        yield (
            heading
            | summary
            | facts
            | {"tokens_in": trace["usage"]["tokensIn"], "tokens_out": trace["usage"]["tokensOut"]}
        )
