"""A checkout of its own for a task, so that the user's is left alone."""

import os
import re
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

import attrs

from autocontext.errors import InputError
from autocontext.workspace.git import Git

FOLDER = ".autoctx/worktrees"


@attrs.frozen
class Worktree:
    name: str = ""
    reuse: bool = False
    cleanup: Literal["unchanged", "always", "never"] = "unchanged"
    dirty: Literal["ignore", "copy", "refuse"] = "ignore"
    """What to do about changes that are not committed."""


@attrs.frozen
class Checkout:
    name: str
    folder: Path
    """What corresponds to the folder that it was made from."""
    git_folder: Path
    tree: Path


@asynccontextmanager
async def checked_out(
    folder: Path, worktree: Worktree, unfinished: Callable[[], bool] = bool
) -> AsyncIterator[Checkout]:
    """It is kept while the work in it is `unfinished`."""
    name = worktree.name or f"task-{os.urandom(4).hex()}"
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"A worktree's name has up to 64 letters, digits, dots and dashes, not {name!r}.")
    repository = (await Git.around(folder)).folder
    git_folder = Path(await Git(folder).line("rev-parse", "--path-format=absolute", "--git-common-dir"))
    if (tree := repository / FOLDER / name).resolve() != tree:
        raise InputError(f"{tree} is a link, so no worktree is made there.")
    if (reused := tree.exists()) and not (worktree.reuse and (tree / ".git").is_file()):
        raise InputError(f"The worktree {tree} exists. Choose another name, or set reuse.")
    if not reused:
        await _create(repository, tree, worktree)
    before = await _fingerprint(tree)
    inside = tree / folder.relative_to(repository)
    inside.mkdir(parents=True, exist_ok=True)
    try:
        yield Checkout(name, inside, git_folder, tree)
    finally:
        # What an earlier task left in a reused one is work too.
        unchanged = worktree.cleanup == "unchanged" and not reused and await _fingerprint(tree) == before
        if unchanged or (worktree.cleanup == "always" and not unfinished()):
            await Git(repository)("worktree", "remove", "--force", str(tree))


async def _create(repository: Path, tree: Path, worktree: Worktree) -> None:
    tree.parent.mkdir(parents=True, exist_ok=True)
    if not (ignore := tree.parent / ".gitignore").is_symlink():
        ignore.write_text("*\n")
    changed = await Git(repository).uncommitted()
    if changed and worktree.dirty == "refuse":
        raise InputError(f"{repository} has changes that are not committed, such as {changed[0]}.")
    await Git(repository)("worktree", "add", "--force", "--detach", str(tree), "HEAD")
    changed = changed if worktree.dirty == "copy" else []
    # All are removed first, since a file or a link may have become a folder.
    for target in (tree / path for path in changed):
        if target.parent.resolve() == target.parent and (target.is_symlink() or target.is_file()):
            target.unlink()
    for source, target in ((repository / path, tree / path) for path in changed):
        if source.parent.resolve() == source.parent and (source.is_symlink() or source.is_file()):
            shutil.rmtree(target, ignore_errors=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)


async def _fingerprint(tree: Path) -> tuple[str, set[tuple[Path, int, int]]]:
    """Ignored files count, since a task's only result may be one."""
    files = ((path, path.lstat()) for path in tree.rglob("*") if not path.is_dir() or path.is_symlink())
    return await Git(tree)("rev-parse", "HEAD"), {(path, found.st_size, found.st_ctime_ns) for path, found in files}
