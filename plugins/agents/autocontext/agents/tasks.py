"""The handle that a task's caller holds, from any thread."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from autocontext import background
from autocontext.agents.jobs import Event, Job, Result, State
from autocontext.errors import InputError
from autocontext.plugins import describe
from autocontext.redaction import redact

_Link = Future[tuple[Event, "_Link"] | None]


class Task:
    """Await it or call `result`. Iterate over it, sync or async, for its events from the first."""

    def __init__(self, job: Job, work: Callable[[], Awaitable[Result]], *, recorded: bool = False) -> None:
        self._job, self._recorded = job, recorded
        self._first = self._last = _link()
        self._outcome: Future[Result] = _link()
        self._running: asyncio.Task[Any] | None = None
        self._cancelled = False
        if recorded:
            job.listeners = [*job.listeners, self._record]
        self._caller = background.Caller()
        self._caller.submit(self._run(work))

    @property
    def id(self) -> str:
        return self._job.id

    @property
    def state(self) -> State:
        if not self._outcome.done():
            return "working"
        return "failed" if self._outcome.exception() else self._outcome.result().state

    @property
    def spent(self) -> Result:
        """Its `calls`, `usage` and `cost_usd` so far, which a failure leaves readable."""
        return self._job.spent

    def steer(self, text: str) -> bool:
        """Add a message before its next step. False if it is over."""
        return self._in_loop(lambda: self._job.inbox.append(text))

    def cancel(self) -> None:
        def stop() -> None:
            if self._running and not self._cancelled:
                self._running.cancel()
            self._cancelled = True

        self._in_loop(stop)

    def result(self) -> Result:
        """Raises what made it fail."""
        self._caller.blocks()
        try:
            return self._outcome.result()
        except KeyboardInterrupt:
            self.cancel()
            raise

    def __await__(self) -> Generator[Any, None, Result]:
        return self._awaited().__await__()

    def __iter__(self) -> Iterator[Event]:
        link = self._events()
        self._caller.blocks()
        while found := link.result():
            event, link = found
            yield event
        self.result()

    async def __aiter__(self) -> AsyncIterator[Event]:
        link = self._events()
        while found := link.result() if link.done() else await asyncio.wrap_future(link):
            event, link = found
            yield event
        await self

    async def texts(self) -> AsyncIterator[str]:
        """All that it says, in pieces, with a blank line between one step's words and the next's."""
        gap, speaking = "", False
        async for event in self:
            said = event.data["message"] if event.type == "message" and not event.depth else None
            if piece := event.text or (said.content if said and said.role == "assistant" and not speaking else ""):
                yield piece if speaking else gap + piece
                gap = "\n\n"
            speaking = bool(event.text) or (speaking and not said)

    def _events(self) -> _Link:
        if not self._recorded:
            raise InputError("Only a task that was begun with `stream` keeps its events.")
        return self._first

    async def _awaited(self) -> Result:
        try:
            return await asyncio.wrap_future(self._outcome)
        except asyncio.CancelledError:
            self.cancel()
            # Its processes and its session must be let go before whoever cancelled moves on.
            await asyncio.wait([asyncio.wrap_future(self._outcome)])
            raise

    async def _run(self, work: Callable[[], Awaitable[Result]]) -> None:
        job, self._running = self._job, asyncio.current_task()
        try:
            with job.entered():
                job.emit("task-start")
                result = Result("", "cancelled") if self._cancelled else await work()
        except asyncio.CancelledError, CancelledError:
            result = Result("", "cancelled", session=job.session)
        except BaseException as error:  # noqa: BLE001 - raised where the result is asked for
            self._end("failed", error=redact(describe(error)))
            self._outcome.set_exception(error)
            self._last.set_result(None)
            return
        self._end(result.state, text=result.text)
        self._outcome.set_result(job.billed(result))
        self._last.set_result(None)

    def _end(self, state: State, **said: str) -> None:
        self._job.emit("task-end", state=state, **said, usage=self.spent.usage, cost_usd=self.spent.cost_usd)

    def _record(self, event: Event) -> None:
        if not self._last.done():
            link, self._last = self._last, _link()
            link.set_result((event, self._last))

    def _in_loop(self, change: Callable[[], None]) -> bool:
        def unless_over() -> bool:
            if alive := not self._outcome.done():
                change()
            return alive

        return background.call(unless_over)


def _link() -> Future[Any]:
    """A future that no one who waits for it can cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
