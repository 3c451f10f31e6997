"""Every context that has led a run, and the lessons that may serve other scenarios."""

import json
import re
import shlex
import sqlite3
from collections.abc import Iterable, Sequence

import attrs

from autocontext.errors import InputError
from autocontext.knowledge.schema import SCHEMA
from autocontext.retrieval import every_term, terms_of
from autocontext.settings import is_true
from autocontext.store import Store, now

LEAST_LIKENESS = 0.25
MOST_SOURCES = 2
MOST_TERMS = 50
_NUMERIC = {"fitness": "fitness", "score": "fitness", "generation": "generation"}
_TEXTUAL = {"task": "task", "scenario": "task", "run": "run", "id": "gen_id", "parent": "parent_id"}


@attrs.frozen
class Entry:
    gen_id: str
    parent_id: str
    task: str
    run: str
    generation: int
    fitness: float
    """On sealed rows if `proven`, and otherwise from a short race."""
    proven: bool = attrs.field(converter=bool)
    stand_in: bool = attrs.field(converter=bool)
    change: str
    timestamp: str = attrs.Factory(now)


@attrs.frozen
class Heirloom:
    scenario: str
    lessons: tuple[str, ...]


_COLUMNS = ", ".join(attrs.fields_dict(Entry))


@attrs.frozen
class Archive:
    store: Store

    def add(self, entries: Iterable[Entry]) -> None:
        sql = f"INSERT INTO knowledge_archive ({_COLUMNS}) VALUES ({', '.join('?' * len(attrs.fields(Entry)))})"
        with self.store.transaction(SCHEMA) as db:
            for entry in entries:
                number = db.conn.execute(sql, attrs.astuple(entry)).lastrowid
                terms = terms_of(f"{entry.task} {entry.change}")
                db.conn.execute("INSERT INTO knowledge_archive_terms (rowid, terms) VALUES (?, ?)", [number, terms])

    def query(self, query: str, limit: int) -> list[Entry]:
        """The fittest first. Every `field:value` must hold, and every other word must occur."""
        try:
            terms = shlex.split(re.sub(r"\s+(?=[<>=])|(?<=[:<>=])\s+|(?<=\w)'(?=\w)", "", query))
        except ValueError as error:
            raise InputError(f"The query cannot be read: {error}.") from error
        if len(terms) > MOST_TERMS:
            raise InputError(f"A query may have {MOST_TERMS} terms at most.")
        db = self.store.read(SCHEMA)
        conditions = [("1", ()), *filter(None, (_condition(term, db.conn) for term in terms))]
        where = " AND ".join(sql for sql, _ in conditions)
        sql = f"SELECT {_COLUMNS} FROM knowledge_archive WHERE {where} ORDER BY fitness DESC, number DESC LIMIT ?"
        values = [value for _, given in conditions for value in given]
        return [Entry(*row) for row in db.execute(sql, [*values, limit])]

    def bequeath(self, scenario: str, environment: str, about: str, lessons: Sequence[str]) -> None:
        values = [scenario, environment, " ".join(sorted(_topic(about))), json.dumps(lessons)]
        self.store.open(SCHEMA).execute("REPLACE INTO knowledge_heirlooms VALUES (?, ?, ?, ?)", values)

    def revise(self, scenario: str, environment: str, lessons: Sequence[str]) -> None:
        sql = "UPDATE knowledge_heirlooms SET lessons = ? WHERE scenario = ? AND environment = ?"
        self.store.open(SCHEMA).execute(sql, [json.dumps(lessons), scenario, environment])

    def heirlooms(self, scenario: str, environment: str, about: str) -> list[Heirloom]:
        """From the scenarios whose goals and prompts share most words with this one's."""
        sql = "SELECT scenario, about, lessons FROM knowledge_heirlooms WHERE environment = ? AND scenario != ?"
        ours, found = _topic(about), []
        for name, topic, lessons in self.store.read(SCHEMA).execute(sql, [environment, scenario]):
            theirs = set(topic.split())
            if (
                lessons != "[]"
                and (likeness := 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)) >= LEAST_LIKENESS
            ):
                found.append((-likeness, name, lessons))
        return [Heirloom(name, tuple(json.loads(lessons))) for _, name, lessons in sorted(found)[:MOST_SOURCES]]


def _topic(text: str) -> set[str]:
    """Short words are mostly grammar, except in the scripts that are indexed by pairs."""
    return {term[:6] for term in terms_of(text).split() if len(term) > 3 or not term.isascii()}


def _condition(term: str, db: sqlite3.Connection) -> tuple[str, tuple[object, ...]] | None:
    if not (found := re.fullmatch(r"(\w+)(?::?(<=|>=|<|>|=)|:)(.*)", term)):
        match = every_term(term, db, "knowledge_archive_terms")
        sql = "number IN (SELECT rowid FROM knowledge_archive_terms WHERE terms MATCH ?)"
        return (sql, (match,)) if match else None
    field, sign, value = found[1].lower(), found[2] or "=", found[3]
    if field in _TEXTUAL and sign == "=":
        return f"{_TEXTUAL[field]} = ?", (value,)
    if field == "proven":
        return "proven = ?", (is_true(value, "proven"),)
    if field in _NUMERIC and re.fullmatch(r"-?(\d+\.?\d*|\.\d+)%?", value):
        return f"{_NUMERIC[field]} {sign} ?", (float(value.rstrip("%")) / (100 if value.endswith("%") else 1),)
    fields = ", ".join([*_TEXTUAL, *_NUMERIC, "proven"])
    raise InputError(f"{term!r} is not a term like task:NAME or fitness:>0.8. The fields are: {fields}.")
