"""Sandboxes on other machines, which have files of their own."""

import asyncio
import math
import os
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs

from autocontext.plugins import describe
from autocontext.workspace.processes import STDERR_KEPT, Finished, Limits, run_process
from autocontext.workspace.sandboxes import PATH, Place, Sandbox, SandboxError

GRACE_SECONDS = 5
_SSH_FAILED, _KILLED = 255, 137
_Ending = tuple[int, str | None, str | None]
"""Exit status, stdout and stderr."""


def _script(command: str, place: Place, limits: Limits) -> str:
    """The limit is kept over there, where a lost connection would leave the command running."""
    folder = shlex.quote(str(place.cwd))
    limited = f"timeout -s KILL {math.ceil(limits.seconds)} sh -c {shlex.quote(command)}"
    # ssh's own failure is status 255, which it also gives if the shell has become `timeout` and dies of a signal.
    return f"mkdir -p {folder} && cd {folder} && {limited}; exit $(($? == {_SSH_FAILED} ? 1 : $?))"


def _finished(status: int, stdout: str | None, stderr: str | None, limits: Limits, started: float) -> Finished:
    late = status == _KILLED and time.monotonic() - started >= limits.seconds
    kept, flooded = (stdout or "")[: limits.output_bytes], len(stdout or "") > limits.output_bytes
    return Finished(status, kept, (stderr or "")[-STDERR_KEPT:], "time" if late else "output" if flooded else None)


@attrs.frozen
class SshSandbox(Sandbox):
    """The account there is the boundary. `options` are arguments for `ssh`."""

    host: str
    folder: str = "/tmp/autoctx"
    options: Sequence[str] = ()

    async def run(self, command: str, place: Place, limits: Limits) -> Finished:
        if not (ssh := shutil.which("ssh")):
            raise SandboxError("ssh is not installed, so no command is run.")
        # The first value of an option is the one that holds.
        safe = ("BatchMode=yes", "ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "ConnectTimeout=10")
        argv = [ssh, "-T", *(f"-o{option}" for option in safe), *self.options, "--", self.host]
        environment = {name: os.environ[name] for name in ("HOME", "SSH_AUTH_SOCK") if name in os.environ}
        patient, started = attrs.evolve(limits, seconds=limits.seconds + GRACE_SECONDS), time.monotonic()
        ended = await run_process(
            [*argv, _script(command, place, limits)],
            "",
            cwd=Path(),
            environment={"PATH": PATH, **environment},
            limits=patient,
        )
        if ended.status == _SSH_FAILED and not ended.stdout:
            raise SandboxError(f"ssh to {self.host} failed. {ended.stderr.strip()[-300:]}")
        return ended if ended.exceeded else _finished(ended.status, ended.stdout, ended.stderr, limits, started)


@attrs.define
class _Cloud(Sandbox):
    """Made on the first command, and destroyed by `close` or at the end of its `lifetime`."""

    network: bool = False
    lifetime: int = 1800
    _machine: Any = attrs.field(default=None, init=False)
    _starting: asyncio.Lock = attrs.field(factory=asyncio.Lock, init=False)
    _cleanup: AsyncExitStack = attrs.field(factory=AsyncExitStack, init=False)
    folder = "/tmp/workspace"
    module = package = ""

    async def run(self, command: str, place: Place, limits: Limits) -> Finished:
        try:
            sdk = import_module(self.module)
        except ImportError as error:
            raise SandboxError(f'This sandbox needs its SDK: pip install ".[{self.package}]" in the clone.') from error
        try:
            async with self._starting:
                self._machine = self._machine or await self._start(sdk)
            started = time.monotonic()
            ending = await self._execute(sdk, _script(command, place, limits), limits.seconds + GRACE_SECONDS)
            return _finished(*ending, limits, started)
        except Exception as error:
            raise SandboxError(f"The {self.package} sandbox failed: {describe(error)}") from error

    async def close(self) -> None:
        self._machine = None
        await self._cleanup.aclose()

    async def _start(self, sdk: Any) -> Any:
        raise NotImplementedError

    async def _execute(self, sdk: Any, script: str, patience: float) -> _Ending:
        raise NotImplementedError


@attrs.define
class E2BSandbox(_Cloud):
    template: str | None = None
    module = package = "e2b"

    async def _start(self, sdk: Any) -> Any:
        machine = await sdk.AsyncSandbox.create(
            self.template, timeout=self.lifetime, allow_internet_access=self.network
        )
        self._cleanup.push_async_callback(machine.kill)
        return machine

    async def _execute(self, sdk: Any, script: str, patience: float) -> _Ending:
        try:
            ended = await self._machine.commands.run(script, timeout=patience)
        except sdk.CommandExitException as failed:
            ended = failed
        return ended.exit_code, ended.stdout, ended.stderr


@attrs.define
class VercelSandbox(_Cloud):
    image: str | None = None
    module, package = "vercel.sandbox", "vercel"

    async def _start(self, sdk: Any) -> Any:
        policy = sdk.NetworkPolicy.allow_all() if self.network else sdk.NetworkPolicy.deny_all()
        creation = sdk.create_sandbox(image=self.image, execution_time_limit=self.lifetime, network_policy=policy)
        return await self._cleanup.enter_async_context(creation)

    async def _execute(self, sdk: Any, script: str, patience: float) -> _Ending:
        ended = await self._machine.run_process("sh", ["-c", script], capture_output=True, kill_after=patience)
        return ended.returncode, ended.stdout, ended.stderr
