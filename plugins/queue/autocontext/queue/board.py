"""The jobs that are queued, and the seats that take them."""

import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import attrs
import sqlalchemy as sa

from autocontext.errors import InputError
from autocontext.queue.database import ACCOUNTS, CALLS, PARCELS, SEATS, VERSION, Database
from autocontext.queue.parcels import AMENDMENTS, BEGUN
from autocontext.queue.records import JOBS, PARTS, UNFINISHED, Job, Order, Outcome, State
from autocontext.records import Json, structure, unstructure

WORKFLOW = "job"
STALE_SECONDS = 15
"""A seat that has been silent for so long is taken for dead."""
MOST_PRIORITY = 1_000_000
MOST_TAKEOVERS = 5
_STATES: dict[str, State] = {
    "ENQUEUED": "pending",
    "PENDING": "running",
    "SUCCESS": "completed",
    "ERROR": "failed",
    "MAX_RECOVERY_ATTEMPTS_EXCEEDED": "failed",
    "CANCELLED": "canceled",
}


@attrs.frozen
class Board:
    db: Database

    def post(self, order: Order) -> None:
        """One with a known id is left as it is."""
        options: Any = {
            "workflow_name": WORKFLOW,
            "workflow_id": order.id,
            "queue_name": PARTS if order.part else JOBS,
            "app_version": str(VERSION),
            "priority": MOST_PRIORITY + 1 - order.priority,  # In DBOS, the lowest goes first.
        }
        self.db.ask(lambda client: client.enqueue(options, unstructure(order)))

    def find(self, job_id: str) -> Job:
        for job in self.jobs(workflow_ids=[job_id], queue_name=JOBS):
            return job
        raise InputError(f"There is no job {job_id!r}. `autoctx queue list` shows them.")

    def latest(self, limit: int, state: State | None) -> list[Job]:
        wanted = [theirs for theirs, ours in _STATES.items() if state in (None, ours)]
        return self.jobs(queue_name=JOBS, status=wanted, limit=limit, sort_desc=True)

    def jobs(self, **chosen: Any) -> list[Job]:
        found = self.db.ask(lambda client: client.list_workflows(**chosen))
        doing = dict(self.db.run(sa.select(SEATS.c.job, SEATS.c.activity)))
        return [_job(one, doing.get(one.workflow_id, "")) for one in found]

    def states(self, ids: Collection[str]) -> dict[str, tuple[State, str]]:
        """With the seat that has each."""
        rows = self.db.workflows.c
        found = self.db.run(
            sa.select(rows.workflow_uuid, rows.status, rows.executor_id).where(rows.workflow_uuid.in_(ids))
        )
        return {job: (_STATES[status], seat) for job, status, seat in found}

    def counts(self) -> dict[State, int]:
        rows, counts = self.db.workflows.c, dict.fromkeys(_STATES.values(), 0)
        for status, number in self.db.run(
            sa.select(rows.status, sa.func.count()).where(rows.queue_name == JOBS).group_by(rows.status)
        ):
            counts[_STATES[status]] += number
        return counts

    def waiting(self, queues: Sequence[str]) -> str:
        """The first of these that has something to take."""
        rows = self.db.workflows.c
        asked = (sa.exists().where(rows.queue_name == name, rows.status == "ENQUEUED") for name in queues)
        return next((name for name, some in zip(queues, self.db.run(sa.select(*asked))[0], strict=True) if some), "")

    def cancel(self, job_id: str) -> None:
        """With its parts."""
        self.db.ask(lambda client: client.cancel_workflow(job_id))
        self.cancel_parts(job_id)

    def cancel_parts(self, job_id: str) -> None:
        parts = self.jobs(workflow_id_prefix=f"{job_id}.", status=["ENQUEUED", "PENDING"])
        self.db.ask(lambda client: client.cancel_workflows([part.job_id for part in parts]))

    def mark_begun(self, job_id: str) -> None:
        self.db.put(PARCELS, job=job_id, kind=BEGUN, content=b"")

    def has_begun(self, job_id: str) -> bool:
        return self.parcel(job_id, BEGUN) is not None

    def retry(self, job_id: str) -> None:
        self.db.run(PARCELS.delete().where(PARCELS.c.job == job_id, PARCELS.c.kind == BEGUN))
        queue = PARTS if "." in job_id else JOBS
        self.db.ask(lambda client: client.rewind_workflow(job_id, queue_name=queue))

    def ended(self, before: str) -> list[str]:
        over = [name for name, state in _STATES.items() if state not in UNFINISHED]
        return self._ids(queue_name=JOBS, status=over, completed_before=before)

    def delete(self, job_ids: Collection[str]) -> None:
        """With their parts."""
        jobs = set(job_ids)
        parts = [part for part in self._ids(queue_name=PARTS) if part.partition(".")[0] in jobs]
        for job_id in jobs:
            for table in (PARCELS, CALLS):
                self.db.run(table.delete().where(table.c.job == job_id))
            self.db.run(ACCOUNTS.delete().where(ACCOUNTS.c.id.startswith(job_id)))
        self.db.ask(lambda client: client.delete_workflows([*jobs, *parts]))

    def _ids(self, **chosen: Any) -> list[str]:
        found = self.db.ask(lambda client: client.list_workflows(load_input=False, load_output=False, **chosen))
        return [one.workflow_id for one in found]

    def parcel(self, job_id: str, *kinds: str) -> bytes | None:
        """The first of these kinds that there is."""
        for kind in kinds:
            for (content,) in self.db.run(
                sa.select(PARCELS.c.content).where(PARCELS.c.job == job_id, PARCELS.c.kind == kind)
            ):
                return bytes(content)
        return None

    def arguments(self, order: Order) -> Json:
        """As retries have amended them."""
        return json.loads(amended) if (amended := self.parcel(order.job, AMENDMENTS)) else order.arguments

    def drop_parcels(self, job_id: str) -> None:
        self.db.run(PARCELS.delete().where(PARCELS.c.job == job_id))

    def seats(self, *, alive: bool) -> list[str]:
        fresh = SEATS.c.seen > self.db.now - STALE_SECONDS
        return [seat for (seat,) in self.db.run(sa.select(SEATS.c.id).where(fresh if alive else ~fresh))]

    def give_up(self, seat: str) -> None:
        """Its jobs are then taken over at once."""
        self.db.run(SEATS.update().where(SEATS.c.id == seat).values(seen=0))


def _job(found: Any, activity: str) -> Job:
    order, state = structure(found.input["args"][0], Order), _STATES[found.status]
    killing = found.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
    return Job(
        order=order,
        state=state,
        queued_at=datetime.fromtimestamp(found.created_at / 1000, UTC).isoformat(timespec="seconds"),
        worker=found.executor_id or "",
        activity=activity if state == "running" else "",
        error=f"Its worker died {MOST_TAKEOVERS + 1} times."
        if killing
        else str(getattr(found.error, "message", found.error) or ""),
        outcome=structure(found.output, Outcome) if found.output else None,
    )
