"""What an agent remembers from one task to the next. Each tenant's is apart."""

import threading
from os import PathLike
from pathlib import Path
from typing import Literal, Protocol

import attrs
from sqlite_utils import Database, Migrations

from autocontext.redaction import without_secrets
from autocontext.retrieval.index import any_term, terms_of
from autocontext.store import Store, now
from autocontext.text import clip

SCHEMA = Migrations("retrieval")
LONGEST_MEMORY = 4000
Kind = Literal["fact", "episode"]


@SCHEMA()
def v1_memories(db: Database) -> None:
    db.executescript("""
        CREATE TABLE retrieval_memories (
            id INTEGER PRIMARY KEY AUTOINCREMENT, tenant TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,
            at TEXT NOT NULL, UNIQUE (tenant, kind, text)
        );
        CREATE VIRTUAL TABLE retrieval_memory_terms USING fts5(terms, tokenize='porter');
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

    def remember(self, text: str, kind: Kind = "fact", tenant: str = "") -> int:
        text = clip(without_secrets(text.strip()), LONGEST_MEMORY).encode(errors="replace").decode()
        sql = """
            INSERT INTO retrieval_memories (tenant, kind, text, at) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET at = ?4 RETURNING id"""
        with self._lock, self._store.transaction(SCHEMA) as db:
            [(found,)] = db.execute(sql, [tenant, kind, text, now()]).fetchall()
            db.execute("REPLACE INTO retrieval_memory_terms (rowid, terms) VALUES (?, ?)", [found, terms_of(text)])
        return int(found)

    def recall(self, query: str, limit: int = 5, tenant: str = "") -> list[Recollection]:
        sql = """
            SELECT id, kind, text, at FROM retrieval_memory_terms
            JOIN retrieval_memories ON id = retrieval_memory_terms.rowid
            WHERE terms MATCH ? AND tenant = ? ORDER BY rank, at DESC LIMIT ?"""
        if not (match := any_term(query)):
            return []
        with self._lock:
            return [Recollection(*row) for row in self._store.open(SCHEMA).execute(sql, [match, tenant, max(limit, 0)])]

    def forget(self, id: int, tenant: str = "") -> bool:
        with self._lock, self._store.transaction(SCHEMA) as db:
            if found := db.execute("DELETE FROM retrieval_memories WHERE id = ? AND tenant = ?", [id, tenant]).rowcount:
                db.execute("DELETE FROM retrieval_memory_terms WHERE rowid = ?", [id])
        return bool(found)
