"""The record of one step of a search. A search's whole state follows from these."""

from typing import Literal

import attrs

from autocontext.context import Edit
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.expense import Expense
from autocontext.text import one_line

CLEAR_LEAD = 2
"""In rows. One more right than wrong is what chance gives all the time."""


@attrs.frozen
class Generation:
    number: int
    proposer: str
    parent: str
    """The hash of the context that was edited."""
    decision: Literal["adopted", "rejected", "vetoed", "nothing_to_race"] = "nothing_to_race"
    veto: str = ""
    """Which of the user's rules it broke."""
    child: str = ""
    """The hash of the context that was raced."""
    edits: tuple[Edit, ...] = ()
    """What was raced, as one challenger."""
    dropped: tuple[Edit, ...] = ()
    """Edits that fixed none of the failures they were written for, or broke a rule."""
    withheld: int = 0
    """Edits that repeated something from a private row."""
    shown: tuple[str, ...] = ()
    """The rows that the proposer saw."""
    pairs: int = 0
    wins: int = 0
    losses: int = 0
    score: float = 0.0
    parent_score: float = 0.0
    """With `score`, the mean over the rows of the race."""
    expense: Expense = attrs.Factory(Expense)
    parent_expense: Expense = attrs.Factory(Expense)
    error: str = ""
    """The first row that could not be run with an edit, though it could without."""
    calls: int = 0
    """The run's total once this was over."""
    pass_fail: bool = True
    """Whether every score so far has been 0 or 1."""
    code: str = ""
    """The version of the user's program and scorer that gave the outcomes."""
    analysis: tuple[str, ...] = ()
    """What the proposers made of the failures."""
    samples: tuple[Outcome, ...] = ()
    """The challenger's first few, won or lost."""
    outcomes: tuple[Outcome, ...] = ()
    """What was newly learned of the context that came out ahead."""

    @property
    def adopted(self) -> bool:
        return self.decision == "adopted"

    @property
    def gate_decision(self) -> str:
        return "advance" if self.adopted else "rollback"

    @property
    def won_clearly(self) -> bool:
        return self.adopted and self.wins - self.losses >= CLEAR_LEAD

    @property
    def fruitless(self) -> bool:
        return not (self.edits or self.dropped or self.withheld)

    @property
    def dead_ends(self) -> tuple[Edit, ...]:
        return self.dropped if self.adopted else self.edits + self.dropped

    def __str__(self) -> str:
        heading = f"Generation {self.number} ({self.proposer}):"
        if self.fruitless:
            return f"{heading} the model wrote no usable edit."
        if self.decision == "nothing_to_race":
            return f"{heading} no edit fixed the failures it was written for."
        edits = self.edits or self.dropped
        more = f" (and {len(edits) - 1} more)" if len(edits) > 1 else ""
        result = f"because {self.veto}" if self.veto else f"won {self.wins}, lost {self.losses} of {self.pairs} rows"
        if not (self.veto or self.pass_fail):
            result = f"{100 * (self.score - self.parent_score):+.2f} points over {self.pairs} rows"
        result = f"scoring {self.score:.2f}" if self.pairs == 1 else result
        return f"{heading} {self.decision}, {result}. {one_line(edits[0].summary, 100)}{more}"
