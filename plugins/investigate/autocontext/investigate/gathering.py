"""Finds the sources that the user named."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from autocontext import Offer
from autocontext.app import App
from autocontext.errors import InputError
from autocontext.investigate.sources import Source
from autocontext.text import count
from autocontext.workspace import SECRETS, Git, matches_any

MOST_FILES = 5000
COMMITS, LINES_OF_A_PATCH = 200, 400
WORKBOOKS = (".xlsx",)
_is_secret = matches_any((*SECRETS, "*.env", "*.key"))
_UNINTERESTING = {".git", "node_modules", ".venv", "__pycache__"}


def files(paths: Sequence[Path], notes: list[str]) -> list[Source]:
    found: dict[Path, Source] = {}
    passed_over = []
    for given in paths:
        if not (given.is_file() or given.is_dir()):
            raise InputError(f"There is no file or folder {given}.")
        before = len(found)
        for path in _walk(given) if given.is_dir() else [given]:
            source = Source(path.as_posix().encode(errors="replace").decode(), path)
            linked_out = given.is_dir() and not path.resolve().is_relative_to(given.resolve())
            if linked_out or _is_secret(path.name) or not (path.suffix.lower() in WORKBOOKS or _is_readable(source)):
                passed_over.append(source.name)
            elif len(found) < MOST_FILES:
                found.setdefault(path.resolve(), source)
            else:
                raise InputError(f"That is over {MOST_FILES:,} files. Name fewer.")
        if len(found) == before and not any(path.is_relative_to(given.resolve()) for path in found):
            raise InputError(f"{given} holds no text that can be used: it is empty, binary, or a file of secrets.")
    if passed_over:
        what = count(len(passed_over), "file")
        notes.append(f"Passed over {what} as empty, binary, secret or linked from outside, such as {passed_over[0]}.")
    return list(found.values())


def _walk(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _UNINTERESTING and not _is_secret(name))
        yield from (path for name in sorted(names) if (path := Path(place, name)).is_file())


def _is_readable(source: Source) -> bool:
    try:
        return source.is_text
    except InputError:
        return False


async def included(app: App, name: str, scratch: Path) -> Source:
    """It is written out only for the time of the investigation."""
    if name == "git":
        (path := scratch / "git.txt").write_text(await _history(app.settings.cwd), "utf-8")
        return Source(name, path, name, rb"(commit \w{10})")
    if name not in (offers := app.plugins.offers("evidence", Offer)):
        raise InputError(f"--include takes {', '.join(['git', *offers])}, not {name!r}.")
    with (path := scratch / f"{name}.jsonl").open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in app.plugins.load(offers[name])(app))
    if not path.stat().st_size:
        raise InputError(f"There are no {name} here to include.")
    return Source(name, path, name, rb'\{"id": "([^"]+)"')


async def _history(folder: Path) -> str:
    git, layout = await Git.around(folder), "--format=commit %H%ndate: %cI%nauthor: %an%n%w(0,4,4)%B"
    log = await git(
        "log", f"-{COMMITS}", layout, "--patch", "--unified=1", "--no-ext-diff", "--no-textconv", "--no-color"
    )
    kept = []
    for part in re.split(r"(?m)^(?=commit \w{40}|diff --git )", log):
        heading, *lines = part.rstrip("\n").split("\n")
        secret = heading.startswith("diff") and any(_is_secret(word.strip('"')) for word in heading.split()[2:])
        kept += [heading, *([] if secret else lines[:LINES_OF_A_PATCH])]
    return "\n".join(kept).strip() + "\n"
