"""Where a workspace's shell runs on this machine. One that cannot confine a command refuses it."""

import json
import os
import shutil
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

import attrs

from autocontext.background import invoke
from autocontext.errors import AutoctxError
from autocontext.workspace.paths import PathRules
from autocontext.workspace.processes import Finished, Limits, Process, run_process

PATH = "/usr/local/bin:/usr/bin:/bin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_ETC = ("alternatives", "ld.so.cache", "passwd", "group", "localtime", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_NETWORK_ETC = ("resolv.conf", "hosts", "nsswitch.conf")
_MAC_SYSTEM = ("/usr", "/bin", "/sbin", "/dev", "/System", "/Library", "/opt/homebrew", "/private/etc")
_DEPENDENCIES = ("node_modules", "site-packages")
"""Not searched for denied paths: they are large, and full of certificates that are no secret."""
_DOCKER_FAILED = 125
Mask = Literal["hidden_file", "hidden_folder", "read_only", "pinned"]


class SandboxError(AutoctxError):
    """The isolation that was asked for is not to be had, so nothing was run."""


@attrs.frozen
class Place:
    root: PurePosixPath
    cwd: PurePosixPath
    rules: PathRules
    readable: tuple[str, ...] = ()
    """Further folders of the host that this workspace needs."""

    @cached_property
    def masks(self) -> list[tuple[str, Mask]]:
        """What makes the rules hold for a shell. A pinned folder cannot be renamed to get a path past them."""
        found = dict(self._masked(PurePosixPath()))
        pinned: dict[PurePosixPath, Mask] = {
            folder: "pinned" for path in found for folder in path.parents[:-1] if not self.rules.protects(folder)
        }
        return [
            (str(self.root / path), mask)
            for path, mask in sorted((found if self.rules.read_only else pinned | found).items())
        ]

    def _masked(self, folder: PurePosixPath) -> Iterator[tuple[PurePosixPath, Mask]]:
        try:
            entries = [entry for entry in os.scandir(self.root / folder) if not entry.is_symlink()]
        except OSError:
            yield folder, "hidden_folder"
            return
        for entry in entries:
            path = folder / entry.name
            if self.rules.hides(path):
                yield path, "hidden_folder" if entry.is_dir() else "hidden_file"
                continue
            if self.rules.protects(path) and not self.rules.protects(folder):
                yield path, "read_only"
            if entry.is_dir() and entry.name not in (".git", *_DEPENDENCIES):
                yield from self._masked(path)


class Sandbox:
    """Subclass it for a place of your own."""

    folder: str | None = None
    """Set by one with files of its own: where the workspace is there. Otherwise it works on the local folder."""

    async def run(self, command: str, place: Place, limits: Limits) -> Finished:
        """Run a shell command in `place.cwd`, or raise `SandboxError`."""
        raise NotImplementedError

    async def close(self) -> None:
        pass


