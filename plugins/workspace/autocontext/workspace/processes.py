"""Runs one process: no shell, an explicit environment, and limits on time and output."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import attrs


@attrs.frozen
class Limits:
    seconds: float = 300
    output_bytes: int = 10_000_000
    """Of stdout, beyond which the process is stopped. Of stderr, only the end is kept."""


@attrs.frozen
class Finished:
    status: int
    stdout: str
    stderr: str
    exceeded: Literal["time", "output"] | None


STDERR_KEPT = 16_000
LAST_WORDS_SECONDS = 1


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self, most_output: int) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self.ended, self.closed = asyncio.Event(), asyncio.Event()
        self._most_output = most_output

    @property
    def flooded(self) -> bool:
        return len(self.stdout) > self._most_output

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-STDERR_KEPT:]
        elif not self.flooded:
            self.stdout += data
        if self.flooded:
            self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_process(
    argv: Sequence[str], stdin: str, *, cwd: Path, environment: Mapping[str, str], limits: Limits
) -> Finished:
    """However it ends, cancellation included, nothing in its process group outlives it."""
    transport, watcher = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Watcher(limits.output_bytes), *argv, cwd=cwd, env=environment, start_new_session=True
    )
    timed_out = False
    try:
        pipe = transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        pipe.write(stdin.encode())
        pipe.close()
        await asyncio.wait_for(watcher.ended.wait(), limits.seconds)
    except TimeoutError:
        timed_out = True
    finally:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                transport.kill()
            else:
                os.killpg(transport.get_pid(), signal.SIGKILL)
        # A descendant that left the group may hold the pipes open for ever.
        with suppress(TimeoutError):
            await asyncio.wait_for(watcher.closed.wait(), LAST_WORDS_SECONDS)
        transport.close()
    status = transport.get_returncode()
    return Finished(
        -1 if status is None else status,
        watcher.stdout.decode(errors="replace"),
        watcher.stderr.decode(errors="replace"),
        "time" if timed_out else "output" if watcher.flooded else None,
    )
