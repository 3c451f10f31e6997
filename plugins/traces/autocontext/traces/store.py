"""The stored traces. Feedback has a table of its own, since it comes later."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import attrs
import msgspec
from sqlite_utils import Database, Migrations

from autocontext.errors import InputError
from autocontext.operations import param
from autocontext.production_traces import Trace, timestamp
from autocontext.records import Json, digest
from autocontext.store import Store, now

SCHEMA = Migrations("traces")
OUR_REF, BEST_RATING = "autoctx:", 5
CORRECTING = ("correction", "edit")
_HAS_FEEDBACK = "id IN (SELECT trace FROM traces_feedback)"


@SCHEMA()
def v1_traces(db: Database) -> None:
    db.executescript("""
        CREATE TABLE traces_traces (
            id TEXT NOT NULL UNIQUE, started TEXT NOT NULL, app TEXT NOT NULL, environment TEXT NOT NULL,
            model TEXT NOT NULL, label TEXT NOT NULL, user TEXT, response TEXT, tokens_in INTEGER NOT NULL,
            tokens_out INTEGER NOT NULL, cost REAL, latency REAL NOT NULL, trace TEXT NOT NULL
        );
        CREATE INDEX traces_by_time ON traces_traces (started);
        CREATE INDEX traces_by_response ON traces_traces (response) WHERE response IS NOT NULL;
        CREATE TABLE traces_feedback (
            place INTEGER PRIMARY KEY AUTOINCREMENT, -- Readers keep their place, so none is used again after a prune.
            trace TEXT NOT NULL, digest TEXT NOT NULL, feedback TEXT NOT NULL, UNIQUE (trace, digest)
        );
        CREATE TABLE traces_pruned (id TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE traces_files (path TEXT PRIMARY KEY, state TEXT NOT NULL, traces INTEGER NOT NULL);
    """)


@SCHEMA()
def v2_copies(db: Database) -> None:
    db.execute("CREATE TABLE traces_copies (path BLOB PRIMARY KEY) WITHOUT ROWID")


@attrs.frozen(kw_only=True)
class Selection:
    app: str | None = param("Only this application's.", None, metavar="ID")
    env: str | None = param("Only this environment's.", None, metavar="TAG")
    model: str | None = param("Only this model's.", None, metavar="NAME")
    outcome: Literal["success", "failure", "partial", "unknown"] | None = param("Only those that ended so.", None)
    since: str | None = param("From this time (UTC), or from so many days ago, as in 7d.", None, metavar="TIME")
    until: str | None = param("Before this time.", None, metavar="TIME")
    user: tuple[str, ...] = param("Only those of the user with this id.", (), metavar="ID")
    user_hash: str | None = param("Only this user's.", None, metavar="HASH")
    containing: str | None = param("Only those with this text in a message.", None, metavar="TEXT")
    with_feedback: bool = param("Only those with feedback.", False)

    def __attrs_post_init__(self) -> None:
        """An empty shell variable must not select everyone."""
        for name in attrs.fields_dict(Selection):
            if getattr(self, name) in ("", ("",)) or len(self.user) > 1:
                raise InputError("Give one --user." if len(self.user) > 1 else f"--{name.replace('_', '-')} is empty.")

    @property
    def where(self) -> tuple[str, list[str]]:
        conditions = {
            "app = ?": self.app,
            "environment = ?": self.env,
            "model = ?": self.model,
            "label = ?": self.outcome,
            "started >= ?": self.since and moment(self.since),
            "started < ?": self.until and moment(self.until),
            "user = ?": self.user_hash,
            "EXISTS (SELECT 1 FROM json_each(traces_traces.trace, '$.messages') "
            "WHERE instr(lower(json_extract(value, '$.content')), lower(?)))": self.containing,
        }
        given = {sql: value for sql, value in conditions.items() if value}
        return " AND ".join([_HAS_FEEDBACK if self.with_feedback else "1", *given]), list(given.values())


def moment(text: str) -> str:
    try:
        if days := {"d": 1, "h": 1 / 24}.get(text[-1].lower()):
            return now(days_ago=days * float(text[:-1]))
        given = datetime.fromisoformat(text)
        return timestamp(given if given.tzinfo else datetime.fromisoformat(f"{given}Z"))
    except (ValueError, OverflowError) as error:
        raise InputError(f"A time is like 2026-04-17, 2026-04-17T12:00, 12h or 7d, not {text!r}.") from error


@attrs.frozen
class Traces:
    """It stores what it is given: redact first."""

    store: Store

    def known(self, ids: Collection[str]) -> set[str]:
        """Those that are stored, or once were."""
        among = "WHERE id IN (SELECT value FROM json_each(?1))"
        sql = f"SELECT id FROM traces_traces {among} UNION ALL SELECT id FROM traces_pruned {among}"
        return {found for (found,) in self.store.read(SCHEMA).execute(sql, [json.dumps(list(ids))])}

    def add(self, traces: Sequence[Trace]) -> int:
        """How many were new. One that is known may still bring new feedback."""
        with self.store.transaction(SCHEMA) as db:
            known = self.known([trace["traceId"] for trace in traces])
            rows = (_row(trace) for trace in traces if trace["traceId"] not in known)
            added = db.conn.executemany(f"INSERT OR IGNORE INTO traces_traces VALUES ({'?, ' * 12}?)", rows).rowcount
            for trace in traces:
                for given in trace["feedbackRefs"]:
                    self.add_feedback(trace["traceId"], given)
        return added

    def add_feedback(self, trace_id: str, feedback: Json) -> None:
        sql = "INSERT OR IGNORE INTO traces_feedback SELECT NULL, id, ?, ? FROM traces_traces WHERE id = ?"
        self.store.open(SCHEMA).execute(sql, [digest(feedback)[:16], json.dumps(feedback), trace_id])

    def feedback_after(self, place: int, marked: str) -> list[tuple[int, Json, Json]]:
        """In the order it came: its place, itself, and what its trace's metadata has under `marked`."""
        sql = """
            SELECT place, feedback, json_extract(traces_traces.trace, ?)
            FROM traces_feedback CROSS JOIN traces_traces ON traces_feedback.trace = id
            WHERE place > ? ORDER BY place"""
        rows = self.store.read(SCHEMA).execute(sql, [f"$.metadata.{marked}", place]).fetchall()
        return [(at, json.loads(given), json.loads(mark or "{}")) for at, given, mark in rows]

    @property
    def feedback_mark(self) -> int:
        """The place of the latest."""
        return int(self.store.read(SCHEMA).execute("SELECT max(place) FROM traces_feedback").fetchone()[0] or 0)

    def latest_verdicts(self, place: int, most: int, app: str) -> list[tuple[int, float]]:
        """Each user's last since a place, newest first: its own place, and its score."""
        sql = """
            SELECT place, feedback, coalesce(user, id) FROM traces_feedback
            CROSS JOIN traces_traces ON traces_feedback.trace = id
            WHERE place > ? AND ? IN ('', app) ORDER BY place DESC LIMIT ?"""
        found: dict[str, tuple[int, float]] = {}
        for at, given, user in self.store.read(SCHEMA).execute(sql, [place, app, 20 * most]).fetchall():
            if len(found) < most and (score := score_of(json.loads(given))) is not None:
                found.setdefault(user, (at, score))
        return list(found.values())

    def find(self, name: str) -> str | None:
        """The id of the trace with this id, or with this id of the provider's reply."""
        sql = "SELECT id FROM traces_traces WHERE id = upper(?1) OR response = ?1 LIMIT 2"
        found = [row for (row,) in self.store.read(SCHEMA).execute(sql, [name])]
        if len(found) > 1:
            raise InputError(f"Several traces have the reply {name!r}. Give a trace's own id.")
        return next(iter(found), None)

    def get(self, name: str) -> Trace:
        if not (trace_id := self.find(name)):
            raise InputError(f"There is no trace {name!r}. If it is new, run `autoctx traces ingest` first.")
        return next(self._select("id = ?", [trace_id], "started"))

    def oldest_first(self, selection: Selection) -> Iterator[Trace]:
        return self._select(*selection.where, "started, traces_traces.rowid")

    def newest_first(self, selection: Selection) -> Iterator[Trace]:
        return self._select(*selection.where, "started DESC, traces_traces.rowid DESC")

    def query(self, columns: str, selection: Selection, rest: str = "") -> list[Any]:
        where, values = selection.where
        sql = f"SELECT {columns} FROM traces_traces WHERE {where} {rest}"
        return self.store.read(SCHEMA).execute(sql, values).fetchall()

    def delete(self, selection: Selection) -> None:
        """Their ids are kept, so that ingesting the same files again does not bring them back."""
        where, values = selection.where
        self.store.open(SCHEMA).execute("PRAGMA secure_delete = ON")
        with self.store.transaction(SCHEMA) as db:
            db.execute(f"INSERT INTO traces_pruned SELECT id FROM traces_traces WHERE {where}", values)
            db.execute(f"DELETE FROM traces_traces WHERE {where}", values)
            db.execute("DELETE FROM traces_feedback WHERE trace IN traces_pruned")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def is_pruned(self, trace_id: str) -> bool:
        return bool(self.store.read(SCHEMA).execute("SELECT 1 FROM traces_pruned WHERE id = ?", [trace_id]).fetchone())

    def note_copy(self, path: Path) -> None:
        """A file that traces were read from or written to, so that a prune can name it."""
        self.store.open(SCHEMA).execute("INSERT OR IGNORE INTO traces_copies VALUES (?)", [os.fsencode(path.resolve())])

    def copies(self) -> list[Path]:
        rows = self.store.read(SCHEMA).execute("SELECT path FROM traces_copies").fetchall()
        return [file for (path,) in rows if (file := Path(os.fsdecode(path))).is_file()]

    def read_whole(self, path: Path, state: str) -> int | None:
        """The number of traces in a file, if all were stored and it has not changed since."""
        sql = "SELECT traces FROM traces_files WHERE path = ? AND state = ?"
        rows = self.store.read(SCHEMA).execute(sql, [ascii(str(path.absolute())), state])
        return next((int(traces) for (traces,) in rows), None)

    def note_read_whole(self, path: Path, state: str, traces: int) -> None:
        sql = "REPLACE INTO traces_files VALUES (?, ?, ?)"
        self.store.open(SCHEMA).execute(sql, [ascii(str(path.absolute())), state, traces])

    def _select(self, where: str, values: Sequence[str], order: str) -> Iterator[Trace]:
        sql = f"""
            SELECT traces_traces.trace, feedback FROM traces_traces
            LEFT JOIN traces_feedback ON traces_feedback.trace = id
            WHERE {where} ORDER BY {order}, place"""
        for text, rows in groupby(self.store.read(SCHEMA).execute(sql, values), key=lambda row: row[0]):
            given = (json.loads(feedback) for _, feedback in rows if feedback)
            in_order = sorted(given, key=lambda feedback: datetime.fromisoformat(feedback["submittedAt"].upper()))
            yield msgspec.json.decode(text) | {"feedbackRefs": in_order}


def score_of(feedback: Json) -> float | None:
    """From 0 to 1. A reply that needed a correction was wrong, and another's ratings are on a scale that is unknown."""
    kind, score = feedback["kind"], feedback.get("score")
    if kind == "rating" and feedback["ref"].startswith(OUR_REF):
        return float(feedback["score"] - 1) / (BEST_RATING - 1)
    return float(score > 0) if kind == "thumbs" and score is not None else 0.0 if kind in CORRECTING else None


def _row(trace: Trace) -> tuple[object, ...]:
    env, usage, response = trace["env"], trace["usage"], trace.get("metadata", {}).get("responseId")
    return (
        trace["traceId"],
        timestamp(datetime.fromisoformat(trace["timing"]["startedAt"].upper())),
        env["appId"],
        env["environmentTag"],
        trace["model"],
        trace.get("outcome", {}).get("label", "unknown"),
        trace.get("session", {}).get("userIdHash"),
        response if isinstance(response, str) else None,
        usage["tokensIn"],
        usage["tokensOut"],
        usage.get("estimatedCostUsd"),
        trace["timing"]["latencyMs"],
        msgspec.json.encode(trace | {"feedbackRefs": []}).decode(),
    )