@attrs.frozen
class LocalSandbox(Sandbox):
    """Bubblewrap on Linux, and the system's sandbox on macOS. It sees the system's programs, and no home folder."""

    network: bool = False
    readable: Sequence[str | os.PathLike[str]] = ()
    env: Mapping[str, str] = attrs.Factory(dict)

    async def run(self, command: str, place: Place, limits: Limits) -> Finished:
        async with self._confined(["/bin/sh", "-c", command], place) as (argv, environment):
            ended = await run_process(argv, "", cwd=Path(place.cwd), environment=environment, limits=limits)
        if ended.status and ended.stderr.startswith(f"{Path(argv[0]).name}:"):
            raise SandboxError(f"The sandbox could not start, so nothing was run. {ended.stderr.strip()}")
        return ended

    @asynccontextmanager
    async def started(self, program: Sequence[str], place: Place) -> AsyncIterator[Process]:
        """A program to converse with."""
        async with self._confined(program, place) as (argv, environment):
            process = await Process.start(argv, cwd=Path(place.cwd), environment=environment)
            try:
                yield process
            finally:
                await process.stop()

    @asynccontextmanager
    async def _confined(self, program: Sequence[str], place: Place) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
        name = {"linux": "bwrap", "darwin": "sandbox-exec"}.get(sys.platform, "")
        if not (confiner := name and shutil.which(name)):
            raise SandboxError("There is no sandbox here, so no command is run. On Linux, install bubblewrap.")
        await invoke(lambda: place.masks)
        with TemporaryDirectory(prefix="autoctx-") as made:
            scratch = os.path.realpath(made)
            rules = self._bubblewrap(place) if name == "bwrap" else ["-p", self._profile(place, scratch)]
            home = "/tmp" if name == "bwrap" else scratch
            yield (
                [confiner, *rules, *program],
                {"PATH": PATH, "HOME": home, "TMPDIR": home, "LANG": "C.UTF-8", **self.env},
            )

    def _bubblewrap(self, place: Place) -> list[str]:
        etc = (f"/etc/{name}" for name in (*_ETC, *(_NETWORK_ETC if self.network else ())))
        root = str(place.root)
        arguments = ["--unshare-all", *["--share-net"] * self.network, "--die-with-parent", "--new-session"]
        arguments += ["--cap-drop", "ALL", "--dev", "/dev", "--tmpfs", "/tmp"]
        arguments += ["--proc", "/proc", "--remount-ro", "/proc"]
        for path in (*_SYSTEM, *etc, *self._readable(place)):
            arguments += ["--ro-bind-try", path, path]
        arguments += ["--ro-bind" if place.rules.read_only else "--bind", root, root]
        for path, mask in place.masks:
            arguments += {
                "hidden_file": ["--ro-bind", os.devnull, path],
                "hidden_folder": ["--tmpfs", path, "--remount-ro", path],
                "read_only": ["--ro-bind", path, path],
                "pinned": ["--bind", path, path],
            }[mask]
        return [*arguments, "--remount-ro", "/", "--chdir", str(place.cwd)]

    def _profile(self, place: Place, scratch: str) -> str:
        def rule(verdict: str, paths: Sequence[str], scope: str = "subpath") -> list[str]:
            return [f"({verdict} ({scope} {json.dumps(path, ensure_ascii=False)}))" for path in paths]

        root, masked = str(place.root), place.masks
        return "\n".join(
            [
                "(version 1) (deny default) (allow process-fork process-exec sysctl-read file-read-metadata)",
                '(allow signal (target same-sandbox)) (allow file-read* (literal "/"))',
                *["(allow network* mach-lookup)"] * self.network,
                *rule("allow file-read*", [*_MAC_SYSTEM, "/private/var/db", *self._readable(place), root, scratch]),
                *rule("allow file-write*", [os.devnull, scratch, *([] if place.rules.read_only else [root])]),
                *rule("deny file-write*", [path for path, mask in masked if mask == "pinned"], "literal"),
                *rule("deny file-write*", [path for path, mask in masked if mask != "pinned"]),
                *rule("deny file-read*", [path for path, mask in masked if mask.startswith("hidden")]),
            ]
        )

    def _readable(self, place: Place) -> list[str]:
        return [str(Path(path).expanduser().absolute()) for path in (*self.readable, *place.readable)]


@attrs.frozen
class DockerSandbox(Sandbox):
    """A new container for each command, with the workspace mounted in it."""

    image: str
    network: bool = False
    env: Mapping[str, str] = attrs.Factory(dict)

    async def run(self, command: str, place: Place, limits: Limits) -> Finished:
        name, root = f"autoctx-{os.urandom(6).hex()}", str(place.root)
        arguments = ["run", "--rm", f"--name={name}", f"--user={os.getuid()}:{os.getgid()}", f"--workdir={place.cwd}"]
        arguments += ["--cap-drop=ALL", "--security-opt=no-new-privileges", *["--network=none"] * (not self.network)]
        arguments += [f"--env={variable}={value}" for variable, value in self.env.items()]
        await invoke(lambda: place.masks)
        mounts: list[tuple[str, Mask]] = [(root, "read_only" if place.rules.read_only else "pinned"), *place.masks]
        arguments += (f"--mount={_mount(path, mask)}" for path, mask in mounts)
        ended = None
        try:
            ended = await self._docker([*arguments, "--entrypoint=sh", "--", self.image, "-c", command], limits)
        finally:
            # Killing the client leaves the container running.
            if shutil.which("docker") and (ended is None or ended.exceeded):
                await self._docker(["kill", name], Limits(10))
        if ended.status == _DOCKER_FAILED or "Cannot connect to the Docker daemon" in ended.stderr:
            raise SandboxError(f"Docker could not run the command. {ended.stderr.strip()[-300:]}")
        return ended

    async def _docker(self, arguments: Sequence[str], limits: Limits) -> Finished:
        if not (docker := shutil.which("docker")):
            raise SandboxError("Docker is not installed, so no command is run.")
        return await run_process([docker, *arguments], "", cwd=Path("/"), environment=os.environ, limits=limits)


def _mount(path: str, mask: Mask) -> str:
    """A row of CSV, as Docker reads it."""
    source = os.devnull if mask == "hidden_file" else path
    kind = ["type=tmpfs"] if mask == "hidden_folder" else ["type=bind", f"source={source}"]
    fields = [*kind, f"target={path}", *["readonly"] * (mask != "pinned")]
    return ",".join('"{}"'.format(field.replace('"', '""')) for field in fields)


@attrs.frozen
class Unconfined(Sandbox):
    """No sandbox: the command can do whatever this process can. It is never a default."""

    env: Mapping[str, str] = attrs.Factory(dict)

    async def run(self, command: str, place: Place, limits: Limits) -> Finished:
        environment = {"PATH": os.environ.get("PATH", PATH), **self.env}
        return await run_process(
            ["/bin/sh", "-c", command], "", cwd=Path(place.cwd), environment=environment, limits=limits
        )
