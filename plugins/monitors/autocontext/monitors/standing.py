"""How a run or a mission stands, in the terms that conditions are set in."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import takewhile

import attrs

from autocontext.app import App
from autocontext.calls import SqliteLedger
from autocontext.evolve import Runs
from autocontext.missions import Missions
from autocontext.monitors.records import Monitor
from autocontext.text import count, one_line

UNDER_WAY = ("running", "active")
BROKEN = ("failed", "interrupted", "budget_exhausted")


@attrs.frozen
class Standing:
    subject: str
    scenario: str
    state: str
    said: str
    score: float | None = None
    stalled: int = 0
    """Generations or steps in a row that changed nothing."""
    usd: float = 0.0
    heard_at: str = ""

    @classmethod
    def of(cls, app: App, subject: str) -> Standing | None:
        runs, missions = Runs(app.store), Missions(app.store)
        if run := runs.get(subject):
            history, ledger = runs.generations(run), SqliteLedger(app.store)
            best = next((one.score for one in reversed(history) if one.adopted), None)
            score, said = (run.report.best_score, run.report.headline) if run.report else (best, run.error)
            stalled = _losses(one.adopted for one in reversed(history))
            heard = max(run.started_at, ledger.last_sent(run.id))
            return cls(run.id, run.scenario, run.state, said, score, stalled, ledger.settled_usd(run.id), heard)
        if not missions.has(subject):
            return None
        mission, steps = missions.get(subject), missions.steps(subject)
        stalled = _losses(step.verdict.keep for step in reversed(steps))
        heard = steps[-1].at if steps else mission.created_at
        return cls(
            subject,
            mission.name,
            missions.state_of(mission),
            mission.reason,
            None,
            stalled,
            mission.spent.cost_usd or 0,
            heard,
        )

    def alarm(self, monitor: Monitor) -> str:
        """What there is to tell, if the condition holds."""
        limit, over = monitor.threshold, self.state not in UNDER_WAY
        match monitor.on:
            # A search begins low, so only its end can be too low.
            case "score" if self.score is not None and (
                self.state == "completed" and self.score < limit if monitor.below else self.score >= limit
            ):
                return f"scores {self.score:.0%}" + ("" if over else " on search rows")
            case "stall" if self.stalled >= limit:
                return f"has gained nothing in {count(self.stalled, 'round')}"
            case "silence" if self.state == "running" and (idle := self._idle) >= limit:
                return f"has been silent for {idle:,.0f} s"
            case "spend" if self.usd >= limit:
                return f"has spent ${self.usd:.4g}"
            case "error" if self.state in BROKEN:
                return f"is {self.state.replace('_', ' ')}. {one_line(self.said, 300)}"
            case "completion" if self.state == "completed":
                return f"is completed. {one_line(self.said, 300)}"
        return ""

    @property
    def _idle(self) -> float:
        return (datetime.now(UTC) - datetime.fromisoformat(self.heard_at)).total_seconds()


def _losses(wins: Iterable[bool]) -> int:
    return len(list(takewhile(lambda won: not won, wins)))
