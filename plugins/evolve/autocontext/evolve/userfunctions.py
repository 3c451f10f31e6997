"""Loads and calls the user's own functions: scorers and programs."""

import hashlib
import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from autocontext.errors import InputError
from autocontext.operations import Call
from autocontext.records import digest
from autocontext.usercode import import_reference

Function = Callable[..., object]
CODE_SUFFIXES = frozenset((".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".go", ".php", ".java"))
NOT_OWN_CODE = ("node_modules", "site-packages", "__pycache__", "runs")
MOST_FILES = 20_000


def name_of(function: Function) -> str:
    return f"{function.__module__}:{getattr(function, '__qualname__', f'<{type(function).__name__}>')}"


def import_function(call: Call, reference: str, part: str) -> Function:
    """`part` is what it is for: `scorer` or `program`."""
    folder, (source, _, name) = call.app.settings.cwd, reference.rpartition(":")
    if source == "__main__" or "<" in reference:
        raise InputError(
            f"The {part} {reference} was given in Python and cannot be imported. "
            f"Pass it again in Python, as `{part}=`, or solve with --{part} MODULE:FN."
        )
    if not call.local:
        # A remote caller may run the project's own functions, but not any function on the machine.
        path = (folder / (source if source.endswith(".py") else source.replace(".", "/") + ".py")).resolve()
        if not (path.is_file() and path.is_relative_to(folder)) or "site-packages" in path.parts:
            raise InputError(f"From here, a {part} must be a function in a file under {folder}.")
        reference = f"{path}:{name}"
    function: Function = import_reference(reference, folder)
    is_agent = hasattr(function, "components")
    if not (call.local or is_agent or str(getattr(function, "__module__", "")).startswith("autoctx_user_")):
        raise InputError(f"From here, a {part} must be defined in the file that is named, not imported into it.")
    return function


def code_version(functions: Iterable[Function], files: Iterable[Path], project: Path) -> str:
    """Changes when the functions or files are edited, or any of the project's code in the same language."""
    sources, paths = [], {path for path in files if path.is_file()}
    for function in functions:
        with suppress(OSError, TypeError):
            sources.append(inspect.getsource(function))
            paths.add(Path(inspect.getfile(function)))
    if languages := {path.suffix for path in paths} & CODE_SUFFIXES:
        paths.update(path for path in islice(_files_in(project), MOST_FILES) if path.suffix in languages)
    for path in sorted(paths):
        with suppress(OSError), path.open("rb") as file:
            sources.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(sources)[:8]


def source_files(project: Path) -> list[Path]:
    return [path for path in islice(_files_in(project), MOST_FILES) if path.suffix in CODE_SUFFIXES]


def _files_in(project: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(project):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in NOT_OWN_CODE)
        yield from (Path(folder, name) for name in sorted(names))
