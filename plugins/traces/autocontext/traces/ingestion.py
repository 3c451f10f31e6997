"""From files to the store, a batch at a time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import attrs
import msgspec

from autocontext.app import App
from autocontext.errors import InputError
from autocontext.production_traces import (
    Trace,
    hash_user_id,
    incoming_folder,
    install_salt,
    load_install_salt,
    validate_trace,
)
from autocontext.text import clip
from autocontext.traces.reading import values_in
from autocontext.traces.redacting import Redactor
from autocontext.traces.spans import are_spans, spans_in, trace_of
from autocontext.traces.store import Selection, Traces

BATCH_TRACES, BATCH_BYTES = 2000, 8_000_000
FAULTS_KEPT = 100
_SUFFIXES = (".jsonl", ".ndjson", ".json")


@attrs.frozen
class Fault:
    file: str
    line: int
    problem: str


def project_root(app: App) -> Path:
    return Path(app.settings.get("REGISTRY_PATH") or app.settings.root)


def incoming(app: App) -> Path:
    return incoming_folder(project_root(app))


def for_users[Chosen: Selection](app: App, selection: Chosen) -> Chosen:
    """With a user's id turned into the hash that traces have."""
    if not selection.user:
        return selection
    if not (salt := app.settings.get("INSTALL_SALT") or load_install_salt(project_root(app))):
        raise InputError("--user needs the application's salt. Set AUTOCONTEXT_INSTALL_SALT, or use --user-hash.")
    return attrs.evolve(selection, user=(), user_hash=hash_user_id(selection.user[0], salt))


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES))


def state_of(path: Path) -> str:
    """A pipe has none."""
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.is_file() else ""


class Ingestion:
    def __init__(self, app: App, *, redact: bool = True) -> None:
        self.added = self.known = self.rejected = self.other_spans = self.redacted = 0
        self.faults: list[Fault] = []
        self._traces, self._redactor = Traces(app.store), Redactor.of(app.settings) if redact else None
        self._salt = cache(partial(install_salt, project_root(app)))

    def read(self, path: Path) -> Iterator[None]:
        """It pauses after each batch."""
        state, before, rejected = state_of(path), self.added + self.known, self.rejected
        if state and (known := self._traces.read_whole(path, state)) is not None:
            self.known += known
            return
        if state:
            self._traces.note_copy(path)
        batch: list[tuple[int, Trace]] = []
        size = 0
        for line, trace in self._traces_in(path):
            batch.append((line, trace))
            size += len(msgspec.json.encode(trace))
            if len(batch) >= BATCH_TRACES or size >= BATCH_BYTES:
                self._store(path, batch)
                batch, size = [], 0
                yield
        self._store(path, batch)
        if state and self.rejected == rejected:
            self._traces.note_read_whole(path, state, self.added + self.known - before)
        yield

    def ids_in(self, value: object) -> list[str]:
        """Of the traces in one value of a file: a trace, spans, or a case that was made from a trace."""
        if not isinstance(value, dict):
            return []
        if not are_spans(value):
            return [str(value.get("traceId") or value.get("trace_id"))]
        found = []
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            for span in spans_in(value):
                found += [trace["traceId"] for trace in self._from_span(Path(), 0, span)]
        return found

    def _traces_in(self, path: Path) -> Iterator[tuple[int, Trace]]:
        for line, value in values_in(path):
            try:
                if not isinstance(value, dict):
                    raise value if isinstance(value, ValueError) else ValueError("it is not a JSON object")
                if not are_spans(value):
                    yield line, _checked(value)
                    continue
                for span in spans_in(value):
                    yield from ((line, trace) for trace in self._from_span(path, line, span))
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                self._reject(path, line, error)

    def _from_span(self, path: Path, line: int, span: Trace) -> list[Trace]:
        try:
            trace = trace_of(span, self._salt)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            self._reject(path, line, error)
            return []
        self.other_spans += not trace
        return [trace] if trace else []

    def _store(self, path: Path, batch: list[tuple[int, Trace]]) -> None:
        known, ready, skipped = self._traces.known([trace["traceId"] for _, trace in batch]), [], 0
        for line, trace in batch:
            if trace["traceId"] in known and not trace["feedbackRefs"]:
                skipped += 1
                continue
            try:
                ready.append(self._redactor.trace(trace) if self._redactor else trace)
            except RecursionError as error:
                self._reject(path, line, error)
            else:
                self.redacted += trace["traceId"] not in known and ready[-1]["redactions"] != trace["redactions"]
        added = self._traces.add(ready) if ready else 0
        self.added += added
        self.known += skipped + len(ready) - added

    def _reject(self, path: Path, line: int, error: Exception) -> None:
        self.rejected += 1
        problem = str(error) if isinstance(error, ValueError) else f"it is not a usable span ({error!r})"
        if len(self.faults) < FAULTS_KEPT:
            problem = "it is nested too deeply" if isinstance(error, RecursionError) else problem
            self.faults.append(Fault(str(path), line, Redactor().text(clip(problem, 400))))


def _checked(value: Trace) -> Trace:
    if (version := value.get("schemaVersion")) != "1.0":
        kind = "neither a trace nor a span" if version is None else f"of version {version!r}, and 1.0 is read"
        raise ValueError("it is a PublicTrace, for trace-findings" if "sourceHarness" in value else f"it is {kind}")
    validate_trace(value)
    return value


def catch_up(app: App) -> None:
    """Ingests what the sinks have written."""
    work = Ingestion(app)
    for file in files_under(incoming(app)) if incoming(app).exists() else ():
        list(work.read(file))
