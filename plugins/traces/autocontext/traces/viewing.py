"""`traces list`, `show`, `stats` and `export`."""

from itertools import islice
from pathlib import Path

import attrs
import msgspec

from autocontext.errors import InputError
from autocontext.files import writing_atomically
from autocontext.operations import Call, Result, param
from autocontext.production_traces import Trace
from autocontext.records import Json
from autocontext.text import aligned, count, one_line
from autocontext.traces.ingestion import for_users
from autocontext.traces.redacting import Redactor
from autocontext.traces.store import Selection, Traces, moment

NONE_FOUND = "No stored trace matches. New ones need `autoctx traces ingest` first."


@attrs.frozen(kw_only=True)
class Page(Selection):
    limit: int = param("How many to show.", 20, minimum=1, maximum=100_000)
    offset: int = param("How many to pass over first.", 0, minimum=0, maximum=10**9)


@attrs.frozen
class Summary:
    trace_id: str
    started_at: str
    app: str
    model: str
    outcome: str
    latency_ms: float
    input: str
    output: str
    feedback: tuple[str, ...]

    @classmethod
    def of(cls, trace: Trace) -> Summary:
        asked = next((said["content"] for said in reversed(trace["messages"]) if said["role"] == "user"), "")
        last, timing = trace["messages"][-1], trace["timing"]
        return cls(
            trace["traceId"],
            moment(timing["startedAt"].upper()),
            trace["env"]["appId"],
            trace["model"],
            trace.get("outcome", {}).get("label", "unknown"),
            timing["latencyMs"],
            one_line(asked, 200),
            one_line(_spoken(last), 200) if last["role"] == "assistant" else "",
            tuple(one_line(_opinion(given), 200) for given in trace["feedbackRefs"]),
        )


@attrs.frozen
class Listing(Result):
    traces: tuple[Summary, ...]

    def render(self) -> str:
        rows = [
            (t.trace_id, t.started_at[:16].replace("T", " "), t.outcome, *(one_line(text, 32) for text in texts))
            for t in self.traces
            for texts in [(t.input, t.output, ", ".join(t.feedback))]
        ]
        return (
            aligned([("TRACE", "STARTED (UTC)", "OUTCOME", "INPUT", "REPLY", "FEEDBACK"), *rows])
            if rows
            else NONE_FOUND
        )


async def list_traces(params: Page, call: Call) -> Listing:
    found = islice(
        Traces(call.app.store).newest_first(for_users(call.app, params)), params.offset, params.offset + params.limit
    )
    return Listing(tuple(map(Summary.of, found)))


@attrs.frozen
class Which:
    trace: str = param("A trace's id, or that of the provider's reply.", positional=True)


@attrs.frozen
class Shown(Result):
    trace: Json

    def render(self) -> str:
        trace, summary, usage = self.trace, Summary.of(self.trace), self.trace["usage"]
        facts = [
            ("Trace", summary.trace_id),
            ("Started", f"{summary.started_at}, in {summary.app} ({trace['env']['environmentTag']})"),
            (
                "Model",
                f"{summary.model}: {summary.latency_ms:,.0f} ms, {usage['tokensIn']} + {usage['tokensOut']} tokens",
            ),
            ("Outcome", f"{summary.outcome} {trace.get('outcome', {}).get('error', {}).get('message', '')}"),
            *(("Feedback", _opinion(given)) for given in trace["feedbackRefs"]),
        ]
        return "\n\n".join([aligned(facts), *(f"[{said['role']}]\n{_spoken(said)}" for said in trace["messages"])])


async def show(params: Which, call: Call) -> Shown:
    return Shown(Traces(call.app.store).get(params.trace))


@attrs.frozen
class Totals:
    app: str
    model: str
    traces: int
    failures: int
    with_feedback: int
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    """Unknown unless every trace states its own."""
    mean_latency_ms: float


@attrs.frozen
class Stats(Result):
    traces: int
    users: int
    first: str | None
    last: str | None
    models: tuple[Totals, ...]

    def render(self) -> str:
        if not (self.first and self.last):
            return NONE_FOUND
        rows = [
            (
                *(one_line(name, 40) for name in (t.app, t.model)),
                *(f"{number:,}" for number in (t.traces, t.failures, t.with_feedback, t.tokens_in, t.tokens_out)),
                "unknown" if t.cost_usd is None else f"${t.cost_usd:,.2f}",
                f"{t.mean_latency_ms:,.0f} ms",
            )
            for t in self.models
        ]
        header = ("APP", "MODEL", "TRACES", "FAILED", "FEEDBACK", "TOKENS IN", "OUT", "COST", "MEAN LATENCY")
        span = (
            f"{count(self.traces, 'trace')} of {count(self.users, 'known user')}, {self.first[:10]} to {self.last[:10]}"
        )
        return f"{span}\n\n{aligned([header, *rows])}"


async def stats(params: Selection, call: Call) -> Stats:
    traces, params = Traces(call.app.store), for_users(call.app, params)
    [(total, users, first, last)] = traces.query("count(*), count(DISTINCT user), min(started), max(started)", params)
    columns = """
        app, model, count(*), sum(label = 'failure'), sum(id IN (SELECT trace FROM traces_feedback)), sum(tokens_in),
        sum(tokens_out), iif(count(cost) = count(*), sum(cost), NULL), avg(latency)"""
    models = tuple(Totals(*row) for row in traces.query(columns, params, "GROUP BY 1, 2 ORDER BY 3 DESC"))
    return Stats(total, users, first, last, models)


@attrs.frozen(kw_only=True)
class ToFile(Selection):
    output: Path = param("The .jsonl file to write.", flags=("--output", "-o"))
    force: bool = param("Replace it if it exists.", False)
    no_redact: bool = param("Leave in what was stored unredacted.", False)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.output.suffix.lower() not in ("", ".jsonl", ".ndjson"):
            raise InputError(f"This writes JSON lines, not {self.output.suffix}. Give a name that ends in .jsonl.")
        if self.output.exists() and not self.force:
            raise InputError(f"{self.output} exists. Choose another name, or add --force.")


@attrs.frozen
class Exported(Result):
    path: str
    traces: int

    def render(self) -> str:
        return f"Wrote {count(self.traces, 'trace')} to {self.path}."


async def export(params: ToFile, call: Call) -> Exported:
    """With their feedback, in a form that `traces ingest` reads."""
    traces, redactor, written = Traces(call.app.store), Redactor.of(call.app.settings), 0
    with writing_atomically(params.output, mode=0o600) as file:
        for trace in traces.oldest_first(for_users(call.app, params)):
            file.write(msgspec.json.encode(trace if params.no_redact else redactor.trace(trace)).decode() + "\n")
            written += 1
        if not written:
            raise InputError(NONE_FOUND)
    traces.note_copy(params.output)
    return Exported(str(params.output), written)


def _spoken(said: Json) -> str:
    calls = (f"{call['toolName']}({msgspec.json.encode(call['args']).decode()})" for call in said.get("toolCalls", ()))
    return "\n".join(filter(None, [said["content"], *calls]))


def _opinion(feedback: Json) -> str:
    kind, score = feedback["kind"], feedback.get("score")
    verdict = "" if score is None else ("up" if score > 0 else "down") if kind == "thumbs" else f"{score:g}"
    return " ".join(filter(None, ["comment" if kind == "custom" else kind, verdict, feedback.get("comment")]))
