"""Writes traces as lines of JSON."""

import os
import time
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import msgspec
from ulid import ULID

from autocontext.production_traces.building import timestamp
from autocontext.production_traces.places import Place, home, prepared_home
from autocontext.production_traces.schema import Trace

_for_the_owner = partial(os.open, mode=0o600)


class TraceSink(Protocol):
    def add(self, trace: Trace, /) -> None: ...


class FileSink:
    """Appends each trace at once, in one write. So it holds no lock and no buffer, which a fork or an exit could lose.

    With no path, it writes a file a day where `autoctx traces ingest` looks.
    """

    def __init__(self, path: Place | None = None) -> None:
        self._fixed = Path(path).absolute() if path else None
        self._root, self._name = home(None).parent, f"{ULID()}.jsonl"
        self._whole = ""
        """The file that is known to be there, and to end with a whole line."""

    def add(self, trace: Trace) -> None:
        line, day = _line(trace), "" if self._fixed else time.strftime("%Y-%m-%d", time.gmtime())
        if self._whole != (name := f"{day}/{self._name}"):
            line = self._prepare(day) + line
        try:
            _append(self._path, line)
        except OSError:
            self._whole = ""
            raise
        self._whole = name

    def flush(self) -> None:
        """Nothing is ever held back."""

    close = flush

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepare(self, day: str) -> bytes:
        """Returns what must come first, if an earlier write was cut short."""
        self._path = self._fixed or incoming_folder(prepared_home(self._root).parent) / day / self._name
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not (self._path.is_file() and (size := self._path.stat().st_size)):
            return b""
        with self._path.open("rb") as file:
            file.seek(size - 1)
            return b"" if file.read(1) == b"\n" else b"\n"


class TraceBatch:
    """Gathers traces in memory until `flush`."""

    def __init__(self) -> None:
        self._traces: list[Trace] = []

    def add(self, trace: Trace) -> None:
        self._traces.append(trace)

    def __len__(self) -> int:
        return len(self._traces)

    def flush(self, cwd: Place | None = None, batch_id: str | None = None) -> Path | None:
        """One file, or None if there is nothing to write. If the write fails, the traces stay."""
        if not (traces := self._traces[:]):
            return None
        path = write_jsonl(traces, cwd, batch_id)
        del self._traces[: len(traces)]
        return path


def write_jsonl(traces: Trace | Iterable[Trace], cwd: Place | None = None, batch_id: str | None = None) -> Path:
    """Writes a new file under the project at `cwd`, and returns its path."""
    traces = [traces] if isinstance(traces, dict) else list(traces)
    if batch_id and Path(batch_id).name != batch_id:
        raise ValueError(f"A batch id is a file's name, not {batch_id!r}.")
    started = traces[0].get("timing", {}).get("startedAt") if traces else None
    day, lines = timestamp(started and datetime.fromisoformat(started))[:10], b"".join(map(_line, traces))
    path = incoming_folder(prepared_home(cwd).parent) / day / f"{batch_id or ULID()}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=_for_the_owner) as file:
        file.write(lines)
    return path


def incoming_folder(root: Place | None = None) -> Path:
    return home(root) / "production-traces" / "incoming"


def _append(path: Path, line: bytes) -> None:
    """A file object would add two system calls to each of the application's model calls."""
    file = _for_the_owner(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    try:
        if os.write(file, line) < len(line):
            raise OSError(f"Only part of a trace fitted into {path}.")
    finally:
        os.close(file)


def _line(trace: Trace) -> bytes:
    try:
        return msgspec.json.encode(trace) + b"\n"
    except UnicodeEncodeError:
        import json

        # A stream may cut a character in two. Halves that meet are joined, and any other is replaced.
        text = json.dumps(trace, ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode() + b"\n"
