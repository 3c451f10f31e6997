"""What one job's processes share through the database: its ledger, its budget, providers' pace, and its parts."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any
from uuid import uuid4

import attrs
import sqlalchemy as sa

from autocontext.calls import Bill, Ceiling, Charge, Crew, SqliteLedger
from autocontext.errors import AutoctxError, BudgetError
from autocontext.models import Reply
from autocontext.operations import Call
from autocontext.queue.board import Board
from autocontext.queue.database import ACCOUNTS, CALLS, PACES, Database
from autocontext.queue.records import Order, Part
from autocontext.records import Json
from autocontext.store import Store

POLL_SECONDS = 0.1
SETTLED_SECONDS = 10
"""An account that has not changed for so long has no call in flight whose hold could still be freed."""
MOST_PARTS = 256
LONGEST_PAUSE = 120
PAUSE_LOOKS = 0.25
"""Seconds between looks for another worker's pause."""


class PartDone(Exception):
    def __init__(self, result: Json) -> None:
        self.result = result


class PartFailedError(AutoctxError):
    """It has had its own attempts."""


class Workforce(Crew):
    def __init__(
        self, board: Board, order: Order, call: Call, rate: float | None, help_out: Callable[[], bool]
    ) -> None:
        """`rate` is in calls a minute. `help_out` does one waiting part, if there is any."""
        self._board, self._db, self._order, self._call = board, board.db, order, call
        self._gap, self._help_out = 60 / rate if rate else 0, help_out
        self._accounts, self._clear_until = count(1), dict[str, float]()

    def account(self) -> str:
        return f"{self._order.job}-{next(self._accounts)}"

    def ledger(self, store: Store) -> _Ledger:
        return _Ledger(SqliteLedger(store), self._db, self._order)

    async def pace(self, provider: str) -> None:
        now, row = self._db.now, PACES.c.provider == provider
        if self._gap:
            turn = self._db.insert(PACES).values(provider=provider, next=now + self._gap)
            later = {"next": _later(PACES.c.next, now) + self._gap}
            [(wait,)] = self._db.run(
                turn.on_conflict_do_update(index_elements=["provider"], set_=later).returning(PACES.c.next - now)
            )
            await asyncio.sleep(wait - self._gap)
        elif time.monotonic() > self._clear_until.get(provider, 0):
            while (found := self._db.run(sa.select(PACES.c.next - now).where(row))) and found[0][0] > 0:
                await asyncio.sleep(found[0][0])
            self._clear_until[provider] = time.monotonic() + PAUSE_LOOKS

    def pause(self, provider: str, seconds: float) -> None:
        until = self._db.now + min(seconds or 1, LONGEST_PAUSE)
        paused = self._db.insert(PACES).values(provider=provider, next=until)
        self._db.run(
            paused.on_conflict_do_update(index_elements=["provider"], set_={"next": _later(PACES.c.next, until)})
        )

    async def reserve(self, charge: Charge, ceiling: Ceiling) -> None:
        """A job that has no parts has only its own budget to keep."""
        if not self._order.part:
            return
        columns, usd, db = ACCOUNTS.c, charge.most_usd or 0.0, self._db
        own = columns.id == charge.account
        room = [
            columns.calls < ceiling.calls,
            *([columns.usd + usd <= ceiling.usd] if usd and ceiling.usd is not None else []),
        ]
        held = (
            ACCOUNTS.update().where(own, *room).values(calls=columns.calls + 1, usd=columns.usd + usd, changed=db.now)
        )
        while not db.run(held.returning(columns.id)):
            if not (found := db.run(sa.select(columns.calls, db.now - columns.changed).where(own))):
                db.run(
                    db.insert(ACCOUNTS)
                    .values(id=charge.account, calls=0, usd=0, changed=db.now)
                    .on_conflict_do_nothing()
                )
            elif found[0][0] >= ceiling.calls or found[0][1] > SETTLED_SECONDS:
                raise BudgetError(f"The workers have together reached the ceiling of {ceiling}. Raise it.")
            else:
                await asyncio.sleep(POLL_SECONDS)

    async def share_out(self, items: int, each: int, key: str, work: Callable[[range], Awaitable[Json]]) -> list[Json]:
        if part := self._order.part:
            if part.key != key:
                raise PartFailedError(
                    "Its data, context or model is not the same for all workers. Name the model, and queue it again."
                )
            raise PartDone(await work(range(part.start, part.stop)))
        if len(ranges := _ranges(items, each)) < 2:
            return []
        job = self._order.id
        parts = [
            attrs.evolve(self._order, id=f"{job}.{one.start}", part=Part(job, one.start, one.stop, key))
            for one in ranges
        ]
        await asyncio.to_thread(self._post, parts)
        while (done := await asyncio.to_thread(self._attend, parts)) < len(parts):
            self._call.listener.progress(done, len(parts), "parts")
        recall(self._db, self._order, self._call.app.store)
        found = await asyncio.to_thread(self._board.jobs, workflow_ids=[one.id for one in parts])
        results = {one.job_id: one.outcome.result for one in found if one.outcome}
        return [results[one.id] for one in parts]

    def _post(self, parts: list[Order]) -> None:
        known = self._board.states([part.id for part in parts])
        for part in parts:
            if part.id not in known:
                self._board.post(part)
            elif known[part.id][0] in ("failed", "canceled"):
                self._board.retry(part.id)

    def _attend(self, parts: list[Order]) -> int:
        """How many are done. A seat that only waited could leave nobody to do them."""
        if not self._help_out():
            time.sleep(POLL_SECONDS)
        states = self._board.states([part.id for part in parts])
        for ended in (part for part, (state, _) in states.items() if state in ("failed", "canceled")):
            self._board.cancel_parts(self._order.id)
            raise PartFailedError(self._board.jobs(workflow_ids=[ended])[0].error or "One of its parts was cancelled.")
        return sum(state == "completed" for state, _ in states.values())


