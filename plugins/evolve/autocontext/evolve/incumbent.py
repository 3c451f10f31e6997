"""The best context so far, and what is known of how it does."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from itertools import chain, islice
from random import Random
from statistics import fmean

from autocontext.context import Context
from autocontext.evolve.evaluation import Evaluator, Outcome, require_some_score
from autocontext.evolve.generation import Generation
from autocontext.knowledge import Renderer
from autocontext.scenario import Case

MOST_ROWS_EXPLORED = 200
"""In one look for failures. A context that passes so many has little left to learn from."""
PANEL = 32
PANEL_STEP = 8
TRACK = 256


class Incumbent:
    def __init__(
        self, context: Context, cases: Sequence[Case], must_pass: Collection[str], evaluator: Evaluator, seed: int
    ) -> None:
        self.renderer = Renderer(context)
        self.outcomes: dict[str, Outcome] = {}
        self.cases = {case.key: case for case in Random(seed).sample(cases, len(cases))}
        self.shown: Counter[str] = Counter()
        """How often proposers have read each row."""
        self.musts = [self.cases[row] for row in must_pass]
        musts = set(must_pass)
        self._order = deque(case for row, case in self.cases.items() if row not in musts)
        self._evaluator = evaluator
        self._last_failed: dict[str, bool] = {}
        """For each row that an earlier incumbent ran."""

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
        self._last_failed |= {row: outcome.failed for row, outcome in sorted(self.outcomes.items())}
        self.renderer, self.outcomes = Renderer(context), {}

    def move_on(self, generation: Generation) -> None:
        """Whoever won a race was partly lucky on its rows, and would be too hard to beat there again."""
        self.shown.update(generation.shown)
        if generation.pairs:
            self._order.rotate(-PANEL_STEP)

    def track(self) -> list[Case]:
        """The rows to race on, in order. It changes slowly, so our own side of a race is mostly known already."""
        return sorted(islice(self._order, TRACK), key=lambda case: self.shown[case.key])

    async def failures(self, wanted: int) -> list[tuple[Case, Outcome]]:
        """Known failures to learn from, after running more rows if there are too few: past failures first.

        The panel at the head of the track is kept for races, unless it holds the only failures.
        """
        panel = {case.key for case in self.track()[: min(PANEL, len(self.cases) // 2)]}
        past = sorted((row for row, failed in self._last_failed.items() if failed), key=self.shown.__getitem__)
        never_run = (row for row in reversed(self.cases) if row not in self._last_failed)
        untried = (
            row for row in chain(past, never_run, self._last_failed) if row not in self.outcomes and row not in panel
        )
        rows = [self.cases[row] for row in dict.fromkeys(islice(untried, MOST_ROWS_EXPLORED))]
        for block in self._evaluator.blocks(rows):
            if len(self._failures(panel)) >= wanted:
                break
            await self.versus(None, block)
        if not self._failures(panel):
            await self.versus(None, [self.cases[row] for row in sorted(panel)])
        return self._failures(panel) or self.known_failures()

    def known_failures(self) -> list[tuple[Case, Outcome]]:
        return self._failures(())

    async def has_failures(self) -> bool:
        """Looks along the track, which the next race will need anyway."""
        await self.versus(None, self.musts)
        for block in self._evaluator.blocks(self.track()[:PANEL]):
            if self.known_failures():
                return True
            await self.versus(None, block)
        return bool(await self.failures(1))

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

    def _failures(self, barred: Collection[str]) -> list[tuple[Case, Outcome]]:
        # Sorted, because outcomes arrive in no fixed order and a resumed run must repeat its choices.
        known = sorted(self.outcomes.items())
        return [(self.cases[row], outcome) for row, outcome in known if outcome.failed and row not in barred]
