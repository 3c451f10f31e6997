"""The durable record of every paid call: the cache, the resume point and the bill."""

import itertools
from collections.abc import Collection, Sequence
from typing import Protocol

import attrs
from sqlite_utils import Database, Migrations

from autocontext.models import Reply, Usage
from autocontext.records import Json, dumps, loads
from autocontext.store import Store, now
from autocontext.text import count

SCHEMA = Migrations("calls")


@SCHEMA()
def v1_ledger(db: Database) -> None:
    db.execute("""
        CREATE TABLE calls_ledger (
            id INTEGER PRIMARY KEY, account TEXT NOT NULL, request TEXT NOT NULL, role TEXT NOT NULL,
            model TEXT NOT NULL, sent_at TEXT NOT NULL, cost_usd REAL, tokens_in INTEGER NOT NULL DEFAULT 0,
            tokens_out INTEGER NOT NULL DEFAULT 0, cache_read INTEGER NOT NULL DEFAULT 0, reply TEXT
        )""")
    db.table("calls_ledger").create_index(["request"])
    db.table("calls_ledger").create_index(["account"])


@attrs.frozen
class Bill:
    calls: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float | None = 0.0
    """None when any call's price is unknown."""
    unanswered: int = 0
    """Calls that were sent and never came back. They count as paid, at the most they could have cost."""
    cache_read: int = 0
    """Of `tokens_in`."""
    known_usd: float = 0.0
    """When `cost_usd` is unknown, what the ledger's other calls cost."""

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.4f}" if self.cost_usd else "$0"
        lost = f" ({self.unanswered} unanswered)" if self.unanswered else ""
        cached = f" ({self.cache_read:,} cached)" if self.cache_read else ""
        tokens = f"{self.tokens_in:,} tokens in{cached}, {self.tokens_out:,} out"
        if self.calls > self.unanswered and not self.tokens_in:
            tokens, cost = "tokens not reported", f"at most {cost}" if self.cost_usd else cost
        return f"{count(self.calls, 'call')}{lost}, {tokens}, {cost}"


@attrs.frozen
class Charge:
    account: str
    request: str
    """The hash of the request and of where it goes."""
    role: str
    model: str
    most_usd: float | None


class Ledger(Protocol):
    @property
    def remembers(self) -> bool:
        """Whether `recall` ever finds anything."""

    def recall(self, request: str) -> Reply | None: ...

    def open(self, charge: Charge) -> int:
        """Record a call before it is sent, so that a crash cannot hide it."""

    def settle(self, entry: int, reply: Reply) -> None: ...

    def void(self, entry: int) -> None:
        """The provider turned the call away without working on it."""

    def bill(self, account: str) -> Bill: ...


class Tally:
    """A ledger of one account that keeps only its bill, and only in memory."""

    remembers = False

    def __init__(self) -> None:
        self._entries = itertools.count()
        self._open: dict[int, float | None] = {}
        self._answered, self._usage = 0, Usage()
        self._usd: float | None = 0.0

    def recall(self, request: str) -> None:
        return None

    def open(self, charge: Charge) -> int:
        self._open[entry := next(self._entries)] = charge.most_usd
        return entry

    def settle(self, entry: int, reply: Reply) -> None:
        del self._open[entry]
        self._answered, self._usage = self._answered + 1, self._usage + reply.usage
        self._usd = total_cost([self._usd, reply.cost_usd])

    def void(self, entry: int) -> None:
        del self._open[entry]

    def bill(self, account: str) -> Bill:
        usage, held = self._usage, list(self._open.values())
        usd = total_cost([self._usd, *held])
        return Bill(self._answered + len(held), usage.tokens_in, usage.tokens_out, usd, len(held), usage.cache_read)


def total_cost(costs: Sequence[float | None]) -> float | None:
    """Unknown if any part is."""
    return None if None in costs else sum(cost or 0.0 for cost in costs)


