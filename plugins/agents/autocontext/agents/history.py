"""A session's messages, and the state of the tool calls that are under way, so that a restart loses neither."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Literal
from weakref import WeakValueDictionary

import attrs
from sqlite_utils import Database, Migrations

from autocontext.agents.policy import Approval
from autocontext.errors import InputError
from autocontext.models import Message, ToolCall
from autocontext.records import digest, dumps, loads
from autocontext.sessions import new_id
from autocontext.store import Store
from autocontext.text import estimate_tokens

SCHEMA = Migrations("agents")
CallState = Literal["new", "pending", "approved", "refused", "started", "done"]


@SCHEMA()
def v1_sessions(db: Database) -> None:
    db.executescript("""
        CREATE TABLE agents_sessions (
            id TEXT PRIMARY KEY, tenant TEXT NOT NULL, agent TEXT NOT NULL, summary TEXT NOT NULL DEFAULT '',
            first_kept INTEGER NOT NULL DEFAULT 0, native TEXT NOT NULL DEFAULT '', checkout TEXT NOT NULL DEFAULT ''
        );
        CREATE TABLE agents_messages (
            session TEXT NOT NULL, number INTEGER NOT NULL, message TEXT NOT NULL, PRIMARY KEY (session, number)
        );
        CREATE TABLE agents_calls (
            session TEXT NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL, tool TEXT NOT NULL,
            arguments TEXT NOT NULL, state TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (session, position)
        );
    """)


@attrs.define
class Histories:
    store: Store
    _turns: WeakValueDictionary[str, asyncio.Lock] = attrs.Factory(WeakValueDictionary)

    @asynccontextmanager
    async def holding(self, session: str, tenant: str, agent: str, *, named: bool) -> AsyncIterator[History]:
        """Tasks of one session take turns. Another process, which can only know a `named` one, is turned away."""
        async with self._turns.setdefault(session, asyncio.Lock()):
            self.store.open(SCHEMA)
            lock, busy = f"session-{digest(session)[:32]}", f"The session {session!r} is busy elsewhere."
            with self.store.exclusively(lock, busy) if named else nullcontext():
                yield self.open(session, tenant, agent)

    def open(self, session: str, tenant: str, agent: str) -> History:
        db = self.store.open(SCHEMA).conn
        db.execute(
            "INSERT OR IGNORE INTO agents_sessions (id, tenant, agent) VALUES (?, ?, ?)", [session, tenant, agent]
        )
        db.commit()
        sql = "SELECT tenant, agent, summary, first_kept, native, checkout FROM agents_sessions WHERE id = ?"
        owner, keeper, summary, first_kept, native, checkout = db.execute(sql, [session]).fetchone()
        if owner != tenant:
            raise InputError(f"The session {session!r} belongs to another tenant.")
        if keeper != agent:
            raise InputError(f"The session {session!r} is that of the agent {keeper!r}. Give {agent!r} another.")
        sql = "SELECT message FROM agents_messages WHERE session = ? AND number >= ? ORDER BY number"
        messages = [loads(text, Message) for (text,) in db.execute(sql, [session, first_kept])]
        return History(self.store, session, tenant, messages, summary, first_kept, native, checkout)

    def pending(self, agent: str, tenant: str) -> list[Approval]:
        sql = """
            SELECT calls.id, session, tool, arguments, tenant FROM agents_calls calls
            JOIN agents_sessions sessions ON sessions.id = session
            WHERE state = 'pending' AND agent = ? AND tenant = ? ORDER BY calls.rowid"""
        return [Approval(*row) for row in self.store.read(SCHEMA).execute(sql, [agent, tenant])]

    def decide(self, approval: Approval, approved: bool) -> bool:
        """False if someone else was first."""
        sql = "UPDATE agents_calls SET state = ? WHERE session = ? AND id = ? AND state = 'pending'"
        state = "approved" if approved else "refused"
        return bool(self.store.open(SCHEMA).execute(sql, [state, approval.session, approval.id]).rowcount)


@attrs.define
class History:
    store: Store
    id: str
    tenant: str
    messages: list[Message]
    """Those since the summary."""
    summary: str
    first_kept: int
    native: str
    """The session that an agent's own program keeps, as `provider id`."""
    checkout: str
    """The worktree of a task that has not ended, as JSON."""
    tokens: int = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.tokens = sum(map(size_of, self.messages))

    @property
    def unanswered(self) -> tuple[ToolCall, ...]:
        return self.messages[-1].tool_calls if self.messages else ()

    def add(self, *messages: Message) -> None:
        """Whatever calls were under way are over."""
        numbered = enumerate(messages, self.first_kept + len(self.messages))
        with self.store.transaction(SCHEMA) as db:
            db.conn.executemany(
                "INSERT INTO agents_messages VALUES (?, ?, ?)", [(self.id, n, dumps(m)) for n, m in numbered]
            )
            db.conn.execute("DELETE FROM agents_calls WHERE session = ?", [self.id])
        self.messages += messages
        self.tokens += sum(map(size_of, messages))

    def calls(self) -> Sequence[tuple[CallState, str]]:
        """The state and the result of each unanswered call."""
        sql = "SELECT position, state, result FROM agents_calls WHERE session = ?"
        known = {position: (state, result) for position, state, result in self._db.conn.execute(sql, [self.id])}
        return [known.get(position, ("new", "")) for position in range(len(self.unanswered))]

    def mark(self, position: int, state: CallState, result: str = "") -> Approval:
        call = self.unanswered[position]
        sql = """
            INSERT INTO agents_calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT DO UPDATE SET state = ?6, result = ?7 RETURNING id"""
        with self.store.transaction(SCHEMA) as db:
            [(approval,)] = db.conn.execute(
                sql, [self.id, position, new_id(), call.name, call.arguments, state, result]
            ).fetchall()
        return Approval(approval, self.id, call.name, call.arguments, self.tenant)

    def compact(self, dropped: int, summary: str) -> None:
        """The messages stay in the store, and are no longer sent."""
        self.summary, self.first_kept, self.messages = summary, self.first_kept + dropped, self.messages[dropped:]
        self.tokens = sum(map(size_of, self.messages))
        self.save()

    def save(self) -> None:
        sql = "UPDATE agents_sessions SET (summary, first_kept, native, checkout) = (?, ?, ?, ?) WHERE id = ?"
        self._db.execute(sql, [self.summary, self.first_kept, self.native, self.checkout, self.id])

    def erase(self, *children: str) -> None:
        with self.store.transaction(SCHEMA) as db:
            for table, column in (("sessions", "id"), ("messages", "session"), ("calls", "session")):
                db.conn.executemany(f"DELETE FROM agents_{table} WHERE {column} = ?", zip((self.id, *children)))

    @property
    def _db(self) -> Database:
        return self.store.open(SCHEMA)


def size_of(message: Message) -> int:
    return estimate_tokens(message.content + "".join(call.arguments for call in message.tool_calls)) + 5
