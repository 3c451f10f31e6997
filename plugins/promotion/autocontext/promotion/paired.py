"""The test that promotes: is a finalist better than the baseline on the same unseen rows?

Differences lie in -1..1. Betting a fraction of one's wealth on each being positive cannot multiply it by
1/a with probability above a unless their mean is positive (Ville's inequality), however often one looks.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist, fmean
from typing import Literal

import attrs

Verdict = Literal["promoted", "not_shown_better", "worse"]

ALPHA = 0.05
FIXED_BETS = (0.15, 0.3, 0.45, 0.6, 0.8)
LARGEST_BET = 0.95
EARLY_SHARE = 0.2
"""Of a pass/fail test's error, the part spent on stopping early. A sign test at the end spends the rest."""
FEWEST_PAIRS = 40
"""No stop comes sooner, so that the reported scores mean something."""
GIVE_UP_AFTER = 0.3
CHANCE_DISAGREEMENT = 0.14
"""The share of rows on which two equally good contexts are assumed to differ, when planning."""
TYPICAL_GRADED_VARIANCE = 0.04


@attrs.frozen
class Comparison:
    verdict: Verdict
    pairs: int
    wins: int
    losses: int
    gain: float
    interval: tuple[float, ...]
    """Low and high ends of the gain, each wrong with probability about `alpha`."""
    alpha: float
    margin: float = 0.0


@attrs.define
class PairedTest:
    """Feed it differences in an order drawn beforehand, until `finished`."""

    planned: int
    pass_fail: bool
    alpha: float = ALPHA
    margin: float = 0.0
    """With a margin, the claim is only that the loss is less than this."""
    differences: list[float] = attrs.field(factory=list, init=False)
    _left_out: int = attrs.field(default=0, init=False)

    def add(self, difference: float | None) -> None:
        """`None` is a row that could not be scored: it is left out."""
        if difference is None:
            self._left_out += 1
        else:
            self.differences.append(difference)

    @property
    def finished(self) -> bool:
        seen = len(self.differences)
        hopeless = seen >= GIVE_UP_AFTER * self.planned and sum(self.differences) <= -self.margin * seen
        return self.complete or (seen >= FEWEST_PAIRS and (hopeless or self._betting_proves(self.differences)))

    @property
    def complete(self) -> bool:
        return len(self.differences) + self._left_out >= self.planned

    @property
    def verdict(self) -> Verdict:
        wins, losses = self._tally
        late_alpha = self.alpha * (1 - EARLY_SHARE) if self._counted else -1
        pairs = len(self.differences)
        chance = _score_test(wins, losses, pairs, -self.margin) if self.margin else sign_test(wins, losses)
        if chance <= late_alpha or self._betting_proves(self.differences):
            return "promoted"
        if sign_test(losses, wins) <= late_alpha or self._wealth([-d for d in self.differences]) >= 1 / self.alpha:
            return "worse"
        return "not_shown_better"

    def result(self) -> Comparison:
        ahead = self.differences
        interval = self._lowest_mean(ahead), -self._lowest_mean([-d for d in ahead])
        return Comparison(
            self.verdict, len(ahead), *self._tally, fmean(ahead or [0]), interval, self.alpha, self.margin
        )

    @property
    def _tally(self) -> tuple[int, int]:
        return sum(d > 0 for d in self.differences), sum(d < 0 for d in self.differences)

    @property
    def _counted(self) -> bool:
        """Counting wins needs the sample size fixed beforehand, and says nothing about a mean of graded scores."""
        return self.pass_fail and self.complete and all(d in (-1, 0, 1) for d in self.differences)

    def _betting_proves(self, differences: Sequence[float]) -> bool:
        return self._wealth(differences, -self.margin) >= 1 / (self.alpha * (EARLY_SHARE if self.pass_fail else 1))

    def _wealth(self, differences: Sequence[float], mean: float = 0.0) -> float:
        """What one unit grows to by betting that the true mean is above `mean`."""
        outcomes = [(d - mean) / (1 + mean) for d in differences]
        plans = [[bet] * len(outcomes) for bet in FIXED_BETS] if self.pass_fail else [self._adaptive(differences)]
        logs = (sum(math.log1p(bet * won) for bet, won in zip(plan, outcomes, strict=True)) for plan in plans)
        return fmean(math.exp(min(log, 100)) for log in logs)

    def _adaptive(self, differences: Sequence[float]) -> list[float]:
        """Bets sized by the variance seen before each: steady scores earn bold bets."""
        bets, total, squares = [], 0.0, TYPICAL_GRADED_VARIANCE
        for seen, difference in enumerate(differences, 1):
            best = math.sqrt(2 * math.log(1 / self.alpha) / (self.planned * squares / seen))
            bets.append(min(best, LARGEST_BET))
            total += difference
            squares += (difference - total / (seen + 1)) ** 2
        return bets

    def _lowest_mean(self, differences: Sequence[float]) -> float:
        def is_ruled_out(mean: float) -> bool:
            if self._counted:
                return _score_test(differences.count(1), differences.count(-1), len(differences), mean) <= self.alpha
            return self._wealth(differences, mean) >= 1 / self.alpha

        low, high = -1.0, fmean(differences or [-1])
        while high - low > 0.001:
            middle = (low + high) / 2
            low, high = (middle, high) if is_ruled_out(middle) else (low, middle)
        return low


def sign_test(wins: int, losses: int) -> float:
    """The chance of so many wins or more from a fair coin."""
    flips = wins + losses
    ways = accumulate(range(losses), lambda before, tails: before * (flips - tails) // (tails + 1), initial=1)
    return sum(ways) / (1 << flips)


def _score_test(wins: int, losses: int, pairs: int, gain: float) -> float:
    """The chance of doing so well if the true gain were `gain`: Tango's test for paired proportions."""
    slope = (2 * pairs - wins + losses) * gain - wins - losses
    root = math.sqrt(max(slope**2 + 8 * pairs * losses * gain * (1 - gain), 0))
    variance = (root - slope) / 2 + pairs * gain * (1 - gain)
    return NormalDist().cdf((pairs * gain - wins + losses) / math.sqrt(variance)) if variance > 0 else 1.0


def can_prove_margin(pairs: int, pass_fail: bool, alpha: float, margin: float) -> bool:
    """Whether even two contexts that agree on every row would pass."""
    test = PairedTest(pairs, pass_fail, alpha, margin)
    test.differences += [0.0] * pairs
    return test.verdict == "promoted"


def smallest_provable_gain(pairs: int, pass_fail: bool, alpha: float = ALPHA) -> float | None:
    """The true gain that would be promoted about four times in five, or None if no gain could be."""
    if not pairs:
        return None
    margin = NormalDist().inv_cdf(0.8)
    for gain in (points / 100 for points in range(1, 101)):
        if pass_fail:
            disagreement = gain + CHANCE_DISAGREEMENT * (1 - gain) ** 2
            bar = NormalDist().inv_cdf(1 - alpha * (1 - EARLY_SHARE)) * math.sqrt(pairs * disagreement) + 1
            lead, spread = pairs * gain - bar, math.sqrt(pairs * (disagreement - gain**2))
        else:
            bet = min(math.sqrt(2 * math.log(1 / alpha) / (pairs * TYPICAL_GRADED_VARIANCE)), LARGEST_BET)
            growth = math.log1p(bet * gain) - bet**2 * TYPICAL_GRADED_VARIANCE / 2
            lead, spread = pairs * growth + math.log(alpha), bet * math.sqrt(pairs * TYPICAL_GRADED_VARIANCE)
        if lead >= margin * spread:
            return gain
    return None
