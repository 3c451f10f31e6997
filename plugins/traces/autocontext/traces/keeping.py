"""`traces ingest`."""

import asyncio
from pathlib import Path

import attrs

from autocontext.errors import InputError
from autocontext.operations import Call, Result, param
from autocontext.text import count
from autocontext.traces.ingestion import Fault, Ingestion, files_under, incoming


@attrs.frozen
class Ingest:
    path: Path | None = param("A file or a folder. By default, where the sinks write.", None, positional=True)
    no_redact: bool = param("Store secrets and personal data as they are.", False, local_only=True)


@attrs.frozen
class Ingested(Result):
    files: int
    added: int
    known: int
    """Stored before, or pruned."""
    redacted: int
    rejected: int
    other_spans: int
    faults: tuple[Fault, ...]

    def render(self) -> str:
        counts = {
            "had something redacted": self.redacted,
            "known already": self.known,
            "passed over as spans of other things": self.other_spans,
            "rejected": self.rejected,
        }
        rest = "".join(f", {number:,} {what}" for what, number in counts.items() if number)
        faults = [f"{fault.file}, line {fault.line}: {fault.problem}." for fault in self.faults]
        more = [f"And {self.rejected - len(faults):,} more."] if self.rejected > len(faults) else []
        return "\n".join(
            [*faults, *more, f"Added {count(self.added, 'trace')} from {count(self.files, 'file')}{rest}."]
        )

    @property
    def exit_code(self) -> int:
        return int(self.rejected > 0)


async def ingest(params: Ingest, call: Call) -> Ingested:
    """Reads ProductionTrace lines and OpenTelemetry GenAI spans. Running it again adds only what is new. A bad
    line is reported and the rest are kept; it then exits with 1."""
    place = params.path or incoming(call.app)
    if not (files := files_under(place)) or not place.exists():
        raise InputError(f"There are no traces at {place}. Give a file or a folder, or see `autoctx instrument`.")
    work = Ingestion(call.app, redact=not params.no_redact)
    for number, file in enumerate(files):
        for _ in work.read(file):
            call.listener.progress(number, len(files), count(work.added, "trace"))
            await asyncio.sleep(0)  # Lets it be cancelled.
    faults = tuple(sorted(work.faults, key=attrs.astuple))
    return Ingested(len(files), work.added, work.known, work.redacted, work.rejected, work.other_spans, faults)
