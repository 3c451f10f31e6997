"""Monitors and their alerts, as stored."""

import secrets
import time
from typing import Literal

import attrs
from sqlite_utils import Database, Migrations

from autocontext.errors import InputError
from autocontext.records import dumps, loads
from autocontext.store import Store, now

SCHEMA = Migrations("monitors")
Condition = Literal["score", "stall", "silence", "spend", "error", "completion", "feedback"]


@SCHEMA()
def v1_monitors(db: Database) -> None:
    db.executescript("""
        CREATE TABLE monitors_monitors (name TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE monitors_alerts (
            id TEXT PRIMARY KEY, monitor TEXT NOT NULL, subject TEXT NOT NULL, message TEXT NOT NULL, at TEXT NOT NULL,
            due REAL, attempts INTEGER NOT NULL, delivery TEXT NOT NULL, action TEXT NOT NULL, UNIQUE (monitor, subject)
        );
        CREATE INDEX monitors_alerts_due ON monitors_alerts (due) WHERE due IS NOT NULL;
    """)


@attrs.frozen(kw_only=True)
class Monitor:
    name: str
    on: Condition
    threshold: float
    below: bool
    scenario: str
    subject: str
    app: str
    webhook: str
    secret: str = attrs.field(repr=False)
    then: str
    folder: str
    """Where `then` was typed."""
    cooldown_hours: float
    read: int
    """How far in the journal, or for feedback where its count begins."""
    following: tuple[str, ...] = ()
    """The runs and missions that are not over yet."""


@attrs.frozen
class Alert:
    monitor: str
    subject: str
    message: str
    id: str = attrs.Factory(lambda: f"alert-{secrets.token_hex(8)}")
    at: str = attrs.Factory(now)
    due: float | None = None
    """When its webhook is to be tried next."""
    attempts: int = 0
    delivery: str = ""
    action: str = ""
    """The job that it queued, or why it did not."""


@attrs.frozen
class Monitors:
    store: Store

    def all(self) -> list[Monitor]:
        rows = self.store.read(SCHEMA).execute("SELECT record FROM monitors_monitors ORDER BY name").fetchall()
        return [loads(text, Monitor) for (text,) in rows]

    def get(self, name: str) -> Monitor | None:
        return next((one for one in self.all() if one.name == name), None)

    def save(self, monitor: Monitor) -> None:
        self.store.open(SCHEMA).execute("REPLACE INTO monitors_monitors VALUES (?, ?)", [monitor.name, dumps(monitor)])

    def remove(self, name: str) -> Monitor:
        if not (monitor := self.get(name)):
            raise InputError(f"There is no monitor {name!r}. `autoctx monitor list` shows them.")
        with self.store.transaction(SCHEMA) as db:
            db.execute("DELETE FROM monitors_monitors WHERE name = ?", [name])
            db.execute("DELETE FROM monitors_alerts WHERE monitor = ?", [name])
        return monitor

    def add_alert(self, alert: Alert) -> bool:
        """False if its monitor has told of that subject before."""
        row = attrs.asdict(alert)
        sql = f"INSERT OR IGNORE INTO monitors_alerts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
        return bool(self.store.open(SCHEMA).execute(sql, row).rowcount)

    def change(self, alert: Alert, **changes: object) -> None:
        self.store.open(SCHEMA).table("monitors_alerts").update(alert.id, changes)

    def alerts(self, name: str, limit: int) -> list[Alert]:
        """Newest first."""
        sql = "SELECT * FROM monitors_alerts WHERE ?1 IN ('', monitor) ORDER BY rowid DESC LIMIT ?2"
        return [Alert(**row) for row in self.store.read(SCHEMA).query(sql, [name, limit])]

    def claim_due(self, seconds: float) -> list[Alert]:
        """Those whose webhook is due, held for so long against other processes."""
        with self.store.transaction(SCHEMA) as db:
            due = [
                Alert(**row) for row in db.query("SELECT * FROM monitors_alerts WHERE due <= ? LIMIT 20", [time.time()])
            ]
            for alert in due:
                self.change(alert, due=time.time() + seconds)
        return due
