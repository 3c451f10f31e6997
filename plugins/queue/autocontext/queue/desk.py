"""A project's side of the queue: it sends jobs off, and takes in what they have made."""

import asyncio
import secrets
import shutil
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import attrs
from sqlite_utils import Database as Sqlite
from sqlite_utils import Migrations

from autocontext import Offer
from autocontext.app import App
from autocontext.calls import Directory
from autocontext.errors import AutoctxError, InputError
from autocontext.operations import Call, Operation
from autocontext.queue import parcels
from autocontext.queue.board import Board
from autocontext.queue.database import PARCELS
from autocontext.queue.performing import courier_of, paths_in, with_paths
from autocontext.queue.records import UNFINISHED, Job, Order, Outcome, Places, absolute, queue_url
from autocontext.queue.repeating import GOING_ON
from autocontext.queue.sharing import recall
from autocontext.records import Json, dumps, loads, structure
from autocontext.redaction import without_secrets
from autocontext.sessions import Journal
from autocontext.text import one_line
from autocontext.travel import Luggage

SCHEMA = Migrations("queue")
AT_ONCE = 500


@SCHEMA()
def v1_jobs(db: Sqlite) -> None:
    db.executescript("""
        CREATE TABLE queue_jobs (id TEXT PRIMARY KEY, subject TEXT NOT NULL, awaited INTEGER NOT NULL, outcome TEXT);
        CREATE INDEX queue_jobs_awaited ON queue_jobs (id) WHERE awaited;
    """)


