"""One process that does one job at a time. A job has its own working directory and imports, so they share none."""

import asyncio
import multiprocessing
import os
import queue
import signal
import sqlite3
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress

import attrs
import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from autocontext.app import App
from autocontext.errors import AutoctxError, BudgetError, InputError, ProviderError, TransientError
from autocontext.operations import Call, Listener
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.queue.board import MOST_TAKEOVERS, STALE_SECONDS, WORKFLOW, Board
from autocontext.queue.database import NAME, SEATS, VERSION, Database
from autocontext.queue.performing import Attempt
from autocontext.queue.records import JOBS, PARTS, Order, Outcome, Shift
from autocontext.queue.repeating import UNTIL_A_RUN_BEGINS, BegunError
from autocontext.queue.sharing import PartFailedError
from autocontext.records import Json, structure, unstructure
from autocontext.redaction import redact
from autocontext.terminal import Terminal
from autocontext.text import one_line

BEAT_SECONDS = 1
TAKING_SECONDS, NUDGE_SECONDS = 0.5, 0.02
ATTEMPTS = 3
UNWINDING_SECONDS = 10
PAUSES = {"pause": "run_id", "mission pause": "id"}


@attrs.define
class _Assignment(Listener):
    order: Order
    board: Board
    outcome: Future[Outcome] = attrs.Factory(Future)
    activity: str = ""
    task: asyncio.Task[Outcome] | None = None
    subjects: list[str] = attrs.Factory(list)
    canceled: bool = False

    def began(self, subject: str) -> None:
        self.subjects.append(subject)
        if self.order.operation in UNTIL_A_RUN_BEGINS:
            self.board.mark_begun(self.order.id)

    def progress(self, done: int, total: int, activity: str) -> None:
        self.activity = f"{activity}, {done:,} of {total:,}"

    def stop(self) -> None:
        if self.task and not self.task.cancelling():
            with suppress(RuntimeError):  # It has ended.
                self.task.get_loop().call_soon_threadsafe(self.task.cancel)


def sit(name: str, shift: Shift, predecessor: str) -> None:
    sys.stdout = sys.stderr
    with App() as app, Database(app, patient=True) as db:
        Board(db).give_up(predecessor)
        Seat(name, shift, app, Board(db)).work()
    # DBOS would wait for a job that was left for others.
    os._exit(0)


