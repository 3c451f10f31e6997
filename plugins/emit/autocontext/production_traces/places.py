"""Where an application's traces and salt are kept."""

import os
from contextlib import suppress
from pathlib import Path

Place = str | os.PathLike[str]


def home(root: Place | None) -> Path:
    return Path(root or os.environ.get("AUTOCONTEXT_REGISTRY_PATH") or "", ".autocontext").absolute()


def prepared_home(root: Place | None) -> Path:
    """Neither traces nor the salt should reach a commit by accident."""
    (folder := home(root)).mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), (folder / ".gitignore").open("x") as ignored:
        ignored.write("*\n")
    return folder
