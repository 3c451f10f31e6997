"""A simulation's report, and where it is kept."""

import json
from collections.abc import Iterator
from typing import Any, Literal

import attrs
from sqlite_utils import Database, Migrations

from autocontext.errors import InputError
from autocontext.operations import Result
from autocontext.promotion import Difference, Estimate
from autocontext.records import Json, dumps, loads
from autocontext.simulate.running import Point, Script
from autocontext.store import Store, now
from autocontext.text import aligned, bulleted, figure, one_line
from autocontext.worlds import Simulation

SCHEMA = Migrations("simulate")
ROWS_SHOWN, MEASURES_SHOWN = 25, 4


@SCHEMA()
def v1_simulations(db: Database) -> None:
    db.executescript("""
        CREATE TABLE simulate_simulations (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, status TEXT NOT NULL, at TEXT NOT NULL, description TEXT NOT NULL,
            recipe TEXT NOT NULL, report TEXT NOT NULL
        );
        CREATE INDEX simulate_by_name ON simulate_simulations (name);
    """)


@attrs.frozen
class Recipe:
    """All that it takes to get the same figures again."""

    spec: Simulation
    sweep: dict[str, list[Any]]
    runs: int
    seed: int
    scripts: tuple[Script, ...] = ()
    """If a model played: point by point, run by run."""


@attrs.frozen
class Dimension:
    name: str
    values: list[Any]


@attrs.frozen
class Figures:
    variables: Json
    score: float | None
    """None if the spec has no checks."""
    dimension_scores: dict[str, float]
    outcomes: dict[str, Estimate]


@attrs.frozen
class Sweep:
    dimensions: tuple[Dimension, ...]
    runs: int
    results: tuple[Figures, ...]


@attrs.frozen
class Effect:
    variable: str
    low: Any
    high: Any
    change: Difference
    """In the first measure, from `low` to `high`."""

    def __str__(self) -> str:
        return f"{self.variable} from {self.low} to {self.high}: {self.change}"


@attrs.frozen
class Summary:
    score: float | None
    reasoning: str
    dimension_scores: dict[str, float]
    outcomes: dict[str, Estimate]
    ranges: dict[str, tuple[float, ...]]
    """The 5th, 50th and 95th percentiles over the runs."""
    best_case: Figures | None
    worst_case: Figures | None
    most_sensitive_variables: tuple[str, ...]
    sensitivity: tuple[Effect, ...]


@attrs.frozen(kw_only=True)
class Report(Result):
    id: str
    name: str
    family: str = "simulation"
    status: Literal["completed", "failed"]
    description: str
    assumptions: tuple[str, ...]
    variables: Json
    sweep: Sweep | None = None
    summary: Summary | None = None
    execution: Json
    artifacts: dict[str, str]
    warnings: tuple[str, ...]
    error: str | None = None
    replay_of: str | None = None
    original_score: float | None = None
    score_delta: float | None = None
    identical: bool | None = None
    """Whether a replay gave every figure again."""

    def render(self) -> str:
        heading = f"{self.name} ({self.id}): {one_line(self.description, 300)}"
        places = aligned((name, self.artifacts[key]) for key, name in _PLACES.items() if key in self.artifacts)
        if not (summary := self.summary):
            return f"{heading}\n\nIt failed: {self.error}.\n\n{places}".strip()
        likeness = {True: "the figures are the same", False: "the figures differ", None: "with other settings"}
        replayed = self.replay_of and f"A replay of {self.replay_of}: {likeness[self.identical]}."
        parts = (
            heading,
            replayed,
            f"{summary.reasoning}\n{aligned(self.outcome_rows())}",
            self._grid(),
            bulleted(f"What moves {next(iter(summary.outcomes))} most", list(map(str, summary.sensitivity[:8]))),
            bulleted("Assumptions", self.assumptions),
            bulleted("Warnings", self.warnings),
            places,
        )
        return "\n\n".join(filter(None, parts))

    def outcome_rows(self) -> Iterator[tuple[str, ...]]:
        assert self.summary is not None
        yield "OUTCOME", "MEAN (95% INTERVAL)", "9 RUNS IN 10"
        for name, found in self.summary.outcomes.items():
            yield one_line(name, 60), str(found), " to ".join(map(figure, self.summary.ranges[name][::2]))

    def sweep_rows(self, measures: int | None = None) -> Iterator[tuple[str, ...]]:
        assert self.sweep is not None
        yield *(one.name for one in self.sweep.dimensions), *list(self.sweep.results[0].outcomes)[:measures]
        for found in self.sweep.results:
            yield *map(str, found.variables.values()), *map(str, list(found.outcomes.values())[:measures])

    def _grid(self) -> str:
        if not (self.sweep and self.summary):
            return ""
        cases = {"Best": self.summary.best_case, "Worst": self.summary.worst_case}
        ends = [(name, f"{case.score:.4g} at {spell(case.variables)}") for name, case in cases.items() if case]
        points = len(self.sweep.results)
        rows = ([one_line(cell, 60) for cell in row] for row in self.sweep_rows(MEASURES_SHOWN))
        listing = aligned(rows) if points <= ROWS_SHOWN else f"The {points:,} points are in the table."
        return f"{listing}\n{aligned(ends)}".strip()

    @property
    def exit_code(self) -> int:
        return int(self.status == "failed" or self.identical is False)


_PLACES = {"spec_path": "Spec", "page_path": "Charts", "table_path": "Table"}


def spell(point: Point) -> str:
    return ", ".join(
        f"{name}={json.dumps(value) if isinstance(value, bool) else value}" for name, value in point.items()
    )


@attrs.frozen
class Simulations:
    store: Store

    def absorb(self, other: Store) -> None:
        self.store.open(SCHEMA).table("simulate_simulations").insert_all(
            other.read(SCHEMA).table("simulate_simulations").rows, ignore=True
        )

    def add(self, recipe: Recipe, report: Report) -> None:
        values = [report.id, report.name, report.status, now(), report.description, dumps(recipe), dumps(report)]
        self.store.open(SCHEMA).execute("INSERT INTO simulate_simulations VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def find(self, name: str) -> tuple[Recipe, Report]:
        """By id, or the latest with that name."""
        sql = "SELECT recipe, report FROM simulate_simulations WHERE id = ?1 OR name = ?1 ORDER BY rowid DESC LIMIT 1"
        db = self.store.read(SCHEMA)
        if not (row := db.execute(sql, [name]).fetchone()):
            latest = db.execute("SELECT name FROM simulate_simulations GROUP BY 1 ORDER BY max(rowid) DESC LIMIT 10")
            raise InputError(
                f"There is no simulation {name!r}. There are: {', '.join(n for (n,) in latest) or 'none'}."
            )
        return loads(row[0], Recipe), loads(row[1], Report)

    def completed(self, name: str) -> tuple[Recipe, Report]:
        recipe, report = self.find(name)
        if report.status == "failed":
            raise InputError(f"{report.id} failed, so it has no figures: {report.error}.")
        return recipe, report
