"""One numbered sequence of what happens in a project, whichever process it happens in."""

import json

import attrs

from autocontext.records import Json
from autocontext.redaction import without_secrets
from autocontext.sessions.schema import SCHEMA
from autocontext.store import Store, now


@attrs.frozen
class Envelope:
    v: int
    seq: int
    ts: str
    channel: str
    event: str
    payload: Json


@attrs.frozen
class Journal:
    store: Store

    def note(self, channel: str, event: str, payload: Json) -> None:
        sql = "INSERT INTO sessions_journal (ts, channel, event, payload) VALUES (?, ?, ?, ?)"
        self.store.open(SCHEMA).execute(sql, [now(), channel, event, without_secrets(json.dumps(payload))])

    @property
    def latest(self) -> int:
        return int(self.store.read(SCHEMA).execute("SELECT coalesce(max(seq), 0) FROM sessions_journal").fetchone()[0])

    def after(self, seq: int, limit: int) -> list[Envelope]:
        sql = "SELECT seq, ts, channel, event, payload FROM sessions_journal WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = self.store.read(SCHEMA).execute(sql, [seq, limit]).fetchall()
        return [Envelope(1, seq, ts, channel, event, json.loads(payload)) for seq, ts, channel, event, payload in rows]
