"""An append-only log for each session. Its JSON is in camelCase, as other tools read it."""

import json
import os
from collections import Counter
from typing import Any, Literal

import attrs

from autocontext.records import Json
from autocontext.redaction import without_secrets
from autocontext.sessions.schema import SCHEMA
from autocontext.store import Store, now

EventType = Literal[
    "prompt_submitted",
    "assistant_message",
    "shell_command",
    "tool_call",
    "child_task_started",
    "child_task_completed",
    "compaction",
]


def run_session_id(run_id: str) -> str:
    return f"run:{run_id}:runtime"


def new_id() -> str:
    return os.urandom(6).hex()


@attrs.frozen
class Summary:
    session_id: str
    parent_session_id: str
    task_id: str
    worker_id: str
    created_at: str
    updated_at: str
    event_count: int
    events: dict[str, int]
    """How many of each type."""

    def __str__(self) -> str:
        return f"{self.session_id}: {self.counts}"

    @property
    def counts(self) -> str:
        return ", ".join(f"{times:,} {kind.replace('_', ' ')}" for kind, times in self.events.items())


@attrs.frozen
class SessionLog:
    """It comes to exist with its first event."""

    store: Store
    id: str
    parent: str = ""
    task_id: str = ""
    worker_id: str = ""
    metadata: Json = attrs.Factory(dict)

    def append(self, kind: EventType, payload: Json) -> str:
        event_id, time, family = new_id(), now(), (self.parent, self.task_id, self.worker_id)
        text = json.dumps({key: without_secrets(v) if isinstance(v, str) else v for key, v in payload.items()})
        with self.store.transaction(SCHEMA) as db:
            db.conn.execute(
                "INSERT INTO runtime_sessions VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET updated_at = ?",
                [self.id, *family, json.dumps(self.metadata), time, time, time],
            )
            db.conn.execute(
                "INSERT INTO runtime_session_events SELECT ?1, coalesce(max(sequence) + 1, 0), ?2, ?3, ?4, ?5, ?6, "
                "?7, ?8 FROM runtime_session_events WHERE session_id = ?1",
                [self.id, event_id, kind, time, *family, text],
            )
        return event_id

    def prompted(self, prompt: str, role: str, cwd: str = "") -> Json:
        """Returns what `answered` needs."""
        shared = {"requestId": new_id(), "role": role, "cwd": cwd}
        return shared | {"promptEventId": self.append("prompt_submitted", {"prompt": prompt, **shared})}

    def answered(self, asked: Json, text: str, metadata: Json, error: str = "") -> None:
        failure = {"error": error, "isError": True} if error else {}
        self.append("assistant_message", {**asked, "text": text, "metadata": metadata, **failure})

    def child(self, session_id: str, task_id: str, worker_id: str) -> SessionLog:
        return SessionLog(self.store, session_id, self.id, task_id, worker_id)

    def descendants(self) -> list[str]:
        sql = "SELECT session_id FROM runtime_sessions WHERE parent_session_id = ?"
        children = [child for (child,) in self.store.read(SCHEMA).execute(sql, [self.id])]
        return [one for child in children for one in (child, *SessionLog(self.store, child).descendants())]

    def erase(self) -> None:
        """With its children's."""
        with self.store.transaction(SCHEMA) as db:
            sessions = [self.id, *self.descendants()]
            for table in ("runtime_sessions", "runtime_session_events"):
                db.conn.executemany(f"DELETE FROM {table} WHERE session_id = ?", zip(sessions))

    def summary(self) -> Summary | None:
        return next(iter(summaries(self.store, 1, self.id)), None)

    def event(self, sequence: int) -> Json | None:
        sql = "SELECT * FROM runtime_session_events WHERE session_id = ? AND sequence = ?"
        return next(map(_spelled, list(self.store.read(SCHEMA).query(sql, [self.id, sequence]))), None)

    def read(self) -> Json | None:
        db = self.store.read(SCHEMA)
        for row in db.query("SELECT * FROM runtime_sessions WHERE session_id = ?", [self.id]):
            events = db.query("SELECT * FROM runtime_session_events WHERE session_id = ? ORDER BY sequence", [self.id])
            return _spelled(row) | {"events": list(map(_spelled, events))}
        return None


def summaries(store: Store, limit: int, session_id: str | None = None) -> list[Summary]:
    """The latest first."""
    db, found = store.read(SCHEMA), []
    where, values = ("", []) if session_id is None else ("WHERE session_id = ?", [session_id])
    for row in list(
        db.query(f"SELECT * FROM runtime_sessions {where} ORDER BY updated_at DESC LIMIT ?", [*values, limit])
    ):
        del row["metadata_json"]
        sql = "SELECT event_type, count(*) FROM runtime_session_events WHERE session_id = ? GROUP BY 1"
        counts = Counter(dict(db.execute(sql, [row["session_id"]])))
        found.append(Summary(**row, event_count=counts.total(), events=dict(counts)))
    return found


def _spelled(row: dict[str, Any]) -> Json:
    def camel(name: str) -> str:
        first, *rest = name.removesuffix("_json").split("_")
        return first + "".join(map(str.title, rest))

    return {camel(name): json.loads(value) if name.endswith("_json") else value for name, value in row.items()}
