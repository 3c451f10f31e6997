"""Ranks texts by likeness to a query, with SQLite's BM25."""

import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Iterable
from itertools import islice

import regex

TOKENIZER = "porter unicode61 categories 'L* N* Co M*'"
"""Stored tables are made with it too, so a change needs their migrations."""
MAX_QUERY_TERMS, MAX_PAIRS = 256, 2000
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts whose words are not set apart by spaces. They are indexed by pairs of characters."""
_RUNS = regex.compile(f"([{_UNSPACED}]+)|[^\\W_\ufe0f{_UNSPACED}]+")
"""Unlike `re`, `regex` takes a vowel sign for part of its word."""
_LONE = regex.compile(f"[{_UNSPACED}]")


class Index:
    """An in-memory index that threads may share."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(f"""CREATE VIRTUAL TABLE texts USING fts5(terms, tokenize="{TOKENIZER}", content='')""")
        rows = enumerate(map(terms_of, texts))
        self._db.executemany("INSERT INTO texts (rowid, terms) VALUES (?, ?)", rows)
        self._db.commit()

    def search(self, query: str, limit: int) -> list[int]:
        """Positions of the texts that share a term with the query, the most alike first."""
        sql = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY bm25(texts), rowid LIMIT ?"
        with self._lock:
            match = any_term(query, self._db, "texts")
            return [position for (position,) in self._db.execute(sql, (match, limit))] if match else []


def terms_of(text: str) -> str:
    return " ".join(_terms(text))


def any_term(query: str, db: sqlite3.Connection, table: str) -> str:
    """A full-text query in which the text stays text."""
    terms = list(islice(dict.fromkeys(_terms(query)), MAX_QUERY_TERMS))
    if terms and all(map(_LONE.fullmatch, terms)):
        terms += _pairs_with("".join(terms), db, table)
    return " OR ".join(f'"{term}"' for term in terms)


def every_term(query: str, db: sqlite3.Connection, table: str) -> str:
    """A full-text query for the phrase. A lone character may be half of any pair, so with one the order is let go."""
    terms = list(_terms(query))
    if any(map(_LONE.fullmatch, terms)):
        distinct = islice(dict.fromkeys(terms), MAX_QUERY_TERMS)
        return " AND ".join(f"({any_term(term, db, table)})" for term in distinct)
    return f'"{" ".join(terms)}"' if terms else ""


def _pairs_with(characters: str, db: sqlite3.Connection, table: str) -> list[str]:
    """Only for a query with nothing longer: beside real words, a character's many pairs would drown them."""
    db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.{table}_vocabulary USING fts5vocab(main, {table}, row)")
    sql = f"""
        SELECT term FROM {table}_vocabulary
        WHERE length(term) = 2 AND (instr(?1, substr(term, 1, 1)) OR instr(?1, substr(term, 2)))
        ORDER BY doc DESC, term LIMIT ?2"""
    return [term for (term,) in db.execute(sql, (characters, MAX_PAIRS))]


def _terms(text: str) -> Iterable[str]:
    for run in _RUNS.finditer(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced := run[1]:
            yield from (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        else:
            yield run[0]
