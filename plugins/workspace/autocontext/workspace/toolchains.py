"""What a sandbox must be able to read for the programs on the user's PATH to work in it."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_PARTS = (
    "lib",
    "lib64",
    "libexec",
    "include",
    "pyvenv.cfg",
    "bin",
    "shims",
    "versions",
    "version",
    "plugins",
    "pyenv.d",
)
"""Named one by one, since the folder above a `bin` may also hold logins, or be a home."""
_LINKED = ("python", "python3", "node")


def toolchain_folders(path: str, *, apart_from: Path) -> list[str]:
    """Never the project that it is `apart_from`, whose code would then be run in place of its copy's."""
    entries = [Path(entry) for entry in path.split(os.pathsep) if Path(entry).is_absolute()]
    programs = filter(None, (shutil.which(name, path=path) for name in _LINKED))
    entries += [hop.parent for program in programs for hop in _hops(Path(program).absolute())]
    homes = {Path.home(), *Path.home().parents}
    tops = (entry.parent for entry in entries if entry.parent not in homes and entry.parent != apart_from)
    folders = (*entries, *(top / part for top in tops for part in _PARTS))
    usable = (
        folder
        for folder in folders
        if folder.exists() and folder not in homes and not apart_from.is_relative_to(folder)
    )
    return list(dict.fromkeys(str(folder) for folder in usable if not folder.is_relative_to("/usr")))


def _hops(program: Path) -> Iterator[Path]:
    """Each name that a link leads through. A virtual environment's Python may be in a folder that is a link too."""
    while program.is_symlink():
        yield (program := Path(os.path.normpath(program.parent.resolve() / program.readlink())))
    yield program.resolve()
