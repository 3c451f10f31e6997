"""Stores an application's traces, redacted, and makes cases of them."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.traces.api import *
else:
    __getattr__ = lazy_exports("autocontext.traces.api")


@hookimpl
def operations() -> list[Op]:
    modules = "keeping", "feedback", "pruning", "viewing", "cases", "findings"
    keeping, feedback, pruning, viewing, cases, findings = (f"{__name__}.{name}" for name in modules)
    writes = Effect.WRITES
    return [
        Op("traces ingest", "Store traces from files, redacted.", f"{keeping}:ingest", writes, "ingest_traces"),
        Op("traces list", "List traces, newest first.", f"{viewing}:list_traces", tool="list_traces"),
        Op("traces show", "Show one trace.", f"{viewing}:show", tool="get_trace"),
        Op("traces stats", "Total the traces, model by model.", f"{viewing}:stats", tool="trace_stats"),
        Op("traces feedback", "Rate or correct a reply.", f"{feedback}:feedback", writes, "record_trace_feedback"),
        Op("traces dataset", "Make cases for `solve` from feedback.", f"{cases}:dataset", writes, local_only=True),
        Op("traces export", "Write traces as JSON lines.", f"{viewing}:export", writes, local_only=True),
        Op("traces prune", "Delete old traces, or one user's.", f"{pruning}:prune", writes, local_only=True),
        Op("trace-findings", "Report what went wrong in a trace.", f"{findings}:trace_findings", tool="trace_findings"),
    ]


@hookimpl
def evidence() -> list[Offer]:
    return [Offer("traces", "The latest stored traces.", f"{__name__}.insight:evidence")]
