"""The test of a canary: do its users rate it above those who get the active context?

Each user gives one score. Whenever both sides have new ones, their means make one difference, so that what changes with
the hour cancels out, and neither the canary's share nor how often each side answers needs to be known. The differences
are bet on as in `paired`, so it may be looked at after every score.
"""

import math
from statistics import fmean

import attrs

from autocontext.promotion.paired import ALPHA, FIXED_BETS, Comparison, PairedTest, Verdict

BETS = (0.04, 0.08, *FIXED_BETS)
"""Live traffic is long enough for small gains, which small bets prove soonest."""
FEWEST_TO_PROMOTE = 30
"""A run of luck early on would pass within the error rate, but its figures would mean little."""


@attrs.define
class LiveTest:
    alpha: float = ALPHA
    verdict: Verdict = attrs.field(default="not_shown_better", init=False)
    canary: list[float] = attrs.field(factory=list, init=False)
    control: list[float] = attrs.field(factory=list, init=False)
    differences: list[float] = attrs.field(factory=list, init=False)
    _used: tuple[int, int] = attrs.field(default=(0, 0), init=False)
    _logs: dict[float, float] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._logs = {sign * bet: 0.0 for bet in BETS for sign in (1, -1)}

    @property
    def finished(self) -> bool:
        return self.verdict != "not_shown_better"

    def add(self, score: float, *, canary: bool) -> None:
        if self.finished:
            return
        (self.canary if canary else self.control).append(score)
        if len(self.canary) > self._used[0] and len(self.control) > self._used[1]:
            difference = fmean(self.canary[self._used[0] :]) - fmean(self.control[self._used[1] :])
            self._used = len(self.canary), len(self.control)
            self._bet(difference)

    def result(self) -> Comparison:
        paired = PairedTest(max(len(self.differences), 1), False, self.alpha)
        paired.differences += self.differences
        return attrs.evolve(paired.result(), verdict=self.verdict)

    def _bet(self, difference: float) -> None:
        self.differences.append(difference)
        for bet in self._logs:
            self._logs[bet] += math.log1p(bet * difference)
        ahead, behind = (fmean(math.exp(self._logs[sign * bet]) for bet in BETS) for sign in (1, -1))
        if behind >= 1 / self.alpha:
            self.verdict = "worse"
        elif ahead >= 1 / self.alpha and len(self.differences) >= FEWEST_TO_PROMOTE:
            self.verdict = "promoted"
