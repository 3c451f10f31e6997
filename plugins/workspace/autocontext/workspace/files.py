"""Where a workspace's files are. Paths here are relative to its root, and have no `..`."""

import base64
import os
import shlex
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol

import attrs

from autocontext.workspace.paths import RefusedError
from autocontext.workspace.processes import Finished

MOST_FILE_BYTES = 5_000_000
SENT_AT_ONCE = 60_000


class Entry(NamedTuple):
    name: str
    is_folder: bool
    """Never so of a link, so that no walk follows one."""


class Files(Protocol):
    def real(self, path: PurePosixPath) -> PurePosixPath:
        """Where a path leads, through any links. Raises `RefusedError` if that is outside."""

    def read(self, path: PurePosixPath) -> bytes: ...

    def write(self, path: PurePosixPath, content: bytes) -> None: ...

    def entries(self, path: PurePosixPath) -> list[Entry]: ...

    def remove(self, path: PurePosixPath) -> None:
        """One file."""


@attrs.frozen
class MemoryFiles:
    contents: dict[PurePosixPath, bytes] = attrs.Factory(dict)

    def real(self, path: PurePosixPath) -> PurePosixPath:
        return path

    def read(self, path: PurePosixPath) -> bytes:
        if path not in self.contents:
            raise FileNotFoundError(2, "No such file", str(path))
        return self.contents[path]

    def write(self, path: PurePosixPath, content: bytes) -> None:
        if any(parent in self.contents for parent in path.parents) or self.entries(path) or not path.name:
            raise IsADirectoryError(21, "A file and a folder cannot share a name", str(path))
        self.contents[path] = content

    def entries(self, path: PurePosixPath) -> list[Entry]:
        below = (file.relative_to(path).parts for file in list(self.contents) if path in file.parents)
        return list({Entry(parts[0], len(parts) > 1) for parts in below})

    def remove(self, path: PurePosixPath) -> None:
        self.read(path)
        del self.contents[path]


@attrs.frozen
class LocalFiles:
    """It follows no link when it opens, so one that is swapped in after `real` has looked leads nowhere."""

    root: Path

    def real(self, path: PurePosixPath) -> PurePosixPath:
        resolved = Path(os.path.realpath(self.root / path))
        if not resolved.is_relative_to(self.root):
            raise RefusedError(f"{path} leads out of the workspace.")
        return PurePosixPath(resolved.relative_to(self.root))

    def read(self, path: PurePosixPath) -> bytes:
        with self._folder(path.parent) as folder:
            descriptor = os.open(path.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode) or found.st_size > MOST_FILE_BYTES:
                raise RefusedError(f"{path} is not a file of {MOST_FILE_BYTES / 1e6:g} MB or less.")
            return os.read(descriptor, MOST_FILE_BYTES)
        finally:
            os.close(descriptor)

    def write(self, path: PurePosixPath, content: bytes) -> None:
        """By replacing the file, which is all or nothing, and leaves alone whatever it is hard-linked to."""
        draft = f".autoctx-{os.urandom(6).hex()}"
        with self._folder(path.parent, making=True) as folder:
            try:
                with os.fdopen(
                    os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb"
                ) as file:
                    file.write(content)
                    with suppress(FileNotFoundError):
                        os.fchmod(
                            file.fileno(), os.stat(path.name, dir_fd=folder, follow_symlinks=False).st_mode & 0o777
                        )
                os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def entries(self, path: PurePosixPath) -> list[Entry]:
        with self._folder(path) as folder, os.scandir(folder) as found:
            return [Entry(entry.name, entry.is_dir(follow_symlinks=False)) for entry in found]

    def remove(self, path: PurePosixPath) -> None:
        with self._folder(path.parent) as folder:
            os.unlink(path.name, dir_fd=folder)

    @contextmanager
    def _folder(self, path: PurePosixPath, *, making: bool = False) -> Iterator[int]:
        folder = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in path.parts:
                if making:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                parent, folder = folder, os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(parent)
            yield folder
        finally:
            os.close(folder)


@attrs.frozen
class RemoteFiles:
    """Reached by commands. The machine is the boundary there, since a shell on it can go anywhere."""

    run: Callable[[str], Finished]

    def real(self, path: PurePosixPath) -> PurePosixPath:
        return path

    def read(self, path: PurePosixPath) -> bytes:
        return base64.b64decode(self._output(f"base64 < {_quoted(path)}"))

    def write(self, path: PurePosixPath, content: bytes) -> None:
        target, draft = _quoted(path), _quoted(path.parent / f".autoctx-{os.urandom(6).hex()}")
        self._output(f"mkdir -p {_quoted(path.parent)} && : > {draft}")
        for start in range(0, len(content), SENT_AT_ONCE):
            self._output(
                f"echo {base64.b64encode(content[start : start + SENT_AT_ONCE]).decode()} | base64 -d >> {draft}"
            )
        self._output(f"cat {draft} > {target}; status=$?; rm {draft}; exit $status")

    def entries(self, path: PurePosixPath) -> list[Entry]:
        names = self._output(f"cd {_quoted(path)} && ls -Ap").splitlines()
        return [Entry(name.removesuffix("/"), name.endswith("/")) for name in names]

    def remove(self, path: PurePosixPath) -> None:
        self._output(f"rm {_quoted(path)}")

    def _output(self, command: str) -> str:
        ended = self.run(command)
        if ended.status or ended.exceeded:
            raise OSError(ended.stderr.strip() or f"The sandbox passed its limit on {ended.exceeded}.")
        return ended.stdout


def _quoted(path: PurePosixPath) -> str:
    return shlex.quote(f"./{path}")
