"""Ranks texts by likeness to a query, with SQLite's BM25."""

import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Iterable
from itertools import islice

import regex

MAX_QUERY_TERMS = 256
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts whose words are not set apart by spaces. They are indexed by pairs of characters."""
_RUNS = regex.compile(f"([{_UNSPACED}]+)|[^\\W_\ufe0f{_UNSPACED}]+")
"""Unlike `re`, `regex` takes a vowel sign for part of its word."""


class Index:
    """An in-memory index that threads may share."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        tokenizer = "porter unicode61 categories 'L* N* Co M*'"
        self._db.execute(f"""CREATE VIRTUAL TABLE texts USING fts5(terms, tokenize="{tokenizer}", content='')""")
        rows = enumerate(map(terms_of, texts))
        self._db.executemany("INSERT INTO texts (rowid, terms) VALUES (?, ?)", rows)
        self._db.commit()

    def search(self, query: str, limit: int) -> list[int]:
        """Positions of the texts that share a term with the query, the most alike first."""
        if not (match := any_term(query)):
            return []
        sql = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY bm25(texts), rowid LIMIT ?"
        with self._lock:
            return [position for (position,) in self._db.execute(sql, (match, limit))]


def terms_of(text: str) -> str:
    return " ".join(_terms(text))


def any_term(query: str) -> str:
    """A full-text query in which the text stays text."""
    return " OR ".join(f'"{term}"' for term in islice(dict.fromkeys(_terms(query)), MAX_QUERY_TERMS))


def _terms(text: str) -> Iterable[str]:
    for run in _RUNS.finditer(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced := run[1]:
            yield from (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        else:
            yield run[0]
