"""Loads and calls the user's own functions: scorers and programs."""

import asyncio
import hashlib
import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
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
    return f"{function.__module__}:{getattr(function, '__qualname__', type(function).__name__)}"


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
    if not call.local and not str(getattr(function, "__module__", "")).startswith("autoctx_user_"):
        raise InputError(f"From here, a {part} must be defined in the file that is named, not imported into it.")
    return function


async def invoke(function: Function, *arguments: object, **named: object) -> object:
    """Call a function, sync or async, without holding up the loop."""
    result: Future[object] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function(*arguments, **named))
        except (SystemExit, StopIteration) as error:
            result.set_exception(RuntimeError(f"it raised {error!r}"))
        except BaseException as error:  # noqa: BLE001 - raised where it is awaited
            result.set_exception(error)

    # A daemon thread of its own: in a pool, one that hangs would hold a place and keep the process from ending.
    threading.Thread(target=work, daemon=True).start()
    returned = await asyncio.wrap_future(result)
    return await returned if inspect.isawaitable(returned) else returned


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


def _files_in(project: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(project):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in NOT_OWN_CODE)
        yield from (Path(folder, name) for name in sorted(names))
