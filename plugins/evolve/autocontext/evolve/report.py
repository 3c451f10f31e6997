"""What a run found, in numbers and in plain words."""

from collections.abc import Iterable, Iterator
from typing import Literal

import attrs

from autocontext.calls import Bill
from autocontext.evolve.classes import ClassResult
from autocontext.evolve.expense import Expense
from autocontext.evolve.generation import Generation
from autocontext.evolve.suspects import Suspect
from autocontext.operations import Result
from autocontext.promotion import Verdict
from autocontext.text import aligned, count, one_line

CHANGES_SHOWN = 12
LINES_SHOWN = 10
SYNTHETIC_NOTE = "The evidence is synthetic: a model drafted the cases and the rubric. Confirm it on real inputs."
STAND_IN_NOTE = "A stand-in answered, not a model: these scores say nothing about any real one."
STOPS = {
    "plateau": "it was on a plateau, with no edit winning clearly any more",
    "cycle": "it was in a cycle, coming back to the same context",
    "no_failures": "no failures were left to learn from",
    "exhausted": "nothing was left to try",
    "budget": "it had spent all but the reserve for the proof",
    "threshold": "its score met the threshold",
    "iterations": "that many were asked for",
    "given": "the candidate was given",
}
_ACTIVE, _SUPERSEDED = "is now active", "was active until it was replaced or rolled back"
RunVerdict = Literal[Verdict, "vetoed", "kept"]


def in_hindsight(said: str, *, superseded: bool) -> str:
    """A report's words, as they hold today."""
    return said.replace(_ACTIVE, _SUPERSEDED, 1) if superseded else said


@attrs.frozen
class Credit:
    """What a part of the context was worth, going by a race without it."""

    part: str
    worth: float
    rows: int
    removed: bool

    @classmethod
    def of(cls, generation: Generation) -> Credit:
        worth = generation.parent_score - generation.score
        return cls(generation.edits[0].summary.removeprefix("Remove "), worth, generation.pairs, generation.adopted)

    def __str__(self) -> str:
        fate = "removed" if self.removed else "kept"
        return f"{100 * self.worth:+.1f} points on {self.rows} rows, {fate}: {one_line(self.part, 90)}"


@attrs.frozen
class Report(Result):
    run_id: str
    scenario: str
    verdict: RunVerdict
    veto: str
    margin: float | None
    """If the claim is only that little was lost: the loss that would not have mattered."""
    baseline_score: float | None
    best_score: float | None
    measured_on: Literal["sealed", "search"]
    """Search rows only when nothing was found to test. The scores are None if no row could be scored."""
    rows_measured: int
    interval: tuple[float, ...] | None
    confidence: float | None
    noise: float | None
    """The standard deviation among repeated scores of one row."""
    expense_before: Expense | None
    expense_after: Expense | None
    classes: tuple[ClassResult, ...]
    changes: tuple[str, ...]
    credit: tuple[Credit, ...]
    suspects: tuple[Suspect, ...]
    generations: int
    stop_reason: str
    """A key of `STOPS`."""
    model: str
    stand_in: bool
    synthetic: bool
    calls: int
    unanswered_calls: int
    tokens_in: int
    tokens_cached: int
    tokens_out: int
    cost_usd: float | None
    notes: tuple[str, ...]
    report_path: str
    next_command: str
    generations_executed: int
    current_elo: float | None = None
    """For a game."""
    best_output: str | None = None
    """With the rest, for an agent task."""
    total_rounds: int | None = None
    met_threshold: bool | None = None
    termination_reason: str | None = None

    def render(self) -> str:
        facts = aligned([*self.facts, ("Details", self.report_path), ("Next", self.next_command)])
        return "\n\n".join(filter(None, (self.headline, facts, self.best_output)))

    @property
    def facts(self) -> list[tuple[str, str]]:
        bill = Bill(
            self.calls, self.tokens_in, self.tokens_out, self.cost_usd, self.unanswered_calls, self.tokens_cached
        )
        label = "Changed" if self.verdict in ("promoted", "kept") else "Tried"
        more = [f"and {len(self.changes) - CHANGES_SHOWN} more"] if len(self.changes) > CHANGES_SHOWN else []
        changes = (*self.changes[:CHANGES_SHOWN], *more)
        return [
            *self._scores(),
            *([("Elo", f"{self.current_elo:.0f}")] if self.current_elo else []),
            *_headed(label, (one_line(change, 200) for change in changes)),
            *_headed("Worth", map(str, self.credit)),
            *self._doubts(),
            ("Search", f"{count(self.generations, 'generation')}; {STOPS[self.stop_reason]}"),
            ("Spent", f"{bill}, on {self.model}"),
            *(("Note", note) for note in self.notes),
        ]

    @property
    def headline(self) -> str:
        if self.verdict == "vetoed":
            return f"Vetoed: the best candidate was not promoted, because {self.veto}. The active context is unchanged."
        if self.measured_on == "sealed" and not self.rows_measured:
            return "Not tested: the ceiling left no room for the proof. The active context is unchanged."
        if self.margin is not None and self.verdict != "worse":
            return self._economy(f"{100 * self.margin:g} points")
        if self.verdict == "promoted":
            return f"Promoted: the new context is better on rows the search never saw, and {_ACTIVE}."
        if self.verdict == "kept":
            return f"Kept: the round that the judge liked best {_ACTIVE}. One task has no unseen rows to prove it on."
        if self.verdict == "worse":
            return "Worse: the best candidate lost on rows the search never saw. The active context is unchanged."
        if self.measured_on == "search" and not self.generations:
            return f"Not shown better: no edit was tried, because {STOPS[self.stop_reason]}."
        if self.measured_on == "search":
            return "Not shown better: no edit was adopted, so the active context is unchanged."
        return "Not shown better: the difference could be chance. The active context is unchanged."

    def _economy(self, margin: str) -> str:
        if self.verdict == "promoted":
            return f"Promoted: on rows the search never saw, it loses less than {margin}, and {_ACTIVE}."
        if self.measured_on == "search":
            return "Unchanged: nothing was found that could be removed without loss."
        return f"Not shown as good: it could lose more than {margin}. The active context is unchanged."

    def _doubts(self) -> Iterator[tuple[str, str]]:
        if self.noise is not None:
            yield (
                "Noise",
                f"repeated scores of one row differ with a standard deviation of {100 * self.noise:.1f} points",
            )
        if self.suspects:
            lines = ", ".join(
                f"{suspect.line}: {one_line(suspect.likely, 30)}?" for suspect in self.suspects[:LINES_SHOWN]
            )
            more = ", …" if len(self.suspects) > LINES_SHOWN else ""
            yield "Labels", f"check the answer in {count(len(self.suspects), 'row')} (line {lines}{more})"

    def _scores(self) -> list[tuple[str, str]]:
        if self.baseline_score is None or self.best_score is None:
            return []
        rows = count(self.rows_measured, f"{self.measured_on} row")
        if not self.interval:
            return [("Score", f"{self.baseline_score:.1%} on {rows}")]
        low, high = (f"{100 * end:+.1f}" for end in self.interval)
        gain = 100 * (self.best_score - self.baseline_score)
        return [
            ("Before", f"{self.baseline_score:.1%}  ({self.expense_before})"),
            ("After", f"{self.best_score:.1%}  ({self.expense_after})"),
            ("Gain", f"{gain:+.1f} points ({100 * (self.confidence or 0):.3g}% interval {low} to {high}) on {rows}"),
        ]


def _headed(heading: str, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (("" if number else heading, line) for number, line in enumerate(lines))
