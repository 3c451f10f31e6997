"""The files, the shell and the grants that an agent has, and nothing beyond them."""

import glob
import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

import attrs

from autocontext.background import wait
from autocontext.errors import InputError
from autocontext.plugins import describe
from autocontext.records import Json
from autocontext.redaction import without_secrets
from autocontext.text import abridge
from autocontext.workspace.files import Entry, Files, LocalFiles, MemoryFiles, RemoteFiles
from autocontext.workspace.grants import CommandGrant, Grant
from autocontext.workspace.paths import SECRETS, PathRules, RefusedError
from autocontext.workspace.processes import Finished, Limits
from autocontext.workspace.sandboxes import LocalSandbox, Place, Sandbox

LOGGED_LENGTH = 4000
SHORTEST_SECRET = 6
"""A grant's shorter values, such as `1`, are masked in logs but not in what the model reads."""
NOT_FOUND = 127
StrPath = str | os.PathLike[str]


@attrs.frozen
class Workspace:
    files: Files
    place: Place
    sandbox: Sandbox | None = None
    commands: tuple[CommandGrant, ...] = ()
    tools: tuple[Any, ...] = ()
    """Granted actions."""

    @property
    def cwd(self) -> str:
        return str(self.place.cwd)

    @property
    def local_root(self) -> Path | None:
        return self.files.root if isinstance(self.files, LocalFiles) else None

    def scope(self, cwd: str = ".", *, commands: Iterable[CommandGrant] = (), tools: Iterable[Grant] = ()) -> Workspace:
        """The same files, with further grants. One takes the place of an earlier one of its name."""
        return attrs.evolve(
            self,
            place=attrs.evolve(self.place, cwd=self.place.root / self._inside(cwd)),
            commands=tuple({grant.name: grant for grant in (*self.commands, *commands)}.values()),
            tools=tuple({grant.name: grant for grant in (*self.tools, *tools)}.values()),
        )

    def restricted(self, *, deny: Iterable[str] = (), read_only: bool = False) -> Workspace:
        rules = self.place.rules
        stricter = attrs.evolve(
            rules, deny=(*rules.deny, *_patterns(deny, self.place.root)), read_only=rules.read_only or read_only
        )
        return attrs.evolve(self, place=attrs.evolve(self.place, rules=stricter))

    def for_child(self) -> Workspace:
        commands, tools = (tuple(g for g in grants if g.inheritable) for grants in (self.commands, self.tools))
        return attrs.evolve(self, commands=commands, tools=tools)

    def moved_to(self, folder: Path, readable: Iterable[str] = ()) -> Workspace:
        root = PurePosixPath(folder := folder.resolve())
        place = Place(root, root / self.place.cwd.relative_to(self.place.root), self.place.rules, tuple(readable))
        return attrs.evolve(self, files=LocalFiles(folder), place=place)

    @contextmanager
    def copied(self) -> Iterator[Workspace]:
        """One to spoil: nothing done to it reaches this one."""
        if self.place.rules.read_only:
            yield self
        elif isinstance(self.files, MemoryFiles):
            yield attrs.evolve(self, files=MemoryFiles(dict(self.files.contents)))
        elif root := self.local_root:
            with TemporaryDirectory(prefix="autoctx-", ignore_cleanup_errors=True) as copy:
                yield self.moved_to(Path(copytree(root, copy, True, self._left_out, dirs_exist_ok=True)))
        else:
            raise InputError("A remote workspace cannot be copied for a trial. Use a local one, or one in memory.")

    def read_bytes(self, path: str) -> bytes:
        return self.files.read(self._inside(path))

    def read(self, path: str) -> str:
        try:
            return self.read_bytes(path).decode()
        except UnicodeDecodeError as error:
            raise RefusedError(f"{path} is not UTF-8 text.") from error

    def write(self, path: str, content: str | bytes) -> None:
        self.files.write(self._inside(path, writing=True), content.encode() if isinstance(content, str) else content)

    def remove(self, path: str) -> None:
        """One file or link."""
        folder, name = posixpath.split(path)
        self._inside(path, writing=True)
        self.files.remove(self._inside(folder, writing=True) / name)

    def entries(self, path: str = ".") -> list[Entry]:
        folder = self._inside(path)
        return sorted(entry for entry in self.files.entries(folder) if not self.place.rules.hides(folder / entry.name))

    def exists(self, path: str) -> bool:
        inside = self._inside(path)
        try:
            return not inside.name or any(entry.name == inside.name for entry in self.files.entries(inside.parent))
        except OSError:
            return False

    async def exec(
        self, command: str, limits: Limits | None = None, log: Callable[[Json], None] | None = None
    ) -> Finished:
        """A granted command, with no shell, if that is its first word; else a shell command in the sandbox."""
        limits, name = limits or Limits(), next(iter(command.split()), "")
        grant = next((grant for grant in self.commands if grant.name == name), None)
        record = _Recorder(self.cwd, command, name, grant, log, os.urandom(6).hex())
        record("start")
        try:
            if grant:
                ended = await grant.execute(shlex.split(command)[1:], self._host_folder, limits)
            elif self.sandbox:
                ended = await self.sandbox.run(command, attrs.evolve(self.place), limits)
            else:
                ended = Finished(NOT_FOUND, "", f"{name}: this workspace has no shell, and no such grant.", None)
        except BaseException as error:
            record("error", error=describe(error))
            if grant and isinstance(error, Exception):
                raise RefusedError(f"{name} failed: {grant.redact(describe(error))}") from None
            raise
        record("end", exitCode=ended.status, stdout=ended.stdout, stderr=ended.stderr)
        stdout, stderr = (
            grant.redact(text, shortest=SHORTEST_SECRET) if grant else without_secrets(text)
            for text in (ended.stdout, ended.stderr)
        )
        return attrs.evolve(ended, stdout=stdout, stderr=stderr)

    @property
    def _host_folder(self) -> Path:
        return Path(self.place.cwd) if self.local_root else Path()

    def _inside(self, path: str, *, writing: bool = False) -> PurePosixPath:
        """The rules hold both for the path as written and for where it leads."""
        absolute = PurePosixPath(posixpath.normpath(posixpath.join(self.place.cwd, path)))
        if "\0" in path or not absolute.is_relative_to(self.place.root):
            raise RefusedError(f"{path!r} is outside the workspace.")
        written = absolute.relative_to(self.place.root)
        real = self.files.real(written)
        for form in (written, real):
            self.place.rules.check(form, writing=writing)
        return real

    def _left_out(self, folder: str, names: list[str]) -> list[str]:
        here = PurePosixPath(folder).relative_to(self.place.root)
        return [name for name in names if self.place.rules.hides(here / name) or self.place.rules.protects(here / name)]


