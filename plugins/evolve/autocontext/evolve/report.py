"""What a run found, in numbers and in plain words."""

from typing import Literal

import attrs

from autocontext.calls import Bill
from autocontext.operations import Result
from autocontext.promotion import Verdict
from autocontext.text import aligned, count, one_line

CHANGES_SHOWN = 12
SYNTHETIC_NOTE = "The evidence is synthetic: a model drafted the cases and the rubric. Confirm it on real inputs."
STAND_IN_NOTE = "A stand-in answered, not a model: these scores say nothing about any real one."


@attrs.frozen
class Report(Result):
    run_id: str
    scenario: str
    verdict: Verdict
    baseline_score: float | None
    best_score: float | None
    measured_on: Literal["sealed", "search"]
    """Search rows only when nothing was found to test. The scores are None if no row could be scored."""
    rows_measured: int
    interval: tuple[float, ...] | None
    confidence: float | None
    changes: tuple[str, ...]
    generations: int
    stop_reason: str
    model: str
    stand_in: bool
    synthetic: bool
    calls: int
    unanswered_calls: int
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    notes: tuple[str, ...]
    report_path: str
    next_command: str

    def render(self) -> str:
        return (
            f"{self.headline}\n\n{aligned([*self.facts, ('Details', self.report_path), ('Next', self.next_command)])}"
        )

    @property
    def facts(self) -> list[tuple[str, str]]:
        bill = Bill(self.calls, self.tokens_in, self.tokens_out, self.cost_usd, self.unanswered_calls)
        label = "Changed" if self.verdict == "promoted" else "Tried"
        more = [f"and {len(self.changes) - CHANGES_SHOWN} more"] if len(self.changes) > CHANGES_SHOWN else []
        changes = (*self.changes[:CHANGES_SHOWN], *more)
        return [
            *self._scores(),
            *((label if number == 0 else "", one_line(change, 200)) for number, change in enumerate(changes)),
            ("Search", f"{count(self.generations, 'generation')}; {self.stop_reason}"),
            ("Spent", f"{bill}, on {self.model}"),
            *(("Note", note) for note in self.notes),
        ]

    @property
    def headline(self) -> str:
        if self.verdict == "promoted":
            return "Promoted: the new context is better on rows the search never saw, and is now active."
        if self.verdict == "worse":
            return "Worse: the best candidate lost on rows the search never saw. The active context is unchanged."
        if self.measured_on == "search" and not self.generations:
            return f"Not shown better: no edit was tried, because {self.stop_reason}."
        if self.measured_on == "search":
            return "Not shown better: no edit beat the current context, so it is unchanged."
        return "Not shown better: the difference could be chance. The active context is unchanged."

    def _scores(self) -> list[tuple[str, str]]:
        if self.baseline_score is None or self.best_score is None:
            return []
        rows = count(self.rows_measured, f"{self.measured_on} row")
        if not self.interval:
            return [("Score", f"{self.baseline_score:.1%} on {rows}")]
        low, high = (f"{100 * end:+.1f}" for end in self.interval)
        gain = 100 * (self.best_score - self.baseline_score)
        return [
            ("Before", f"{self.baseline_score:.1%}"),
            ("After", f"{self.best_score:.1%}"),
            ("Gain", f"{gain:+.1f} points ({100 * (self.confidence or 0):.3g}% interval {low} to {high}) on {rows}"),
        ]