class Seat:
    def __init__(self, name: str, shift: Shift, app: App, board: Board) -> None:
        self._name, self._shift, self._app, self._board, self._say = name, shift, app, board, Terminal().say
        self._handed = {kind: queue.SimpleQueue[_Assignment]() for kind in (PARTS, JOBS)}
        self._busy: list[_Assignment] = []
        self._leaving, self._leave_by = threading.Event(), float("inf")
        self._beating, self._finished = threading.Lock(), deque[str](maxlen=2)

    def work(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The worker passes it on.
        signal.signal(signal.SIGTERM, lambda *_: self._leave(0 if self._leaving.is_set() else self._shift.drain))
        self._beat()
        self._launch()
        self._take_over()
        threading.Thread(target=self._watch, daemon=True).start()
        while not self._leaving.is_set():
            if not self._take(PARTS, JOBS):
                if self._shift.once:
                    break
                self._leaving.wait(self._shift.poll_interval)
        self._stand_up()

    def _launch(self) -> None:
        @DBOS.step()
        def perform(order: Json) -> Json:
            assignment = _Assignment(structure(order, Order), self._board)
            self._handed[PARTS if assignment.order.part else JOBS].put(assignment)
            return dict(unstructure(assignment.outcome.result()))

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MOST_TAKEOVERS)
        def job(order: Json) -> Json:
            return perform(order)

        DBOS(
            config={
                "name": NAME,
                "system_database_url": self._board.db.address,
                "executor_id": self._name,
                "application_version": str(VERSION),
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 2,
                "log_level": "CRITICAL",
            }
        )
        DBOS.launch()

    def _take(self, *kinds: str) -> bool:
        """Do one waiting job or part. False if there was none."""
        if not (
            kind := next((one for one in kinds if not self._handed[one].empty()), "") or self._board.waiting(kinds)
        ):
            return False
        deadline = time.monotonic() + TAKING_SECONDS
        while time.monotonic() < deadline:
            if self._handed[kind].empty():
                DBOS.wake_queue(kind)
            with suppress(queue.Empty):
                self._do(self._handed[kind].get(timeout=NUDGE_SECONDS))
                break
        return True

    def _do(self, assignment: _Assignment) -> None:
        order = assignment.order
        self._busy.append(assignment)
        try:
            assignment.outcome.set_result(asyncio.run(self._attempts(assignment)))
            self._say(f"{order.id} ({order.operation}) is done.")
        except AutoctxError as error:
            assignment.outcome.set_exception(RuntimeError(said := redact(str(error))))
            fate = "was stopped here." if assignment.canceled else f"failed: {one_line(said, 300)}"
            self._say(f"{order.id} ({order.operation}) {fate}")
        except asyncio.CancelledError:
            self._say(f"{order.id} ({order.operation}) was stopped here.")
            if time.monotonic() < self._leave_by:
                assignment.outcome.set_exception(RuntimeError("It was stopped."))
        finally:
            self._busy.remove(assignment)
            self._finished += [order.id] * assignment.outcome.done()

    async def _attempts(self, assignment: _Assignment) -> Outcome:
        assignment.task = asyncio.current_task()
        attempt = Attempt(self._app, self._board, assignment.order, assignment, self._shift.rate_limit, self._help_out)
        failure = ""
        for number in range(ATTEMPTS):
            await asyncio.sleep(number)
            try:
                return await attempt.run()
            except InputError, BudgetError, PartFailedError:
                raise
            except BegunError as error:
                raise AutoctxError(f"{failure or 'Its worker was stopped or lost.'}\n{error}") from None
            except FOREIGN_FAILURES as error:
                if getattr(error, "exit_code", 0) == 1 or _is_refusal(error):  # With 1, someone has stopped its run.
                    raise
                failure = str(error) if isinstance(error, AutoctxError) else describe(error)
        raise AutoctxError(f"{failure}\nThat was the last of {ATTEMPTS} attempts.")

    def _help_out(self) -> bool:
        return time.monotonic() < self._leave_by and self._take(PARTS)

    def _watch(self) -> None:
        parent = multiprocessing.parent_process()
        while True:
            time.sleep(BEAT_SECONDS)
            if parent and not parent.is_alive():
                self._leave(0)
            if time.monotonic() > self._leave_by + UNWINDING_SECONDS:
                os._exit(1)
            with suppress(AutoctxError, sa.exc.SQLAlchemyError):
                self._beat()
                self._stop_what_is_not_ours()
                self._take_over()

    def _beat(self) -> None:
        first = next(iter(self._busy), None)
        doing = {"job": first.order.id if first else "", "activity": first.activity if first else ""}
        with self._beating:
            self._board.db.put(SEATS, id=self._name, seen=self._board.db.now, **doing)

    def _stop_what_is_not_ours(self) -> None:
        """It was cancelled, or we were taken for dead, or our time is up."""
        busy = list(self._busy)
        states = self._board.states([one.order.id for one in busy]) if busy else {}
        for one in busy:
            if (state := states.get(one.order.id)) and state[0] == "canceled" and not one.canceled:
                one.canceled = True
                with suppress(AutoctxError, OSError, sqlite3.Error):  # It is to be stopped all the same.
                    asyncio.run(self._pause(one))
            if state != ("running", self._name) or time.monotonic() >= self._leave_by:
                one.stop()

    async def _pause(self, assignment: _Assignment) -> None:
        """Its runs and missions would otherwise look as if they had been killed."""
        if assignment.order.travels:
            return
        with assignment.order.places.opened(None, self._app) as app:
            for subject in filter(app.store.is_held, assignment.subjects):
                for name, key in PAUSES.items():
                    with suppress(InputError):  # It is of the other kind.
                        await app.operation(name).perform({key: subject}, Call(app))

    def _take_over(self) -> None:
        """After an outage everyone looks dead, until they have had time to say otherwise."""
        db = self._board.db
        if time.monotonic() > db.outage_ended + STALE_SECONDS and (dead := self._board.seats(alive=False)):
            DBOS.recover_workflows(dead)
            db.run(SEATS.delete().where(SEATS.c.id.in_(dead), SEATS.c.seen < db.now - STALE_SECONDS))

    def _leave(self, seconds: float) -> None:
        self._leave_by = min(self._leave_by, time.monotonic() + seconds)
        self._leaving.set()

    def _stand_up(self) -> None:
        """Once DBOS has stored what we finished, whatever we still hold goes back to the others."""
        self._leave(UNWINDING_SECONDS)
        while self._finished and ("running", self._name) in self._board.states(self._finished).values():
            time.sleep(NUDGE_SECONDS)
        self._beating.acquire()
        self._board.give_up(self._name)


def _is_refusal(error: BaseException) -> bool:
    """As of a wrong key, which no other attempt would mend."""
    return type(error) is ProviderError and not isinstance(error.__cause__, TransientError)
