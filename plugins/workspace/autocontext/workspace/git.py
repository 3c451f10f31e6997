"""Runs git without its hooks, and without touching the user's index unless that is asked for."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import attrs

from autocontext.errors import InputError
from autocontext.workspace.processes import Limits, run_process

_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "commit.gpgSign=false")
_NOBODY = {"NAME": "autoctx", "EMAIL": "autoctx@localhost"}
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


@attrs.frozen
class Git:
    folder: Path
    variables: Mapping[str, str] = attrs.Factory(dict)

    @classmethod
    async def around(cls, folder: Path) -> Git:
        """At the top of the repository that holds a folder."""
        try:
            top, _ = (await cls(folder)("rev-parse", "--show-toplevel", "HEAD")).splitlines()
        except (InputError, OSError) as error:
            raise InputError(f"{folder} must be in a git repository that has a commit. {error}") from error
        return cls(Path(top))

    async def __call__(self, *arguments: str, stdin: str = "") -> str:
        argv = [
            "git",
            "--no-optional-locks",
            "--literal-pathspecs",
            *(w for s in _SETTINGS for w in ("-c", s)),
            *arguments,
        ]
        kept = ("GIT_CONFIG", "GIT_AUTHOR_", "GIT_COMMITTER_")
        environment = {n: v for n, v in os.environ.items() if not n.startswith("GIT_") or n.startswith(kept)}
        limits = Limits(output_bytes=200_000_000)
        ended = await run_process(
            argv, stdin, cwd=self.folder, environment=environment | dict(self.variables), limits=limits
        )
        if ended.status or ended.exceeded:
            raise InputError(f"git {arguments[0]} failed: {(ended.stderr or ended.stdout).strip()[-300:]}")
        return ended.stdout

    async def line(self, *arguments: str) -> str:
        return (await self(*arguments)).strip()

    async def paths(self, command: str, *arguments: str) -> list[str]:
        return list(filter(None, (await self(command, "-z", *arguments)).split("\0")))

    async def on_paths(self, paths: Collection[str], *arguments: str) -> None:
        """With no paths, git would take it to mean all."""
        if paths:
            await self(*arguments, *_FROM_STDIN, stdin="\0".join(paths))

    async def uncommitted(self, *, untracked: bool = True) -> list[str]:
        listed = await self.paths(
            "status", "--porcelain", "--no-renames", f"--untracked-files={'all' if untracked else 'no'}"
        )
        return list(dict.fromkeys(entry[3:] for entry in listed))

    async def differing(self, before: str, after: str) -> list[str]:
        return await self.paths("diff-tree", "-r", "--name-only", "--no-renames", before, after)

    async def signed(self) -> Git:
        """As the user or, if git does not know who that is, as autoctx."""
        with suppress(InputError):
            await self("var", "GIT_COMMITTER_IDENT")
            return self
        return self._with({f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in _NOBODY.items()})

    async def tree_of(self, base: str, from_disk: Collection[str]) -> str:
        """The tree of `base`, with those paths as they are now. No file is changed."""
        async with self._scratch(base) as git:
            await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(from_disk))
            return await git.line("write-tree")

    async def mixed(self, base: str, other: str, paths: Collection[str]) -> str:
        """The tree of `base`, with those paths as `other` has them."""
        async with self._scratch(base) as git:
            await git.on_paths(paths, "reset", "--quiet", other)
            return await git.line("write-tree")

    async def commit(self, tree: str, parent: str, message: str) -> str:
        """It is on no branch."""
        return (await (await self.signed())("commit-tree", tree, "-p", parent, stdin=message.replace("\0", ""))).strip()

    async def put(self, tree: str, paths: Collection[str]) -> None:
        """Make those files, and no others, as the tree has them."""
        files = [self.folder / path for path in paths]
        # Python takes a file of the same size and the same second for the one that it has compiled.
        newest = max((file.lstat().st_mtime for file in files if file.exists()), default=0)
        await asyncio.sleep(min(int(newest) + 1.02 - time.time(), 1.1) if any(f.suffix == ".py" for f in files) else 0)
        async with self._scratch(tree) as git:
            present = set(await git.paths("ls-files")).intersection(paths)
            for file in (self.folder / path for path in paths if path not in present):
                if file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file()):
                    file.unlink()
            await git("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(present))

    def _with(self, variables: Mapping[str, str]) -> Git:
        return Git(self.folder, {**self.variables, **variables})

    @asynccontextmanager
    async def _scratch(self, tree: str) -> AsyncIterator[Git]:
        with TemporaryDirectory(prefix="autoctx-") as folder:
            git = self._with({"GIT_INDEX_FILE": f"{folder}/index"})
            await git("read-tree", tree)
            yield git
