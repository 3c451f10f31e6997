"""An agent that scores its own work and, as cases gather, looks for a better context."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import attrs
from sqlite_utils import Database, Migrations

from autocontext import background, logs
from autocontext.agents import Agent, Result
from autocontext.app import App
from autocontext.errors import AutoctxError, CallError, InputError
from autocontext.evolve import Report, score_one, solve
from autocontext.knowledge import Bundle, load
from autocontext.records import digest
from autocontext.redaction import without_secrets

SCHEMA = Migrations("missions")
MOST_CASES = 2000


@SCHEMA()
def v1_cases(db: Database) -> None:
    db.execute("""
        CREATE TABLE missions_cases (
            agent TEXT NOT NULL, input TEXT NOT NULL, expected TEXT, score REAL, studied INTEGER NOT NULL,
            PRIMARY KEY (agent, input)
        )""")


@attrs.frozen
class Scored:
    result: Result
    score: float | None
    """None if it could not be scored."""
    feedback: str

    @property
    def text(self) -> str:
        return self.result.text


class TaskAgent:
    def __init__(
        self,
        agent: Agent,
        goal: str,
        *,
        scorer: str | Callable[..., object] = "judge",
        rubric: str = "",
        every: int | None = 100,
        repeatable: bool = False,
        **search: Any,
    ) -> None:
        """After `every` new cases it improves in the background. `search` are options of `solve`, such as `max_cost`.

        Trials run old cases again, so tools with effects outside must be `repeatable`.
        """
        found = agent.inspect_harness()
        effects = [*(name for name, effect in found.tools.items() if effect in ("external", "delegate")), *found.grants]
        if effects and not repeatable:
            raise InputError(
                f"Trials would call {', '.join(effects)} again on old cases. Mark each tool that only reads with "
                'effect="read", or pass repeatable=True if that is harmless.'
            )
        self.agent, self.reports = agent, list[Report]()
        usual_name = f"{agent.name}-{digest(goal)[:8]}"  # Agents of one name must not learn from each other's cases.
        self._name, self._goal, self._every = search.pop("name", usual_name), goal, every
        self._search: dict[str, Any] = {"scorer": scorer, "rubric": rubric, **search}
        self._app, self._improving = App(), threading.Lock()
        self.bundle: Bundle | None = None
        """The proven context in use, if there is one yet."""
        with suppress(InputError):
            self._adopt()

    def forward(self, input: str, expected: str | None = None) -> Scored:
        """Do the task. Its input is kept, and may come to be quoted to others as an example."""
        result = self.agent.send(input, components=self.bundle and self.bundle.components(input))
        try:
            score = score_one(self._goal, input, result.text, expected, **self._search)
            scored = Scored(result, score.value, score.feedback)
        except CallError as error:
            scored = Scored(result, None, str(error))
        values = [self._name, without_secrets(input), expected and without_secrets(expected), scored.score]
        self._execute("REPLACE INTO missions_cases VALUES (?, ?, ?, ?, 0)", values)
        [(new, worst)] = self._execute(
            "SELECT count(*), min(score) FROM missions_cases WHERE agent = ? AND NOT studied", [self._name]
        )
        if (
            self._every
            and new >= self._every
            and worst is not None
            and worst < 1
            and self._improving.acquire(blocking=False)
        ):
            threading.Thread(target=self._improve_quietly, name="autoctx-improve", daemon=True).start()
        return scored

    def improve(self) -> Report:
        """Search now, on the cases so far. Only a context that wins on sealed ones is adopted."""
        with self._improving:
            return self._improve()

    def wait(self) -> None:
        """Until any search in the background is over."""
        with self._improving:
            pass

    def _improve_quietly(self) -> None:
        try:
            self._improve()
        except AutoctxError as error:
            logs.logger().warning("the search failed, and the context is unchanged", error=str(error))
        finally:
            self._improving.release()

    def _improve(self) -> Report:
        sql = "SELECT input, expected FROM missions_cases WHERE agent = ? ORDER BY rowid DESC LIMIT ?"
        cases = self._execute(sql, [self._name, MOST_CASES])
        self._execute("UPDATE missions_cases SET studied = 1 WHERE agent = ?", [self._name])
        labelled = any(expected for _, expected in cases)
        rows = [{"input": text, **({"expected": expected} if labelled else {})} for text, expected in cases]
        report = solve(self._goal, rows, name=self._name, program=self.agent, **self._search)
        self.reports.append(report)
        self._adopt()
        return report

    def _adopt(self) -> None:
        if (active := load(self._name)).proven:
            self.bundle = active

    def _execute(self, sql: str, values: list[Any]) -> list[Any]:
        return background.call(lambda: self._app.store.open(SCHEMA).execute(sql, values).fetchall())
