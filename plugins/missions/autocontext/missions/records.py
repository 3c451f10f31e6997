"""Missions and their steps, as stored."""

from typing import Any, Literal

import attrs
from sqlite_utils import Database, Migrations

from autocontext.calls import DEFAULT_MAX_COST, total_cost
from autocontext.errors import InputError
from autocontext.missions.measuring import Measure, Reading
from autocontext.records import dumps, loads
from autocontext.store import Store, now

SCHEMA = Migrations("missions_work")
State = Literal["active", "running", "interrupted", "paused", "canceled", "completed", "budget_exhausted", "failed"]
OVER = ("completed", "canceled")


@SCHEMA()
def v1_missions(db: Database) -> None:
    db.executescript("""
        CREATE TABLE missions_missions (id TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE missions_campaigns (id TEXT PRIMARY KEY, record TEXT NOT NULL);
        CREATE TABLE missions_steps (
            mission TEXT NOT NULL, number INTEGER NOT NULL, step TEXT NOT NULL, PRIMARY KEY (mission, number)
        );
    """)


@SCHEMA()
def v2_unanswered_calls(db: Database) -> None:
    db.execute("""UPDATE missions_missions SET record = json_set(record, '$.unanswered', json('{"calls": 0}'))""")


@attrs.frozen
class Spending:
    steps: int = 0
    seconds: float = 0.0
    calls: int = 0
    cost_usd: float | None = 0.0
    """None once any price is unknown."""

    def __add__(self, other: Spending) -> Spending:
        cost = total_cost([self.cost_usd, other.cost_usd])
        return Spending(self.steps + other.steps, self.seconds + other.seconds, self.calls + other.calls, cost)


@attrs.frozen
class Allowance:
    max_steps: int
    max_minutes: float
    max_cost: float | None
    """If not given, the default ceiling."""

    @property
    def usd(self) -> float:
        return DEFAULT_MAX_COST if self.max_cost is None else self.max_cost


@attrs.frozen
class Confinement:
    sandbox: Literal["local", "none"] = "local"
    network: bool = False
    readable: tuple[str, ...] = ()
    seconds: float = 600
    """For one check."""


@attrs.frozen(kw_only=True)
class Mission:
    id: str
    name: str
    goal: str
    folder: str
    """Where in a repository its commands run."""
    base: str
    checks: dict[str, str]
    measure: Measure | None
    protect: tuple[str, ...]
    allow: tuple[str, ...]
    scope: tuple[str, ...]
    extras: dict[str, str]
    """Files that the checks need and that are in no commit."""
    confinement: Confinement
    allowance: Allowance
    llm: dict[str, str]
    """The provider and model, if they were named. Never a key."""
    notes: tuple[str, ...] = ()
    campaign: str = ""
    after: tuple[str, ...] = ()
    state: State = "active"
    reason: str = ""
    spent: Spending = attrs.Factory(Spending)
    unanswered: Spending = attrs.Factory(Spending)
    """Calls that were sent and have not come back, at the most they could cost where that is known."""
    created_at: str = attrs.Factory(now)

    @property
    def billed(self) -> Spending:
        return self.spent + self.unanswered

    @property
    def branch(self) -> str:
        return f"autoctx/{self.id}"

    @property
    def start_branch(self) -> str:
        """Where the user settles a conflict between the branches that it depends on."""
        return f"{self.branch}-start"


@attrs.frozen
class Verdict:
    keep: bool
    said: str
    done: bool = False
    passed: int = 0
    """How many of the checks."""
    checks_failed: bool = False
    reading: Reading | None = None


@attrs.frozen
class Step:
    number: int
    """0 is the look at how things stood."""
    summary: str
    commit: str
    verdict: Verdict
    undone: tuple[str, ...] = ()
    """Files that it was not free to change."""
    at: str = attrs.Factory(now)


@attrs.frozen
class Missions:
    store: Store

    def add(self, mission: Mission) -> None:
        self.store.open(SCHEMA).execute("INSERT INTO missions_missions VALUES (?, ?)", [mission.id, dumps(mission)])

    def all(self, campaign: str | None = None) -> list[Mission]:
        sql = "SELECT record FROM missions_missions WHERE ?1 IS NULL OR json_extract(record, '$.campaign') = ?1"
        rows = self.store.read(SCHEMA).execute(f"{sql} ORDER BY rowid", [campaign]).fetchall()
        return [loads(text, Mission) for (text,) in rows]

    def latest(self, limit: int) -> list[Mission]:
        rows = self.store.read(SCHEMA).execute(
            "SELECT record FROM missions_missions ORDER BY rowid DESC LIMIT ?", [limit]
        )
        return [loads(text, Mission) for (text,) in rows.fetchall()]

    def has(self, id: str) -> bool:
        return bool(self.store.read(SCHEMA).table("missions_missions").count_where("id = ?", [id]))

    def get(self, id: str) -> Mission:
        if not (
            row := self.store.read(SCHEMA).execute("SELECT record FROM missions_missions WHERE id = ?", [id]).fetchone()
        ):
            raise InputError(f"There is no mission {id!r}. `autoctx mission list` shows them.")
        return loads(row[0], Mission)

    def change(self, id: str, **changes: Any) -> Mission:
        """Another process may be changing other fields. One that is over stays so."""
        with self.store.transaction(SCHEMA) as db:
            if (before := self.get(id)).state in OVER:
                changes |= {"state": before.state, "reason": before.reason}
            db.execute(
                "UPDATE missions_missions SET record = ? WHERE id = ?",
                [dumps(after := attrs.evolve(before, **changes)), id],
            )
        return after

    def record(self, id: str, step: Step) -> None:
        self.store.open(SCHEMA).execute("INSERT INTO missions_steps VALUES (?, ?, ?)", [id, step.number, dumps(step)])

    def steps(self, id: str) -> list[Step]:
        sql = "SELECT step FROM missions_steps WHERE mission = ? ORDER BY number"
        return [loads(text, Step) for (text,) in self.store.read(SCHEMA).execute(sql, [id])]

    def state_of(self, mission: Mission) -> State:
        """One that says it is running, but which nobody holds, was interrupted."""
        return "interrupted" if mission.state == "running" and not self.store.is_held(mission.id) else mission.state
