"""Runs one process: no shell, an explicit environment, and limits on time and output."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import attrs
import psutil

STDERR_KEPT = 16_000
LAST_WORDS_SECONDS = 1


@attrs.frozen
class Limits:
    seconds: float = 300
    output_bytes: int = 10_000_000
    """Of stdout in answer to one input, beyond which the process is stopped. Of stderr, only the end is kept."""


@attrs.frozen
class Finished:
    status: int
    stdout: str
    stderr: str
    exceeded: Literal["time", "output"] | None


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self, most_output: int) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self.changed, self.ended, self.closed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.room = most_output

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-STDERR_KEPT:]
        elif self.room >= 0:
            self.stdout += data
            self.room -= len(data)
        if self.room < 0:
            self.ended.set()
        self.changed.set()

    def process_exited(self) -> None:
        self.ended.set()
        self.changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class Process:
    """A process to converse with. Whoever starts one must `stop` it, and keep the time."""

    def __init__(self, transport: asyncio.SubprocessTransport, watcher: _Watcher) -> None:
        self._transport, self._watcher, self._most_output = transport, watcher, watcher.room
        pipe = transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        self._stdin = pipe
        self._stopped = False

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        *,
        cwd: Path,
        environment: Mapping[str, str],
        output_bytes: int = Limits().output_bytes,
    ) -> Self:
        return cls(
            *await asyncio.get_running_loop().subprocess_exec(
                lambda: _Watcher(output_bytes), *argv, cwd=cwd, env=environment, start_new_session=True
            )
        )

    @property
    def running(self) -> bool:
        return not self._watcher.ended.is_set()

    def write(self, text: str, *, last: bool = False) -> None:
        if self.running:
            self._watcher.room = self._most_output
            self._stdin.write(text.encode(errors="replace"))
        if last:
            self._stdin.close()

    async def line(self) -> str | None:
        """The next line of stdout with its line feed, which alone ends one. None once there are no more."""
        watcher, searched = self._watcher, 0
        while (end := watcher.stdout.find(b"\n", searched) + 1) == 0 and not self._stopped:
            searched = len(watcher.stdout)
            watcher.changed.clear()
            await (watcher.changed.wait() if self.running else self.stop())
        line = watcher.stdout[: end or None]
        del watcher.stdout[: len(line)]
        return line.decode(errors="replace") or None

    async def wait(self) -> None:
        await self._watcher.ended.wait()

    async def stop(self) -> Finished:
        """Kill its process group and, if it is still running, its descendants outside the group too."""
        transport, watcher = self._transport, self._watcher
        if not self._stopped:
            self._stopped = True
            self._kill()
            try:
                # A descendant that has escaped may hold the pipes open for ever.
                with suppress(TimeoutError):
                    await asyncio.wait_for(watcher.closed.wait(), LAST_WORDS_SECONDS)
            finally:
                transport.close()
        status = transport.get_returncode()
        stdout, stderr = (output.decode(errors="replace") for output in (watcher.stdout, watcher.stderr))
        return Finished(-1 if status is None else status, stdout, stderr, "output" if watcher.room < 0 else None)

    def _kill(self) -> None:
        pid, descendants = self._transport.get_pid(), []
        if self._transport.get_returncode() is None:
            with suppress(psutil.Error):
                descendants = psutil.Process(pid).children(recursive=True)
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._transport.kill()
            else:
                os.killpg(pid, signal.SIGKILL)
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()


async def run_process(
    argv: Sequence[str], stdin: str, *, cwd: Path, environment: Mapping[str, str], limits: Limits
) -> Finished:
    """However it ends, cancellation included, it is stopped."""
    process = await Process.start(argv, cwd=cwd, environment=environment, output_bytes=limits.output_bytes)
    try:
        process.write(stdin, last=True)
        await asyncio.wait_for(process.wait(), limits.seconds)
    except TimeoutError:
        return attrs.evolve(await process.stop(), exceeded="time")
    finally:
        finished = await process.stop()
    return finished