@attrs.frozen
class Desk:
    call: Call
    board: Board

    async def submit(
        self, operation: Operation, arguments: Json, priority: int, browser_url: str, carry: Sequence[Path]
    ) -> Order:
        app, job_id = self.call.app, f"task-{secrets.token_hex(6)}"
        Directory(app).protect_keys()
        if arguments.get("api_key") or without_secrets(dumps(arguments)) != dumps(arguments):
            raise InputError("Keys never travel. Leave it out: a worker uses its own.")
        travels, name = bool(queue_url(app)), operation.op.name
        if name not in (able := app.plugins.offers("couriers", Offer)) and travels:
            raise InputError(f"`{name}` cannot be done on another machine. These can: {', '.join(able)}.")
        arguments = with_paths(
            operation, arguments | courier_of(self.call, operation, arguments).pinned(job_id), absolute
        )
        courier = courier_of(self.call, operation, arguments)
        for missing in (path for path in (*carry, *paths_in(courier.params)) if name in able and not path.exists()):
            raise InputError(f"There is no {missing}.")
        if courier.subject:
            await self._require_free(courier.subject)
        if travels:
            luggage = Luggage([*carry, *paths_in(courier.params)]) + await courier.needs()
            self.board.db.put(PARCELS, job=job_id, kind=parcels.OUTWARD, content=parcels.pack(app, luggage))
        order = Order(job_id, name, arguments, self.call.local, Places.of(app), travels, priority, browser_url)
        app.store.open(SCHEMA).execute("INSERT INTO queue_jobs VALUES (?, ?, 1, NULL)", [job_id, courier.subject])
        await asyncio.to_thread(self.board.post, order)
        return order

    def amend(self, job_id: str, changes: Json) -> None:
        order = self.board.find(job_id).order
        operation, arguments = self.call.app.operation(order.operation), self.board.arguments(order) | changes
        for name in sorted(changes.keys() - attrs.fields_dict(operation.params).keys()):
            raise InputError(f"{job_id} ({order.operation}) has no such ceiling as --{name.replace('_', '-')}.")
        operation.checked(arguments, self.call.app, local=True)
        self.board.db.put(PARCELS, job=job_id, kind=parcels.AMENDMENTS, content=dumps(arguments).encode())

    def require_no_stored_ceiling(self, job_id: str) -> None:
        """What goes on with earlier work takes no --max-cost to mean the one that it had."""
        order = self.board.find(job_id).order
        operation, arguments = self.call.app.operation(order.operation), self.board.arguments(order)
        if order.operation in GOING_ON or courier_of(self.call, operation, arguments).again():
            raise InputError(f"What {job_id} goes on with keeps its ceiling. Give it another with --max-cost.")

    def expect(self, job_id: str) -> None:
        self.call.app.store.open(SCHEMA).execute(
            "UPDATE queue_jobs SET awaited = 1, outcome = NULL WHERE id = ?", [job_id]
        )

    def is_ours(self, job_id: str) -> bool:
        return bool(self.call.app.store.read(SCHEMA).table("queue_jobs").count_where("id = ?", [job_id]))

    def awaited(self) -> list[str]:
        return [job for (job,) in self.call.app.store.read(SCHEMA).execute("SELECT id FROM queue_jobs WHERE awaited")]

    def as_it_stands(self, job: Job) -> Job:
        """Here its result may differ from what the worker made of it."""
        rows = self.call.app.store.read(SCHEMA).execute(
            "SELECT outcome FROM queue_jobs WHERE id = ? AND outcome != ''", [job.job_id]
        )
        return next((attrs.evolve(job, outcome=loads(text, Outcome)) for (text,) in rows), job)

    async def collect(self, only: str = "") -> None:
        """Take in each job of this project that has ended."""
        awaited = [job for job in self.awaited() if only in ("", job)]
        for some in batched(awaited, AT_ONCE, strict=False):
            states = self.board.states(list(some))
            ended = [job for job, (state, _) in states.items() if state not in UNFINISHED]
            for job in await asyncio.to_thread(self.board.jobs, workflow_ids=ended) if ended else ():
                try:
                    await self._take_in(job)
                except (AutoctxError, OSError) as error:
                    if only:
                        raise
                    self.call.listener.say(f"Could not take in {job.job_id}: {error}")

    async def _require_free(self, subject: str) -> None:
        db = self.call.app.store.read(SCHEMA)
        for (job_id,) in db.execute("SELECT id FROM queue_jobs WHERE awaited AND subject = ?", [subject]).fetchall():
            await self.collect(job_id)
            if job_id in self.awaited() and self.board.states([job_id]):
                raise InputError(f"{subject} is queued already, as {job_id}.")

    async def _take_in(self, job: Job) -> None:
        store, outcome = self.call.app.store, None
        with store.exclusively("queue", "Another process is taking jobs in.", patience=60):
            if not (ours := store.open(SCHEMA).table("queue_jobs").get(job.job_id))["awaited"]:
                return
            recall(self.board.db, job.order, store)
            if job.outcome and (parcel := self.board.parcel(job.job_id, parcels.HOMEWARD)):
                outcome = await self._delivered(job.order, job.outcome, parcel)
            facts = {
                "job_id": job.job_id,
                "operation": job.order.operation,
                "subject": ours["subject"],
                "status": job.state,
                "error": one_line(job.error, 400),
            }
            Journal(store).note("queue", f"job_{job.state}", facts)
            store.open(SCHEMA).execute(
                "UPDATE queue_jobs SET awaited = 0, outcome = ? WHERE id = ?", [outcome and dumps(outcome), job.job_id]
            )
        if job.outcome and job.order.travels:
            self.board.drop_parcels(job.job_id)

    async def _delivered(self, order: Order, outcome: Outcome, parcel: bytes) -> Outcome:
        app, operation = self.call.app, self.call.app.operation(order.operation)
        with TemporaryDirectory() as folder:
            parcels.unpack(parcel, order.places, under := Path(folder))
            with order.places.opened(under, app) as there:
                _copy_new(there, app)
                result = await courier_of(attrs.evolve(self.call, local=True), operation, order.arguments).deliver(
                    there, outcome.result
                )
        if result == outcome.result:
            return outcome
        kinds = get_args(operation.result) or [operation.result]
        changed = structure(result, kinds[0])
        return Outcome(result, changed.render(), changed.exit_code)


def _copy_new(there: App, here: App) -> None:
    for theirs, ours in (
        (there.runs_folder, here.runs_folder),
        (there.settings.knowledge_folder, here.settings.knowledge_folder),
    ):
        for file in theirs.rglob("*"):
            place = ours / file.relative_to(theirs)
            if file.is_file() and not (place.exists() or file.name.startswith(there.store.path.name)):
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, draft := place.with_name(f"{place.name}.part"))
                draft.replace(place)
