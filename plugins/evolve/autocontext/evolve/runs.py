"""Stores runs, and knows which are alive."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Literal

import attrs
from sqlite_utils import Database, Migrations

from autocontext.calls import Ceiling, ModelRef
from autocontext.context import Context
from autocontext.errors import InputError
from autocontext.evolve.generation import Generation
from autocontext.evolve.job import Job, Recipe
from autocontext.evolve.proof import Change
from autocontext.evolve.report import Report
from autocontext.knowledge import TRIAL
from autocontext.promotion import Registry
from autocontext.records import dumps, loads
from autocontext.scenario import Case
from autocontext.store import Store, now

SCHEMA = Migrations("evolve")
State = Literal["running", "interrupted", "paused", "canceled", "failed", "completed"]


@SCHEMA()
def v1_runs(db: Database) -> None:
    db.executescript("""
        CREATE TABLE evolve_runs (
            id TEXT PRIMARY KEY, scenario TEXT NOT NULL, environment TEXT NOT NULL, state TEXT NOT NULL,
            started_at TEXT NOT NULL, max_calls INTEGER NOT NULL, baseline TEXT NOT NULL, finalist TEXT NOT NULL,
            stop_reason TEXT NOT NULL, error TEXT NOT NULL, report TEXT
        );
        CREATE INDEX evolve_runs_by_scenario ON evolve_runs (scenario);
        CREATE TABLE evolve_jobs (run_id TEXT PRIMARY KEY REFERENCES evolve_runs, job TEXT NOT NULL);
        CREATE TABLE evolve_generations (
            run_id TEXT NOT NULL REFERENCES evolve_runs, number INTEGER NOT NULL, generation TEXT NOT NULL,
            PRIMARY KEY (run_id, number)
        );
        CREATE TABLE evolve_stops (run_id TEXT PRIMARY KEY REFERENCES evolve_runs, state TEXT NOT NULL);
        CREATE TABLE evolve_changes (run_id TEXT NOT NULL REFERENCES evolve_runs, change TEXT NOT NULL);
        CREATE INDEX evolve_changes_by_run ON evolve_changes (run_id);
        CREATE TABLE evolve_searched (
            scenario TEXT NOT NULL, environment TEXT NOT NULL, row TEXT NOT NULL,
            PRIMARY KEY (scenario, environment, row)
        ) WITHOUT ROWID;
    """)


@SCHEMA()
def v2_jobs_with_one_start(db: Database) -> None:
    db.execute("UPDATE evolve_jobs SET job = json_remove(job, '$.unedited')")


@attrs.frozen
class Run:
    id: str
    scenario: str
    environment: str
    max_calls: int
    baseline: str
    """With `finalist`, the id of a candidate. Once there is a finalist, the search is over for good."""
    finalist: str = ""
    stop_reason: str = ""
    state: State = "running"
    error: str = ""
    started_at: str = attrs.Factory(now)
    report: Report | None = None


@attrs.frozen
class Lineup:
    """The part of a job that says who answered."""

    models: dict[str, ModelRef]
    max_tokens: int | None


@attrs.frozen
class Runs:
    store: Store

    def create(self, run: Run, job: Job) -> None:
        with self.store.transaction(SCHEMA) as db:
            db.table("evolve_runs").insert(_row(run))
            db.execute("INSERT INTO evolve_jobs VALUES (?, ?)", [run.id, dumps(job)])
            self.note_searched(run.scenario, job.environment, job.split.search)

    def note_searched(self, scenario: str, environment: str, cases: Iterable[Case]) -> None:
        with self.transaction() as db:
            searched = ((scenario, environment, case.key) for case in cases)
            db.conn.executemany("INSERT OR IGNORE INTO evolve_searched VALUES (?, ?, ?)", searched)

    def absorb_searched(self, other: Runs, scenario: str) -> None:
        rows = other.store.read(SCHEMA).execute("SELECT * FROM evolve_searched WHERE scenario = ?", [scenario])
        with self.transaction() as db:
            db.conn.executemany("INSERT OR IGNORE INTO evolve_searched VALUES (?, ?, ?)", rows)

    def relocate(self, run: Run, paths: Mapping[str, Path]) -> None:
        """Say where its recipe's files now are."""
        sql = "UPDATE evolve_jobs SET job = json_patch(job, ?) WHERE run_id = ?"
        self.store.open(SCHEMA).execute(sql, [dumps({"recipe": paths}), run.id])

    def limited(self, run: Run, ceiling: Ceiling) -> Run:
        """With that ceiling from now on."""
        sql = "UPDATE evolve_jobs SET job = json_set(job, '$.ceiling', json(?)) WHERE run_id = ?"
        self.store.open(SCHEMA).execute(sql, [dumps(ceiling), run.id])
        return attrs.evolve(run, max_calls=ceiling.calls)

    def transaction(self) -> AbstractContextManager[Database]:
        return self.store.transaction(SCHEMA)

    def save(self, run: Run) -> None:
        self.store.open(SCHEMA).table("evolve_runs").update(run.id, _row(run))

    def record(self, run: Run, generation: Generation) -> None:
        values = [run.id, generation.number, dumps(generation)]
        self.store.open(SCHEMA).execute("INSERT INTO evolve_generations VALUES (?, ?, ?)", values)

    def get(self, run_id: str) -> Run | None:
        return next(iter(self._select("id = ?", [run_id], 1)), None)

    def find(self, name: str) -> Run:
        """A run by its id, a scenario's latest run, or with no name the latest of all."""
        if run := self.get(name) or (name and self.last(name)) or next(iter(self.latest(name, 1)), None):
            return run
        if name.startswith(("mission-", "campaign-")):
            raise InputError(f"{name} is no run. See: autoctx {name.partition('-')[0]} status {name}")
        raise InputError(
            f"There is no run or scenario called {name!r} among those that have run. `autoctx list` shows them."
            if name
            else "There are no runs here yet. Start one with `autoctx solve`."
        )

    def is_superseded(self, run: Run) -> bool:
        made_active = bool(run.report and run.report.verdict in ("promoted", "kept"))
        return made_active and Registry(self.store).get(run.finalist).state != "active"

    def latest(self, scenario: str, limit: int, before: str = "") -> list[Run]:
        conditions = {"scenario = ?": scenario, "rowid < (SELECT rowid FROM evolve_runs WHERE id = ?)": before}
        given = {sql: value for sql, value in conditions.items() if value}
        return self._select(" AND ".join(["1", *given]), list(given.values()), limit)

    def ask_to_stop(self, run: Run, state: State | None) -> None:
        """With None, the wish is withdrawn."""
        with self.transaction() as db:
            db.execute("DELETE FROM evolve_stops WHERE run_id = ?", [run.id])
            if state:
                db.execute("INSERT INTO evolve_stops VALUES (?, ?)", [run.id, state])

    def stop_wished(self, run: Run) -> State | None:
        rows = self.store.read(SCHEMA).execute("SELECT state FROM evolve_stops WHERE run_id = ?", [run.id]).fetchall()
        return rows[0][0] if rows else None

    def record_changes(self, run: Run, changes: Iterable[Change]) -> None:
        with self.transaction() as db:
            db.conn.executemany("INSERT INTO evolve_changes VALUES (?, ?)", ((run.id, dumps(one)) for one in changes))

    def changes(self, run: Run) -> tuple[Change, ...]:
        rows = self.store.read(SCHEMA).execute("SELECT change FROM evolve_changes WHERE run_id = ?", [run.id])
        return tuple(loads(text, Change) for (text,) in rows)

    def last(self, scenario: str, environment: str = "") -> Run | None:
        """In that environment or, with none, in any but a trial's."""
        where = "scenario = ?1 AND (environment = ?2 OR ?2 = '' AND environment NOT LIKE ?3)"
        return next(iter(self._select(where, [scenario, environment, f"{TRIAL}%"], 1)), None)

    def scenarios(self) -> list[str]:
        return [name for (name,) in self.store.read(SCHEMA).execute("SELECT DISTINCT scenario FROM evolve_runs")]

    def unfinished(self) -> list[str]:
        sql = "SELECT id FROM evolve_runs WHERE state NOT IN ('completed', 'canceled')"
        return [run_id for (run_id,) in self.store.read(SCHEMA).execute(sql)]

    def job(self, run: Run) -> Job:
        [text] = self.store.read(SCHEMA).execute("SELECT job FROM evolve_jobs WHERE run_id = ?", [run.id]).fetchone()
        return loads(text, Job)

    def recipe(self, run: Run) -> Recipe:
        """A part of the job, without the cost of loading its rows."""
        sql = "SELECT json_extract(job, '$.recipe') FROM evolve_jobs WHERE run_id = ?"
        return loads(self.store.read(SCHEMA).execute(sql, [run.id]).fetchone()[0], Recipe)

    def start(self, run: Run) -> Context:
        sql = "SELECT json_extract(job, '$.start') FROM evolve_jobs WHERE run_id = ?"
        return loads(self.store.read(SCHEMA).execute(sql, [run.id]).fetchone()[0], Context)

    def lineup(self, run: Run) -> Lineup:
        parts = "'models', json_extract(job, '$.models'), 'max_tokens', json_extract(job, '$.max_tokens')"
        sql = f"SELECT json_object({parts}) FROM evolve_jobs WHERE run_id = ?"
        return loads(self.store.read(SCHEMA).execute(sql, [run.id]).fetchone()[0], Lineup)

    def count(self, scenario: str) -> int:
        return self.store.read(SCHEMA).table("evolve_runs").count_where("scenario = ?", [scenario])

    def generations(self, run: Run, after: int = 0) -> list[Generation]:
        sql = "SELECT generation FROM evolve_generations WHERE run_id = ? AND number > ? ORDER BY number"
        return [loads(text, Generation) for (text,) in self.store.read(SCHEMA).execute(sql, [run.id, after])]

    def generation_count(self, run: Run) -> int:
        sql = "SELECT count(*) FROM evolve_generations WHERE run_id = ?"
        return int(self.store.read(SCHEMA).execute(sql, [run.id]).fetchone()[0])

    def searched(self, scenario: str, environment: str) -> set[str]:
        """The rows that any search of a scenario has seen, and which its contexts may therefore contain."""
        sql = "SELECT row FROM evolve_searched WHERE scenario = ? AND environment = ?"
        return {row for (row,) in self.store.read(SCHEMA).execute(sql, [scenario, environment])}

    @contextmanager
    def owning(self, run_id: str) -> Iterator[None]:
        """Hold a run's lock. The system frees it however the process ends."""
        self.store.open(SCHEMA)
        busy = f"Run {run_id} is already running. Follow it: autoctx watch {run_id}"
        with self.store.exclusively(run_id, busy, patience=0.5):
            yield

    def _select(self, where: str, values: list[str], limit: int) -> list[Run]:
        sql = f"SELECT * FROM evolve_runs WHERE {where} ORDER BY rowid DESC LIMIT ?"
        return [self._checked(_run(row)) for row in list(self.store.read(SCHEMA).query(sql, [*values, limit]))]

    def _checked(self, run: Run) -> Run:
        """A run that says it is running, but which nobody holds, was interrupted."""
        if run.state != "running" or self.store.is_held(run.id):
            return run
        run = _run(self.store.read(SCHEMA).table("evolve_runs").get(run.id))
        return attrs.evolve(run, state="interrupted") if run.state == "running" else run


def _row(run: Run) -> dict[str, object]:
    return attrs.asdict(run, recurse=False) | {"report": run.report and dumps(run.report)}


def _run(row: dict[str, Any]) -> Run:
    report = row.pop("report")
    return Run(**row, report=loads(report, Report) if report else None)
