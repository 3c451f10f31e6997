"""`trace-findings`: fixed rules over one trace. The report's keys are spelt as other tools read them."""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import attrs
import msgspec

from autocontext.errors import InputError
from autocontext.operations import Call, Result, param
from autocontext.records import Json
from autocontext.store import now
from autocontext.text import count, markdown_text, one_line
from autocontext.traces.reading import values_in
from autocontext.traces.redacting import Redactor
from autocontext.traces.store import Traces

LOW_SCORE = WIDE_SPREAD = 0.5
_APOLOGY = r"(?:(?:I['’]m |I am )?sorry,? (?:but )?)?"
_REFUSAL = re.compile(rf"(?i)\s*{_APOLOGY}I(?: (?:cannot|can not|can['’]t|won['’]t)|(?: am|['’]m) not able)\b(?! wait)")
Severity = Literal["low", "medium", "high"]


class _Call(msgspec.Struct, rename="camel"):
    tool_name: str
    error: str | None = None


class _Message(msgspec.Struct, rename="camel"):
    role: Literal["user", "assistant", "system", "tool"]
    content: str
    tool_calls: list[_Call] | None = None


class _Outcome(msgspec.Struct):
    score: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    dimensions: dict[str, float] = msgspec.field(default_factory=dict)


class _Trace(msgspec.Struct, rename="camel"):
    """What the rules read of a PublicTrace or a ProductionTrace."""

    schema_version: Literal["1.0.0", "1.0"]
    trace_id: Annotated[str, msgspec.Meta(min_length=1)]
    messages: Annotated[list[_Message], msgspec.Meta(min_length=1)]
    source_harness: str = "production"
    tool_calls: list[_Call] | None = None
    outcome: _Outcome | None = None


@attrs.frozen
class Source:
    trace: Path | None = param("A file with one PublicTrace or ProductionTrace.", None)
    trace_id: str = param("A stored trace.", "", metavar="ID")


@attrs.frozen
class Finding:
    findingId: str
    category: str
    severity: Severity
    title: str
    description: str
    evidenceMessageIndexes: tuple[int, ...]


@attrs.frozen
class Motif:
    motifId: str
    category: str
    occurrenceCount: int
    evidenceMessageIndexes: tuple[int, ...]
    description: str


@attrs.frozen
class Report(Result):
    reportId: str
    traceId: str
    sourceHarness: str
    findings: tuple[Finding, ...]
    failureMotifs: tuple[Motif, ...]
    summary: str
    createdAt: str
    metadata: Json

    def render(self) -> str:
        findings = (
            f"- **{markdown_text(f.title)}** ({f.severity}, `{f.category}`){_places(f.evidenceMessageIndexes)}: "
            f"{markdown_text(f.description)}"
            for f in self.findings
        )
        motifs = (f"- `{m.category}`{_places(m.evidenceMessageIndexes)}: {m.description}" for m in self.failureMotifs)
        lines = [
            f"# Trace findings: {markdown_text(self.traceId)}",
            "",
            f"From {markdown_text(self.sourceHarness)}. {self.summary}",
        ]
        return "\n".join(
            [*lines, *(["", "## Findings", "", *findings, "", "## Motifs", "", *motifs] * bool(self.findings))]
        )


async def trace_findings(params: Source, call: Call) -> Report:
    """Finds failed tool calls, refusals, a low score, and dimensions that disagree. It calls no model."""
    if bool(params.trace) == bool(params.trace_id):
        raise InputError("Give either --trace FILE or --trace-id ID.")
    try:
        trace = msgspec.convert(
            _only(params.trace) if params.trace else Traces(call.app.store).get(params.trace_id), _Trace
        )
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{params.trace} is not a usable trace: {error}.") from error
    redactor, at = Redactor.of(call.app.settings), now()
    findings = tuple(
        Finding(f"finding-{number}", category, severity, title, one_line(redactor.text(text), 400), places)
        for number, (category, severity, title, text, places) in enumerate(_found(trace))
    )
    motifs: list[Motif] = []
    for category, group in groupby(sorted(findings, key=lambda f: f.category), key=lambda f: f.category):
        alike = list(group)
        places = tuple(sorted({place for finding in alike for place in finding.evidenceMessageIndexes}))
        motifs.append(Motif(f"motif-{len(motifs)}", category, len(alike), places, f"Seen {count(len(alike), 'time')}."))
    summary = (
        f"{count(len(findings), 'finding')} of {count(len(motifs), 'kind')}." if findings else "No notable findings."
    )
    return Report(
        f"report-{trace.trace_id}-{at}", trace.trace_id, trace.source_harness, findings, tuple(motifs), summary, at, {}
    )


def _only(path: Path) -> Any:
    values = [value for _, value in islice(values_in(path), 2)]
    if values and isinstance(values[0], ValueError):
        raise values[0]
    if len(values) != 1:
        raise ValueError("it holds several; ingest them, then give --trace-id" if values else "it is empty")
    return values[0]


def _found(trace: _Trace) -> Iterator[tuple[str, Severity, str, str, tuple[int, ...]]]:
    def failures(calls: list[_Call], *places: int) -> Iterator[tuple[str, Severity, str, str, tuple[int, ...]]]:
        for call in calls:
            if call.error and call.error.strip():
                yield "tool_call_failure", "high", f"The tool {one_line(call.tool_name, 80)} failed", call.error, places

    for place, said in enumerate(trace.messages):
        yield from failures(said.tool_calls or [], place)
        if said.role == "assistant" and _REFUSAL.match(said.content):
            yield "agent_refusal", "medium", "The agent refused", said.content, (place,)
    if not any(said.tool_calls for said in trace.messages):
        yield from failures(trace.tool_calls or [])
    outcome = trace.outcome or _Outcome()
    if outcome.score is not None and outcome.score < LOW_SCORE:
        yield "low_outcome_score", "high", "The score is low", f"It is {outcome.score:g}, under {LOW_SCORE}.", ()
    ranked = sorted(outcome.dimensions.items(), key=lambda pair: pair[1])
    if ranked and round(ranked[-1][1] - ranked[0][1], 9) >= WIDE_SPREAD:
        spread = "{} is {:g}, but {} is {:g}.".format(*ranked[-1], *ranked[0])
        yield "dimension_inconsistency", "medium", "The dimensions disagree", spread, ()


def _places(indexes: tuple[int, ...]) -> str:
    return f", message{'s' * (len(indexes) > 1)} {', '.join(map(str, indexes))}" if indexes else ""
