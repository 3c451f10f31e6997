"""What an investigation found, how sure that makes it, and where it is kept."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

import attrs
from sqlite_utils import Database, Migrations

from autocontext.analysis import Subject
from autocontext.app import App
from autocontext.errors import InputError
from autocontext.operations import Result
from autocontext.records import dumps, loads
from autocontext.store import now
from autocontext.text import bulleted, markdown_text, one_line

SCHEMA = Migrations("investigate")
FOR, AGAINST, MOST_SOURCES = 3, 9, 3
"""A source in favour triples the odds, and one against divides them by nine: a refutation is worth more."""


@SCHEMA()
def v1_investigations(db: Database) -> None:
    db.execute("""
        CREATE TABLE investigate_investigations (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, status TEXT NOT NULL, at TEXT NOT NULL, report TEXT NOT NULL
        )""")


@attrs.frozen
class Evidence:
    id: str
    kind: str
    source: str
    place: str
    quote: str
    summary: str
    supports: tuple[str, ...]
    contradicts: tuple[str, ...]
    origins: tuple[str, ...]
    """The user's sources that it rests on."""
    query: str = ""
    """What computed it, if it is no line of theirs."""
    is_red_herring: bool = False

    def __str__(self) -> str:
        where = f"{self.source}, {self.place}" if not self.query else f"{', '.join(self.origins)}, by {self.query}"
        return f'{self.summary} [{one_line(where, 400)}: "{self.quote}"]'


@attrs.frozen
class Hypothesis:
    id: str
    statement: str
    status: Literal["supported", "contradicted", "unresolved"]
    confidence: float


def weighed(statements: Sequence[str], evidence: Collection[Evidence]) -> tuple[Hypothesis, ...]:
    """Each starts with the odds of "none of these". A source counts once a side, however often it is quoted."""

    def odds(id: str) -> float:
        backing = {min(found.origins) for found in evidence if id in found.supports}
        opposing = {min(found.origins) for found in evidence if id in found.contradicts}
        return float(FOR ** min(len(backing), MOST_SOURCES) / AGAINST ** min(len(opposing), MOST_SOURCES))

    weights = {f"h{number}": odds(f"h{number}") for number in range(1, len(statements) + 1)}
    return tuple(
        Hypothesis(
            id,
            statement,
            "supported" if weight > 1 else "contradicted" if weight < 1 else "unresolved",
            round(weight / (1 + sum(weights.values())), 3),
        )
        for statement, (id, weight) in zip(statements, weights.items(), strict=True)
    )


@attrs.frozen
class Conclusion:
    best_explanation: str | None
    """None unless one is supported, and ahead of the rest."""
    confidence: float
    limitations: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Report(Result):
    id: str
    name: str
    family: str = "investigation"
    status: Literal["completed", "failed"]
    description: str
    question: str
    sources: tuple[str, ...]
    hypotheses: tuple[Hypothesis, ...]
    evidence: tuple[Evidence, ...]
    rejected_citations: tuple[str, ...]
    conclusion: Conclusion
    unknowns: tuple[str, ...]
    recommended_next_steps: tuple[str, ...]
    steps_executed: int
    model: str
    cost_usd: float | None
    artifacts: dict[str, str]
    error: str | None = None

    @property
    def headline(self) -> str:
        if self.error:
            return f"It failed: {self.error}"
        if best := self.conclusion.best_explanation:
            return f"Most likely ({self.conclusion.confidence:.0%}): {best}"
        return "The evidence does not decide it." if self.sources else "No evidence was given, so these are untested."

    def sections(self) -> Iterator[tuple[str, Sequence[str]]]:
        for one in sorted(self.hypotheses, key=lambda one: -one.confidence):
            backing = [
                f"For{', but a red herring' * found.is_red_herring}: {found}"
                for found in self.evidence
                if one.id in found.supports
            ]
            opposing = [f"Against: {found}" for found in self.evidence if one.id in found.contradicts]
            standing = f"{one.status}, {one.confidence:.0%}" if backing or opposing else "untested"
            yield f"{one.statement} ({standing})", [*backing, *opposing]
        lists = {
            "Unknown": self.unknowns,
            "Next" if self.sources else "What to collect": self.recommended_next_steps,
            "Limits": self.conclusion.limitations,
        }
        yield from ((heading, items) for heading, items in lists.items() if items)

    def render(self) -> str:
        sections = (bulleted(heading, items) or heading for heading, items in self.sections())
        return "\n\n".join([self.headline, *sections, f"{self.id}: {self.artifacts['markdown_path']}"])

    def markdown(self) -> str:
        sections = (
            "\n".join([f"## {markdown_text(heading)}", *(f"- {markdown_text(item)}" for item in items)])
            for heading, items in self.sections()
        )
        return "\n\n".join([f"# {markdown_text(self.question)}", markdown_text(self.headline), *sections]) + "\n"

    @property
    def exit_code(self) -> int:
        return int(self.status == "failed")


def save(app: App, report: Report) -> None:
    values = [report.id, report.name, report.status, now(), dumps(report)]
    app.store.open(SCHEMA).execute("INSERT INTO investigate_investigations VALUES (?, ?, ?, ?, ?)", values)


def subject(app: App, name: str) -> Subject:
    sql = "SELECT report FROM investigate_investigations WHERE id = ?1 OR name = ?1 ORDER BY rowid DESC LIMIT 1"
    if not (row := app.store.read(SCHEMA).execute(sql, [name]).fetchone()):
        raise InputError(f"There is no investigation {name!r}.")
    report = loads(row[0], Report)
    figures = {
        "confidence": report.conclusion.confidence,
        "evidence": len(report.evidence),
        "steps": report.steps_executed,
    }
    return Subject(
        id=report.id,
        headline=report.headline,
        settings={
            "question": report.question,
            "sources": ", ".join(report.sources),
            "model": report.model,
            "explanation": report.conclusion.best_explanation or "",
        },
        measures={name: {report.id: figure} for name, figure in figures.items()},
        findings=[
            *(f"{one.status.capitalize()}: {one.statement}" for one in report.hypotheses),
            *(f"Unknown: {text}" for text in report.unknowns),
        ],
        next_steps=report.recommended_next_steps,
    )
