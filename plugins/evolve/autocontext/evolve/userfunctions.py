"""Loads and calls the user's own functions: scorers and programs."""

import asyncio
import inspect
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from autocontext.errors import InputError
from autocontext.operations import Call
from autocontext.records import digest
from autocontext.usercode import import_reference

Function = Callable[..., object]


def name_of(function: Function) -> str:
    return f"{function.__module__}:{getattr(function, '__qualname__', type(function).__name__)}"


def import_function(call: Call, reference: str, part: str) -> Function:
    """`part` is what it is for: `scorer` or `program`."""
    folder, (source, _, name) = call.app.settings.cwd, reference.rpartition(":")
    if source == "__main__" or "<" in reference:
        raise InputError(
            f"The {part} {reference} was given in Python and cannot be imported. "
            f"Pass it again, as in autocontext.evolve.resume(RUN, {part}=fn), or name one with --{part}."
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
    """Changes when the functions, the files, or any project module that has been imported is edited."""
    sources, paths = [], set(files)
    for function in functions:
        with suppress(OSError, TypeError):
            sources.append(inspect.getsource(function))
            paths.add(Path(inspect.getfile(function)))
    if sources:
        paths.update(_own_modules(project))
    contents = []
    for path in sorted(paths):
        with suppress(OSError):
            contents.append(path.read_bytes().hex())
    return digest([sources, contents])[:8]


def _own_modules(project: Path) -> Iterator[Path]:
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        installed = "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("stdlib"))
        if path.is_relative_to(project) and not installed and name.partition(".")[0] not in ("autocontext", "__main__"):
            yield path
