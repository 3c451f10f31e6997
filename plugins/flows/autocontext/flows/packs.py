"""Workers that listen on topics and publish to others, in one process or several."""

import asyncio
from collections.abc import Sequence

import attrs

from autocontext import background
from autocontext.agents import Job, Listener, Result, StuckError, Task, enclosing_job
from autocontext.app import App
from autocontext.calls import fan_out
from autocontext.errors import BudgetError, InputError, ProviderError
from autocontext.flows.flow import Run, Step, Storage, name_of, store_of
from autocontext.flows.topics import Delivery, Topics
from autocontext.operations import Call
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.redaction import redact
from autocontext.store import Store

POLL_SECONDS = 0.05


@attrs.frozen
class _Worker:
    name: str
    step: Step
    listens: str
    publishes: Sequence[str]


class Pack:
    """Packs that are given the same file share their topics."""

    def __init__(self, storage: Storage = False, *, lease_seconds: float = 30, max_hops: int = 20) -> None:
        self._app, self._max_hops = App(), max_hops
        self._topics = Topics(store_of(self._app, storage), lease_seconds)
        self._workers: list[_Worker] = []

    def add(
        self, step: Step, *, listens: str, publishes: str | Sequence[str] = (), name: str = "", copies: int = 1
    ) -> Pack:
        """Workers of one name share a topic's messages out, wherever they run. An empty answer is not published."""
        targets = [publishes] if isinstance(publishes, str) else publishes
        name = name or name_of(step)
        taken = any((other.name, other.listens) == (name, listens) and other.step != step for other in self._workers)
        if taken or name in ("agent", "<lambda>"):
            raise InputError(f"Workers called {name} would share one's messages out. Give this one a `name`.")
        self._workers += [_Worker(name, step, listens, targets)] * copies
        return self

    def publish(self, topic: str, text: str) -> None:
        background.call(lambda: self._topics.publish(topic, text))

    def messages(self, topic: str) -> list[str]:
        return background.call(lambda: self._topics.read(topic))

    def failed(self) -> list[Delivery]:
        """What was given up on, with the reason."""
        return background.call(self._topics.failed)

    def start(
        self,
        *,
        forever: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        on_event: Listener | None = None,
    ) -> Task:
        """Work until these workers have nothing left or, if `forever`, until the task is cancelled."""
        job, stopping = Job("pack", enclosing_job(), [on_event] if on_event else [], is_flow=True), asyncio.Event()

        async def serve(worker: _Worker) -> None:
            try:
                while not stopping.is_set():
                    if held := self._topics.claim(worker.name, worker.listens):
                        await self._handle(job, worker, held)
                    elif forever or any(self._topics.has_work(other.name, other.listens) for other in self._workers):
                        await asyncio.sleep(POLL_SECONDS)
                    else:
                        return
            finally:
                stopping.set()

        async def work() -> Result:
            job.open_account(Call(self._app), max_calls, max_cost)
            await fan_out(serve, self._workers, len(self._workers))
            return Result("")

        return Task(job, work)

    async def _handle(self, job: Job, worker: _Worker, held: Delivery) -> None:
        topics = self._topics
        if held.hops >= self._max_hops:
            topics.fail(held, f"It has been passed on {held.hops} times.", for_good=True)
            return

        async def keep_hold() -> None:
            while True:
                await asyncio.sleep(topics.lease_seconds / 3)
                topics.renew(held)

        holding = asyncio.create_task(keep_hold())
        try:
            output = await Run(job, Store(None), worker.name).step(held.message, worker.step, held.text)
        except StuckError as error:
            topics.fail(held, str(error))
        except BudgetError, ProviderError, asyncio.CancelledError:
            # No fault of the message's.
            topics.release(held)
            raise
        except FOREIGN_FAILURES as error:
            topics.fail(held, redact(describe(error)))
        else:
            topics.finish(held, output, worker.publishes if output else ())
        finally:
            holding.cancel()
