"""A Python that stays running in the sandbox."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import attrs

from autocontext.workspace import LocalSandbox, Place, Process, SandboxError, local_workspace

SECONDS = 30
_DRIVER = """
import contextlib, io, json, os, resource, sys, traceback
for limit, most in ((resource.RLIMIT_AS, 2 << 30), (resource.RLIMIT_FSIZE, 100 << 20)):
    with contextlib.suppress(ValueError):
        resource.setrlimit(limit, (most, most))
requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
names = json.loads(requests.readline())
for line in requests:
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
        try:
            exec(json.loads(line), names)
        except BaseException as error:
            traceback.print_exception(type(error), error, error.__traceback__.tb_next)
    answer = names.get("answer")
    print(json.dumps([printed.getvalue()[-100_000:], "" if answer is None else str(answer)]), file=replies, flush=True)
"""


@attrs.define
class Interpreter:
    place: Place
    variables: Mapping[str, str]
    _running: AsyncExitStack = attrs.Factory(AsyncExitStack)
    _process: Process | None = None

    async def run(self, code: str) -> tuple[str, str]:
        """What it printed, and the value of `answer`."""
        process = self._process or await self._start()
        process.write(json.dumps(code) + "\n")
        with suppress(TimeoutError, ValueError, TypeError):
            line = await asyncio.wait_for(process.line(), SECONDS)
            printed, answer = json.loads(line or "")
            return str(printed), str(answer).strip()
        await self.stop()
        return f"Python crashed or took over {SECONDS} s. It has started afresh, without your variables.", ""

    async def stop(self) -> None:
        self._process = None
        await self._running.aclose()

    async def _start(self) -> Process:
        python = Path(sys.executable).resolve()
        sandbox = LocalSandbox(readable=[sys.base_prefix, Path(sys.base_prefix).resolve()])
        started = sandbox.started([str(python), "-I", "-S", "-c", _DRIVER], self.place)
        self._process = await self._running.enter_async_context(started)
        self._process.write(json.dumps(dict(self.variables)) + "\n")
        return self._process


@asynccontextmanager
async def interpreter(variables: Mapping[str, str]) -> AsyncIterator[Interpreter]:
    with TemporaryDirectory(prefix="autoctx-", ignore_cleanup_errors=True) as folder:
        python = Interpreter(local_workspace(folder).place, variables)
        try:
            if await python.run("pass") != ("", ""):
                raise SandboxError("Python could not start in the sandbox, so no code is run.")
            yield python
        finally:
            await python.stop()