@attrs.frozen
class _Recorder:
    cwd: str
    command: str
    name: str
    grant: CommandGrant | None
    log: Callable[[Json], None] | None
    call_id: str

    def __call__(self, phase: str, **details: str | int) -> None:
        if not self.log:
            return
        grant, arguments = self.grant, self.command.strip().removeprefix(self.name).strip()
        given = {"command": self.command, "argsSummary": arguments, **details}
        mask = grant.redact if grant else without_secrets
        masked = {key: mask(value) if isinstance(value, str) else value for key, value in given.items()}
        redaction = {"envKeys": sorted(grant.environment) if grant else [], "redacted": masked != given}
        short = {
            key: abridge(value, LOGGED_LENGTH) if isinstance(value, str) else value for key, value in masked.items()
        }
        self.log(
            {
                "phase": phase,
                "callId": self.call_id,
                "commandName": mask(self.name),
                "cwd": self.cwd,
                "redaction": redaction,
                **short,
            }
        )


def _patterns(given: Iterable[StrPath] | StrPath, root: PurePosixPath) -> tuple[str, ...]:
    """A whole path into the workspace is the same as one from its root."""
    several = [given] if isinstance(given, str | os.PathLike) else given
    named = (os.path.expanduser(os.fspath(one)) for one in several)  # noqa: PTH111 - a Path would drop a closing slash
    return tuple(re.sub(f"^(?:{re.escape(str(root))}|{re.escape(glob.escape(str(root)))})/", "/", one) for one in named)


def memory_workspace(files: Mapping[str, str | bytes] | None = None, *, cwd: str = "/") -> Workspace:
    """It has no shell but its grants."""
    root = PurePosixPath("/")
    workspace = Workspace(MemoryFiles(), Place(root, root / cwd, PathRules(deny=(), protect=())))
    for path, content in (files or {}).items():
        workspace.write(path, content)
    return workspace


def local_workspace(folder: StrPath, *, sandbox: Sandbox | None = None, deny: Iterable[str] = SECRETS) -> Workspace:
    """`deny` takes the place of the usual names of secrets."""
    if not (root := Path(folder).expanduser().resolve()).is_dir():
        raise InputError(f"The workspace {folder} is not a folder.")
    place = Place(PurePosixPath(root), PurePosixPath(root), PathRules(deny=_patterns(deny, PurePosixPath(root))))
    return Workspace(LocalFiles(root), place, sandbox or LocalSandbox())


def remote_workspace(sandbox: Sandbox) -> Workspace:
    root = PurePosixPath(sandbox.folder or "")
    if not root.is_absolute():
        raise InputError("A remote sandbox's folder must be an absolute path.")
    place = Place(root, root, PathRules(deny=(), protect=()))
    return Workspace(RemoteFiles(lambda command: wait(sandbox.run(command, place, Limits()))), place, sandbox)