@attrs.frozen
class SqliteLedger:
    store: Store
    remembers = True

    def recall(self, request: str) -> Reply | None:
        sql = "SELECT reply FROM calls_ledger WHERE request = ? AND reply IS NOT NULL ORDER BY id LIMIT 1"
        row = self.store.open(SCHEMA).execute(sql, [request]).fetchone()
        return loads(row[0], Reply) if row else None

    def open(self, charge: Charge) -> int:
        cursor = self.store.open(SCHEMA).execute(
            "INSERT INTO calls_ledger (account, request, role, model, sent_at, cost_usd) VALUES (?, ?, ?, ?, ?, ?)",
            [charge.account, charge.request, charge.role, charge.model, now(), charge.most_usd],
        )
        assert cursor.lastrowid is not None
        return cursor.lastrowid

    def settle(self, entry: int, reply: Reply) -> None:
        self.store.open(SCHEMA).execute(
            "UPDATE calls_ledger SET (reply, cost_usd, tokens_in, tokens_out, cache_read) = (?,?,?,?,?) WHERE id = ?",
            [
                dumps(reply),
                reply.cost_usd,
                reply.usage.tokens_in,
                reply.usage.tokens_out,
                reply.usage.cache_read,
                entry,
            ],
        )

    def void(self, entry: int) -> None:
        self.store.open(SCHEMA).execute("DELETE FROM calls_ledger WHERE id = ?", [entry])

    def bill(self, account: str) -> Bill:
        sql = """
            SELECT count(*), total(tokens_in), total(tokens_out), total(cost_usd), count(cost_usd), count(reply),
                total(cache_read)
            FROM calls_ledger WHERE account = ?"""
        row = self.store.read(SCHEMA).execute(sql, [account]).fetchone()
        calls, tokens_in, tokens_out, cost, priced, answered, cached = row
        bill = Bill(calls, int(tokens_in), int(tokens_out), cost, calls - answered, int(cached))
        return bill if priced == calls else attrs.evolve(bill, cost_usd=None, known_usd=cost)

    def settled_usd(self, account: str) -> float:
        """Without what is held for calls in flight."""
        sql = "SELECT total(cost_usd) FROM calls_ledger WHERE account = ? AND reply IS NOT NULL"
        return float(self.store.read(SCHEMA).execute(sql, [account]).fetchone()[0])

    def last_sent(self, account: str) -> str:
        sql = "SELECT sent_at FROM calls_ledger WHERE account = ? ORDER BY id DESC LIMIT 1"
        return next((str(at) for (at,) in self.store.read(SCHEMA).execute(sql, [account]).fetchall()), "")

    def row(self, entry: int) -> Json:
        """As `absorb` takes it."""
        return {
            name: value
            for name, value in self.store.open(SCHEMA).table("calls_ledger").get(entry).items()
            if name != "id"
        }

    def absorb(self, rows: Sequence[Json]) -> None:
        """Take another ledger's word for all the calls of these rows' accounts."""
        with self.store.transaction(SCHEMA) as db:
            db.conn.executemany("DELETE FROM calls_ledger WHERE account = ?", {(row["account"],) for row in rows})
            db.table("calls_ledger").insert_all(rows)

    def holdings(self) -> tuple[int, int]:
        """How many replies are kept, and their size in bytes."""
        sql = "SELECT count(*), total(length(reply)) FROM calls_ledger WHERE reply != ''"
        replies, size = self.store.read(SCHEMA).execute(sql).fetchone()
        return replies, int(size)

    def forget(self, before: str, spared: Collection[str]) -> int:
        """Drop the replies to calls sent `before` a time, but for the `spared` accounts'. What they cost stays."""
        sql = """
            UPDATE calls_ledger SET request = '', reply = ''
            WHERE reply != '' AND sent_at <= ? AND account NOT IN (SELECT value FROM json_each(?))"""
        db = self.store.read(SCHEMA)
        if forgotten := db.execute(sql, [before, dumps(list(spared))]).rowcount:
            db.vacuum()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return forgotten
