"""Channels in a SQLite file. Every group of workers gets each message, and one of the group works on it."""

import time
from collections.abc import Iterable

import attrs
from sqlite_utils import Database, Migrations

from autocontext.redaction import without_secrets
from autocontext.store import Store

SCHEMA = Migrations("flows_topics")
MOST_ATTEMPTS = 3


@SCHEMA()
def v1_topics(db: Database) -> None:
    db.executescript("""
        CREATE TABLE flows_messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, text TEXT NOT NULL, hops INTEGER NOT NULL
        );
        CREATE INDEX flows_messages_by_topic ON flows_messages (topic, id);
        CREATE TABLE flows_deliveries (
            worker TEXT NOT NULL, topic TEXT NOT NULL, message INTEGER NOT NULL, state TEXT NOT NULL,
            attempts INTEGER NOT NULL, held_until REAL NOT NULL, error TEXT NOT NULL,
            PRIMARY KEY (worker, topic, message)
        );
        CREATE INDEX flows_open_deliveries ON flows_deliveries (worker, topic, held_until) WHERE state = 'open';
    """)


@attrs.frozen
class Delivery:
    worker: str
    topic: str
    message: int
    attempts: int
    text: str
    hops: int
    error: str = ""


@attrs.frozen
class Topics:
    store: Store
    lease_seconds: float

    def publish(self, topic: str, text: str, hops: int = 0) -> None:
        with self.store.transaction(SCHEMA) as db:
            db.conn.execute("INSERT INTO flows_messages VALUES (NULL, ?, ?, ?)", [topic, without_secrets(text), hops])

    def read(self, topic: str) -> list[str]:
        return [
            text for (text,) in self._db.execute("SELECT text FROM flows_messages WHERE topic = ? ORDER BY id", [topic])
        ]

    def claim(self, worker: str, topic: str) -> Delivery | None:
        """One whose holder has died or failed, or else the next."""
        group, now = [worker, topic], time.time()
        with self.store.transaction(SCHEMA) as db:
            lapsed = "worker = ? AND topic = ? AND state = 'open' AND held_until <= ?"
            db.execute(
                f"UPDATE flows_deliveries SET state = 'failed' WHERE {lapsed} AND attempts >= ?",
                [*group, now, MOST_ATTEMPTS],
            )
            found = db.execute(f"SELECT min(message) FROM flows_deliveries WHERE {lapsed}", [*group, now]).fetchone()[0]
            if not (message := found or self._next(worker, topic)):
                return None
            sql = """
                INSERT INTO flows_deliveries VALUES (?1, ?2, ?3, 'open', 1, ?4, 'Its worker died.')
                ON CONFLICT DO UPDATE SET attempts = attempts + 1, held_until = ?4 RETURNING attempts"""
            [(attempts,)] = db.execute(sql, [*group, message, now + self.lease_seconds]).fetchall()
            text, hops = db.execute("SELECT text, hops FROM flows_messages WHERE id = ?", [message]).fetchone()
        return Delivery(worker, topic, message, attempts, text, hops)

    def renew(self, held: Delivery) -> None:
        self._update(held, "held_until = ?", time.time() + self.lease_seconds)

    def finish(self, held: Delivery, output: str, topics: Iterable[str]) -> None:
        """Published once, however often it was worked on."""
        with self.store.transaction(SCHEMA):
            for topic in topics if self._update(held, "state = ?", "done") else ():
                self.publish(topic, output, held.hops + 1)

    def fail(self, held: Delivery, error: str, *, for_good: bool = False) -> None:
        state = "failed" if for_good or held.attempts >= MOST_ATTEMPTS else "open"
        self._update(held, "held_until = 0, error = ?, state = ?", error, state)

    def release(self, held: Delivery) -> None:
        self._update(held, "held_until = ?, attempts = attempts - 1", 0)

    def has_work(self, worker: str, topic: str) -> bool:
        sql = "SELECT 1 FROM flows_deliveries WHERE worker = ? AND topic = ? AND state = 'open'"
        return bool(self._db.execute(sql, [worker, topic]).fetchone() or self._next(worker, topic))

    def failed(self) -> list[Delivery]:
        sql = """
            SELECT worker, deliveries.topic, message, attempts, text, hops, error FROM flows_deliveries deliveries
            JOIN flows_messages ON id = message WHERE state = 'failed' ORDER BY id"""
        return [Delivery(*row) for row in self._db.execute(sql)]

    def _next(self, worker: str, topic: str) -> int | None:
        sql = """
            SELECT min(id) FROM flows_messages WHERE topic = ?2
            AND id > (SELECT coalesce(max(message), 0) FROM flows_deliveries WHERE worker = ?1 AND topic = ?2)"""
        found: int | None = self._db.execute(sql, [worker, topic]).fetchone()[0]
        return found

    def _update(self, held: Delivery, changes: str, *values: object) -> bool:
        """Not if another worker has taken it over."""
        sql = f"""
            UPDATE flows_deliveries SET {changes}
            WHERE (worker, topic, message, attempts, state) = (?, ?, ?, ?, 'open')"""
        return bool(self._db.execute(sql, [*values, held.worker, held.topic, held.message, held.attempts]).rowcount)

    @property
    def _db(self) -> Database:
        return self.store.open(SCHEMA)
