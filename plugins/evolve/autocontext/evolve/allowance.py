"""Shares a run's budget between its search and its proof."""

import sys
from functools import cached_property
from itertools import chain

import attrs

from autocontext.calls import Budget
from autocontext.evolve.arena import Arena
from autocontext.evolve.competitors import replies_needed
from autocontext.evolve.job import Job
from autocontext.knowledge import Renderer

ENOUGH_PAIRS, MOST_PAIRS = 40, 500
PROOF_COST_MARGIN = 2
"""The finalist's prompt may be longer than the incumbent's is now."""
USUAL_GENERATIONS = 7
CASES_PER_GENERATION = 40


@attrs.frozen
class Allowance:
    job: Job
    scorer_calls: int
    """For one score."""
    arena: Arena | None

    @property
    def judge_calls(self) -> int:
        return self.scorer_calls * self.job.recipe.repeats

    @cached_property
    def calls_per_case(self) -> int:
        job = self.job
        if self.arena:
            return self.arena.calls_per_case + self.judge_calls
        replies = replies_needed(Renderer(job.start), chain(job.split.search, job.split.sealed))
        return replies + self.judge_calls if self.judge_calls else replies * job.recipe.repeats

    @property
    def pairs(self) -> int:
        """The sealed rows that the proof may use: a third of the calls, or half if that buys too few."""
        affordable = self._pairs_in(self.job.ceiling.calls)
        # Showing that nothing was lost takes more rows than showing a gain.
        wanted = ENOUGH_PAIRS if self.job.margin is None else MOST_PAIRS
        return min(len(self.job.split.sealed), MOST_PAIRS, max(affordable // 3, min(affordable // 2, wanted)))

    @property
    def generations(self) -> int:
        """How many to expect."""
        return self.job.generations or USUAL_GENERATIONS

    @property
    def estimated_calls(self) -> int:
        cases = (self.generations + 1) * min(CASES_PER_GENERATION + len(self.job.must_pass), len(self.job.split.search))
        calls = (0 if self.job.instead else cases) * self.calls_per_case + self.calls_for(self.pairs)
        return min(calls or self.generations // 2, self.job.ceiling.calls)

    @property
    def caution(self) -> str:
        """It takes one round of cases to find the failures, and another to race an edit."""
        cases = 2 * min(CASES_PER_GENERATION // 2, len(self.job.split.search))
        needed = cases * self.calls_per_case + self.calls_for(self.pairs)
        if self.job.instead or self.job.ceiling.calls >= needed:
            return ""
        return "So few calls may all be spent before one edit is tried. Raise --max-calls."

    def calls_for(self, pairs: int) -> int:
        return 2 * pairs * self.calls_per_case

    def _pairs_in(self, calls: int) -> int:
        return calls // self.calls_for(1) if self.calls_per_case else sys.maxsize

    def limit_to_search(self, budget: Budget, usd_per_case: float) -> None:
        """Hold back what the proof will need."""
        whole = self.job.ceiling
        lost_to_a_crash = min(self.job.concurrency, whole.calls // 20)
        budget.ceiling = attrs.evolve(whole, calls=whole.calls - self.calls_for(self.pairs) - lost_to_a_crash)
        if whole.usd is not None:
            spendable = whole.usd - budget.largest_hold
            for_the_proof = 2 * self.pairs * usd_per_case * PROOF_COST_MARGIN or spendable * bool(
                self.calls_for(self.pairs)
            )
            budget.share_usd = spendable - min(for_the_proof, spendable / 2)

    def release_for_proof(self, budget: Budget, usd_per_case: float) -> int:
        """Free all that is left, and say how many pairs it will pay for."""
        whole = budget.ceiling = self.job.ceiling
        budget.share_usd = None
        pairs = min(self.pairs, self._pairs_in(whole.calls - budget.calls))
        if whole.usd is not None and usd_per_case:
            pairs = min(pairs, int((whole.usd - budget.largest_hold - budget.usd) / (2 * usd_per_case)))
        return max(pairs, 0)
