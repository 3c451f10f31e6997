"""One event loop for whatever outlives a call, such as connections and processes, and the ways to and from it."""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any

from autocontext.errors import InputError


class Caller:
    """Whoever starts some work. Their async functions run on their own loop, where their connections live."""

    def __init__(self) -> None:
        self.loop = asyncio._get_running_loop()
        self._decided: Future[None] = Future()
        """Done once they have either gone back to their loop or begun to block it."""
        self._decided.set_running_or_notify_cancel()
        if self.loop:
            self.loop.call_soon(self._decide)
        else:
            self._decide()

    def submit[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        context = contextvars.copy_context()
        if not is_current():
            context.run(_caller.set, self)
        return context.run(submit, work)

    def blocks(self) -> None:
        """Call before a blocking wait for the work. In a notebook that stops their loop, so ours stands in."""
        require_other_thread()
        if self.loop and asyncio._get_running_loop() is self.loop:
            self.loop = None
            self._decide()

    async def live_loop(self) -> asyncio.AbstractEventLoop | None:
        if not self._decided.done():
            await asyncio.wrap_future(self._decided)
        return self.loop if self.loop and self.loop.is_running() else None

    def _decide(self) -> None:
        if not self._decided.done():
            self._decided.set_result(None)


_caller: contextvars.ContextVar[Caller | None] = contextvars.ContextVar("caller", default=None)


def submit[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop(os.getpid()))


def wait[T](work: Coroutine[Any, Any, T]) -> T:
    """Block until it is done. An interruption cancels it."""
    try:
        require_other_thread()
    except InputError:
        work.close()
        raise
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()


def call[T](function: Callable[[], T]) -> T:
    """Run something quick on the loop, which owns the stores and the tasks."""

    async def there() -> T:
        return function()

    return function() if is_current() else submit(there()).result()


def require_other_thread() -> None:
    caller = _caller.get()
    if is_current() or (caller and caller.loop and caller.loop is asyncio._get_running_loop()):
        raise InputError(
            "This would block the loop that it needs. Await it instead, or make your function a plain def."
        )


def is_current() -> bool:
    return asyncio._get_running_loop() is _loop(os.getpid())


async def invoke(function: Callable[..., object], /, *arguments: object, **named: object) -> Any:
    """Call a user's function, sync or async, without holding up the loop."""
    if inspect.iscoroutinefunction(function):
        returned: object = function(*arguments, **named)
    else:
        returned = await asyncio.wrap_future(_in_thread(lambda: function(*arguments, **named)))
    if not inspect.isawaitable(returned):
        return returned
    if (caller := _caller.get()) and (loop := await caller.live_loop()):
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(returned), loop))
    return await returned


async def _awaited[T](awaitable: Awaitable[T]) -> T:
    return await awaitable


def _in_thread[T](call: Callable[[], T]) -> Future[T]:
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(call())
        except (SystemExit, StopIteration) as error:
            result.set_exception(RuntimeError(f"it raised {error!r}"))
        except BaseException as error:  # noqa: BLE001 - raised where it is awaited
            result.set_exception(error)

    # A daemon thread of its own: in a pool, one that hangs would hold a place and keep the process from ending.
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return result


_starting = threading.Lock()


def _loop(process: int) -> asyncio.AbstractEventLoop:
    with _starting:
        return _started(process)


@cache
def _started(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="autoctx", daemon=True).start()
    return loop