def recall(db: Database, order: Order, store: Store) -> None:
    """Put the calls that a job, or one part of it, has made into a project's ledger."""
    chosen = sa.select(CALLS.c.entry).where(
        CALLS.c.job == order.job, *([CALLS.c.part == order.id] if order.part else [])
    )
    if rows := db.run(chosen.order_by(CALLS.c.id)) if order.travels else []:
        SqliteLedger(store).absorb([json.loads(entry) for (entry,) in rows])


@attrs.frozen
class _Ledger:
    """The project's own, with each entry also written where another worker would find it."""

    own: SqliteLedger
    db: Database
    order: Order
    remembers = True
    _open: dict[int, tuple[str, Charge]] = attrs.Factory(dict)

    def recall(self, request: str) -> Reply | None:
        return self.own.recall(request)

    def bill(self, account: str) -> Bill:
        return self.own.bill(account)

    def open(self, charge: Charge) -> int:
        self._open[entry := self.own.open(charge)] = f"{time.time_ns():x}{uuid4().hex[:8]}", charge
        self._copy(entry)
        return entry

    def settle(self, entry: int, reply: Reply) -> None:
        self.own.settle(entry, reply)
        self._copy(entry)
        self._release(entry, 0, reply.cost_usd or 0.0)

    def void(self, entry: int) -> None:
        self.own.void(entry)
        self.db.run(CALLS.delete().where(CALLS.c.job == self.order.job, CALLS.c.id == self._open[entry][0]))
        self._release(entry, -1, 0.0)

    def _copy(self, entry: int) -> None:
        if self.order.travels:
            self.db.put(
                CALLS,
                job=self.order.job,
                id=self._open[entry][0],
                part=self.order.id,
                entry=json.dumps(self.own.row(entry)),
            )

    def _release(self, entry: int, calls: int, usd: float) -> None:
        _, charge = self._open.pop(entry)
        if self.order.part:
            now = {
                "calls": ACCOUNTS.c.calls + calls,
                "usd": ACCOUNTS.c.usd + usd - (charge.most_usd or 0.0),
                "changed": self.db.now,
            }
            self.db.run(ACCOUNTS.update().where(ACCOUNTS.c.id == charge.account).values(now))


def _later(first: Any, second: Any) -> Any:
    return sa.case((first > second, first), else_=second)


def _ranges(items: int, each: int) -> list[range]:
    size = max(each, -(-items // MOST_PARTS))
    return [range(start, min(start + size, items)) for start in range(0, items, size)]
