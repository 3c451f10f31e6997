"""The record of one step of a search. A search's whole state follows from these."""

from collections.abc import Iterable
from typing import Literal

import attrs

from autocontext.context import Edit
from autocontext.evolve.evaluation import Outcome
from autocontext.text import one_line


@attrs.frozen
class Generation:
    number: int
    proposer: str
    parent: str
    """The hash of the context that was edited."""
    decision: Literal["adopted", "rejected", "nothing_to_race"]
    edits: tuple[Edit, ...] = ()
    """What was raced, as one challenger."""
    dropped: tuple[Edit, ...] = ()
    """Edits that fixed none of the failures they were written for."""
    shown: tuple[str, ...] = ()
    """The rows that the proposer saw."""
    pairs: int = 0
    wins: int = 0
    losses: int = 0
    score: float = 0.0
    parent_score: float = 0.0
    """With `score`, the mean over the rows of the race."""
    error: str = ""
    """The first row that could not be run with an edit, though it could without."""
    calls: int = 0
    """The run's total once this was over."""
    pass_fail: bool = True
    """Whether every score so far has been 0 or 1."""
    code: str = ""
    """The version of the user's program and scorer that gave the outcomes."""
    outcomes: tuple[Outcome, ...] = ()
    """What was newly learned of the context that came out ahead."""

    @property
    def adopted(self) -> bool:
        return self.decision == "adopted"

    @property
    def fruitless(self) -> bool:
        return not (self.edits or self.dropped)

    @property
    def dead_ends(self) -> tuple[Edit, ...]:
        return self.dropped if self.adopted else self.edits + self.dropped

    def __str__(self) -> str:
        heading = f"Generation {self.number} ({self.proposer}):"
        if self.fruitless:
            return f"{heading} the model wrote no usable edit."
        if self.decision == "nothing_to_race":
            return f"{heading} no edit fixed the failures it was written for."
        more = f" (and {len(self.edits) - 1} more)" if len(self.edits) > 1 else ""
        tally = f"won {self.wins}, lost {self.losses} of {self.pairs} rows"
        return f"{heading} {self.decision}, {tally}. {one_line(self.edits[0].summary, 100)}{more}"


def adopted_edits(history: Iterable[Generation]) -> list[Edit]:
    return [edit for generation in history if generation.adopted for edit in generation.edits]
