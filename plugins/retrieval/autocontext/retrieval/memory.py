"""What an agent remembers from one task to the next. Each tenant's is apart."""

import json
import threading
from collections.abc import Callable, Iterable
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Literal, Protocol, Self

import attrs
from sqlite_utils import Database, Migrations

from autocontext.redaction import without_secrets
from autocontext.retrieval.index import TOKENIZER, any_term, terms_of
from autocontext.store import Store, now
from autocontext.text import clip

SCHEMA = Migrations("retrieval")
LONGEST_MEMORY = 4000
Kind = Literal["fact", "episode"]


@SCHEMA()
def v1_memories(db: Database) -> None:
    db.executescript(f"""
        CREATE TABLE retrieval_memories (
            id INTEGER PRIMARY KEY AUTOINCREMENT, tenant TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,
            at TEXT NOT NULL, strategy TEXT NOT NULL, UNIQUE (tenant, kind, text)
        );
        CREATE VIRTUAL TABLE retrieval_memory_terms USING fts5(terms, tokenize="{TOKENIZER}");
    """)


@attrs.frozen
class Recollection:
    id: int
    kind: Kind
    text: str
    at: str


class Memory(Protocol):
    def remember(self, text: str, kind: Kind = "fact", tenant: str = "") -> int: ...

    def recall(self, query: str, limit: int = 5, tenant: str = "") -> list[Recollection]: ...

    def forget(self, id: int, tenant: str = "") -> bool: ...


class LocalMemory:
    """In a SQLite file or, with no path, for the life of the process."""

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self.path = Path(path).absolute() if path else None
        self._store, self._lock = Store(self.path), threading.Lock()
        self._strategy = ""
        self._barred: Callable[[], Iterable[str]] = tuple

    def under(self, strategy: str, barred: Callable[[], Iterable[str]]) -> Self:
        """The same memory, marking new entries with a strategy's fingerprint and passing over those of barred ones."""
        view = copy(self)
        view._strategy, view._barred = strategy, barred
        return view

    def remember(self, text: str, kind: Kind = "fact", tenant: str = "") -> int:
        text = clip(without_secrets(text.strip()), LONGEST_MEMORY).encode(errors="replace").decode()
        sql = """
            INSERT INTO retrieval_memories (tenant, kind, text, at, strategy) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET at = ?4, strategy = ?5 RETURNING id"""
        with self._lock, self._store.transaction(SCHEMA) as db:
            [(found,)] = db.execute(sql, [tenant, kind, text, now(), self._strategy]).fetchall()
            db.execute("REPLACE INTO retrieval_memory_terms (rowid, terms) VALUES (?, ?)", [found, terms_of(text)])
        return int(found)

    def recall(self, query: str, limit: int = 5, tenant: str = "") -> list[Recollection]:
        sql = """
            SELECT id, kind, text, at FROM retrieval_memory_terms
            JOIN retrieval_memories ON id = retrieval_memory_terms.rowid
            WHERE terms MATCH ? AND tenant = ? AND strategy NOT IN (SELECT value FROM json_each(?))
            ORDER BY rank, at DESC LIMIT ?"""
        with self._lock:
            db = self._store.open(SCHEMA)
            if not (match := any_term(query, db.conn, "retrieval_memory_terms")):
                return []
            values = [match, tenant, json.dumps(list(self._barred())), max(limit, 0)]
            return [Recollection(*row) for row in db.execute(sql, values)]

    def forget(self, id: int, tenant: str = "") -> bool:
        with self._lock, self._store.transaction(SCHEMA) as db:
            if found := db.execute("DELETE FROM retrieval_memories WHERE id = ? AND tenant = ?", [id, tenant]).rowcount:
                db.execute("DELETE FROM retrieval_memory_terms WHERE rowid = ?", [id])
        return bool(found)
