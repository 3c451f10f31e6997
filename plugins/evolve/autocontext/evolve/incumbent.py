"""The best context so far, and what is known of how it does."""

from collections.abc import Sequence
from itertools import islice
from random import Random
from statistics import fmean

from autocontext.context import Context
from autocontext.evolve.evaluation import Evaluator, Outcome, require_some_score
from autocontext.knowledge import Renderer
from autocontext.scenario import Case

MOST_ROWS_EXPLORED = 200
"""In one look for failures. A context that passes so many has little left to learn from."""


class Incumbent:
    def __init__(self, context: Context, cases: Sequence[Case], evaluator: Evaluator, seed: int) -> None:
        self.renderer = Renderer(context)
        self.outcomes: dict[str, Outcome] = {}
        self.cases = {case.key: case for case in Random(seed).sample(cases, len(cases))}
        self._evaluator = evaluator
        self._past_failures: dict[str, None] = {}

    @property
    def context(self) -> Context:
        return self.renderer.context

    @property
    def pass_fail(self) -> bool:
        return all(outcome.score in (None, 0, 1) for outcome in self.outcomes.values())

    @property
    def score(self) -> float | None:
        """On the rows that happen to have been run: a guide, not a measurement."""
        scores = [outcome.score for outcome in self.outcomes.values() if outcome.score is not None]
        return fmean(scores) if scores else None

    @property
    def cost_per_case(self) -> float:
        return fmean([outcome.cost_usd or 0 for outcome in self.outcomes.values()] or [0])

    def replace(self, context: Context) -> None:
        self._past_failures |= dict.fromkeys(sorted(row for row, outcome in self.outcomes.items() if outcome.failed))
        self.renderer, self.outcomes = Renderer(context), {}

    async def failures(self, wanted: int) -> list[tuple[Case, Outcome]]:
        """All known failures, after running more rows if there are too few: past failures first."""
        if len(self._failures()) < wanted:
            untried = (row for row in self._past_failures | self.cases if row not in self.outcomes)
            rows = [self.cases[row] for row in islice(untried, MOST_ROWS_EXPLORED)]
            for block in self._evaluator.blocks(rows):
                await self.versus(None, block)
                if len(self._failures()) >= wanted:
                    break
        return self._failures()

    async def versus(self, challenger: Renderer | None, cases: Sequence[Case]) -> list[Outcome]:
        """A challenger's outcomes. Ours on the same cases are filled in alongside."""

        def keep(renderer: Renderer, outcome: Outcome) -> None:
            if renderer is self.renderer:
                self.outcomes[outcome.row] = outcome

        ours = [(self.renderer, case) for case in cases if case.key not in self.outcomes]
        theirs = [(challenger, case) for case in cases] if challenger else []
        outcomes = await self._evaluator.run([*ours, *theirs], keep)
        require_some_score(outcomes[: len(ours)])
        return outcomes[len(ours) :]

    def _failures(self) -> list[tuple[Case, Outcome]]:
        # Sorted, because outcomes arrive in no fixed order and a resumed run must repeat its choices.
        return [(self.cases[row], outcome) for row, outcome in sorted(self.outcomes.items()) if outcome.failed]
