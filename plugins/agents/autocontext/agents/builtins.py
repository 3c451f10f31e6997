"""The tools that come with a workspace."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from posixpath import join, normpath
from typing import Annotated

import attrs

from autocontext import background
from autocontext.agents.actions import Action, ActionCall, ActionResult, define_action
from autocontext.agents.jobs import current_job
from autocontext.redaction import MASK
from autocontext.text import clip
from autocontext.workspace import Limits, RefusedError, Workspace

LINES_READ = 400
MOST_LISTED = 200
SEARCH_SECONDS = 20
LONGEST_COMMAND_SECONDS = 1800
_NOT_SEARCHED = (".git", ".autoctx", ".venv", "node_modules", "__pycache__")


def workspace_actions(workspace: Workspace) -> list[Action]:
    granted = "".join(f"\n- {grant.name}: {grant.description}" for grant in workspace.commands)
    note = granted and f"\nThese granted commands must come first, and take arguments but no shell syntax:{granted}"
    shells = [attrs.evolve(shell, description=shell.description + note)] if workspace.sandbox or granted else []
    return [read_file, list_files, search_files, write_file, edit_file, *shells]


@define_action(effect="read")
def read_file(call: ActionCall, path: str, first_line: int = 1, lines: int = LINES_READ) -> str:
    """Read part of a text file."""
    found, start = _of(call).read(path).split("\n"), max(first_line, 1) - 1
    rest = len(found) - (found[-1] == "") - start - lines
    return "\n".join(found[start : start + lines]) + (f"\n[{rest} more lines]" if rest > 0 else "")


@define_action(effect="read")
def list_files(call: ActionCall, path: str = ".") -> str:
    """List a folder. Folders end in a slash."""
    return _listed(entry.name + "/" * entry.is_folder for entry in _of(call).entries(path)) or "It is empty."


@define_action(effect="read")
def search_files(
    call: ActionCall,
    pattern: Annotated[str, "A regular expression."],
    path: Annotated[str, "A folder."] = ".",
    glob: Annotated[str, "Such as *.py"] = "*",
) -> str:
    """Find the lines that match, in all files below a folder."""
    import regex  # Unlike `re`, it can be stopped.

    workspace, compiled, deadline = _of(call), regex.compile(pattern), time.monotonic() + SEARCH_SECONDS

    def matches() -> Iterator[str]:
        for file in (file for file in _below(workspace, path) if fnmatch(file, glob) or fnmatch(file, f"*/{glob}")):
            for number, line in enumerate(_lines(workspace, file), 1):
                if compiled.search(line, timeout=max(deadline - time.monotonic(), 0), concurrent=True):
                    yield f"{file}:{number}: {clip(line.strip(), 300)}"

    return _listed(matches()) or "Nothing matches."


@define_action(effect="write")
def write_file(call: ActionCall, path: str, content: str) -> str:
    """Create a file, or replace all of one."""
    workspace = _of(call)
    if MASK in content and workspace.exists(path) and MASK not in workspace.read(path):
        raise RefusedError(f"{MASK} stands for a secret, which this would erase. Use edit_file on the other lines.")
    workspace.write(path, content)
    return f"Wrote {path}."


@define_action(effect="write")
def edit_file(call: ActionCall, path: str, old: Annotated[str, "Text that occurs exactly once."], new: str) -> str:
    """Replace one passage of a file."""
    text = _of(call).read(path)
    if "\r\n" in text:
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    if (times := text.count(old)) != 1:
        raise RefusedError(f"That passage occurs {times} times in {path}. Give one that occurs once.")
    _of(call).write(path, text.replace(old, new))
    return f"Edited {path}."


@define_action(effect="execute")
async def shell(call: ActionCall, command: str, seconds: int = 120) -> ActionResult:
    """Run a shell command in the workspace."""
    limits = Limits(min(max(seconds, 1), LONGEST_COMMAND_SECONDS))
    running = _of(call).exec(command, limits, current_job().log_command)
    ended = await asyncio.wrap_future(background.submit(running))
    status = f"[stopped at its limit on {ended.exceeded}]" if ended.exceeded else f"[exit status {ended.status}]"
    text = "\n".join(filter(None, (ended.stdout.rstrip(), ended.stderr.rstrip(), status)))
    return ActionResult(text, ended, is_error=bool(ended.status or ended.exceeded))


def _of(call: ActionCall) -> Workspace:
    assert call.workspace is not None
    return call.workspace


def _below(workspace: Workspace, folder: str) -> Iterator[str]:
    for entry in workspace.entries(folder):
        path = normpath(join(folder, entry.name))
        if not entry.is_folder:
            yield path
        elif entry.name not in _NOT_SEARCHED:
            with suppress(PermissionError):
                yield from _below(workspace, path)


def _lines(workspace: Workspace, path: str) -> list[str]:
    try:
        return workspace.read(path).split("\n")
    except RefusedError, OSError:
        return []


def _listed(lines: Iterator[str]) -> str:
    shown = list(islice(lines, MOST_LISTED + 1))
    return "\n".join(shown[:MOST_LISTED]) + "\n[and more]" * (len(shown) > MOST_LISTED)
