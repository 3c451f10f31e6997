"""Shares a run's budget between its search and its proof."""

import attrs

from autocontext.calls import Ceiling
from autocontext.evolve.job import Job

MOST_PAIRS = 500
PROOF_COST_MARGIN = 2
"""The finalist's prompt may be longer than the incumbent's is now."""
USUAL_GENERATIONS = 7
CASES_PER_GENERATION = 40


@attrs.frozen
class Allowance:
    job: Job
    calls_per_case: int

    @property
    def pairs(self) -> int:
        """The sealed rows that the proof may use. It is given up to half of the calls."""
        return min(len(self.job.split.sealed), MOST_PAIRS, self.job.ceiling.calls // (2 * self.calls_for(1)))

    @property
    def generations(self) -> int:
        """How many to expect."""
        return self.job.generations or USUAL_GENERATIONS

    @property
    def estimated_calls(self) -> int:
        cases = (self.generations + 1) * min(CASES_PER_GENERATION, len(self.job.split.search))
        return min(cases * self.calls_per_case + self.calls_for(self.pairs), self.job.ceiling.calls)

    def calls_for(self, pairs: int) -> int:
        return 2 * pairs * self.calls_per_case

    def search_ceiling(self, usd_per_case: float) -> Ceiling:
        """What is left once the proof has been provided for."""
        whole = self.job.ceiling
        lost_to_a_crash = min(self.job.concurrency, whole.calls // 20)
        calls = whole.calls - self.calls_for(self.pairs) - lost_to_a_crash
        if whole.usd is None:
            return Ceiling(calls)
        for_the_proof = 2 * self.pairs * usd_per_case * PROOF_COST_MARGIN or whole.usd
        return Ceiling(calls, whole.usd - min(for_the_proof, whole.usd / 2))

    def affordable_pairs(self, spent_calls: int, spent_usd: float, usd_per_case: float) -> int:
        whole = self.job.ceiling
        pairs = min(self.pairs, (whole.calls - spent_calls) // self.calls_for(1))
        if whole.usd is not None and usd_per_case:
            pairs = min(pairs, int((whole.usd - spent_usd) / (2 * usd_per_case)))
        return max(pairs, 0)
