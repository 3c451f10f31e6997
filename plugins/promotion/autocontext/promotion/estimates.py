"""Means and their differences with 95% intervals, for measures of any scale."""

import math
from collections.abc import Collection, Mapping
from statistics import NormalDist

import attrs

from autocontext.promotion.paired import ALPHA, sign_test
from autocontext.promotion.regression import Sample, is_ahead
from autocontext.promotion.repeats import student
from autocontext.text import figure


@attrs.frozen
class Estimate:
    mean: float
    low: float | None
    high: float | None
    """With `low`, None for a single value."""

    @classmethod
    def of(cls, values: Collection[float], alpha: float = ALPHA) -> Estimate:
        mean, variance = _moments(values)
        return cls.from_moments(len(values), mean, variance, set(values) <= {0, 1}, alpha)

    @classmethod
    def from_moments(cls, size: int, mean: float, variance: float, binary: bool, alpha: float = ALPHA) -> Estimate:
        """Student's interval; or for a yes or no Wilson's, which does not take "never seen" for "never"."""
        if size < 2:
            return cls(mean, None, None)
        if not binary:
            margin = student(size - 1, 1 - alpha) * math.sqrt(variance / size)
            return cls(mean, mean - margin, mean + margin)
        pull = NormalDist().inv_cdf(1 - alpha / 2) ** 2 / size
        middle, margin = mean + pull / 2, math.sqrt(pull * (mean * (1 - mean) + pull / 4))
        return cls(
            mean, max(round((middle - margin) / (1 + pull), 12), 0), min(round((middle + margin) / (1 + pull), 12), 1)
        )

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return figure(self.mean)
        return figure(self.mean) + ("" if self.low == self.high else f" ({figure(self.low)} to {figure(self.high)})")


@attrs.frozen
class Difference:
    left: float
    right: float
    delta: float
    low: float | None
    high: float | None
    paired: bool
    beyond_noise: bool | None
    """None when a side has a single value, and so no noise to go by."""

    @classmethod
    def of(cls, left: Mapping[str, float], right: Mapping[str, float], alpha: float = ALPHA) -> Difference:
        (before, old_variance), (after, new_variance) = _moments(left.values()), _moments(right.values())
        fewest, paired, delta = min(len(left), len(right)), left.keys() == right.keys(), after - before
        if fewest < 2:
            return cls(before, after, delta, None, None, False, None)
        binary = {*left.values(), *right.values()} <= {0, 1}
        if paired:
            changes = [right[row] - left[row] for row in left]
            variance, ups, downs = _moments(changes)[1] / fewest, changes.count(1), changes.count(-1)
            counted = not binary or ups + downs > 1000 or sign_test(max(ups, downs), min(ups, downs)) <= alpha / 2
        else:
            variance = old_variance / len(left) + new_variance / len(right)
            low, high = sorted((Sample.of(list(side.values())) for side in (left, right)), key=lambda one: one.mean)
            counted = not binary or is_ahead(high, low, alpha / 2)
        margin = student(fewest - 1, 1 - alpha) * math.sqrt(variance)
        clear = counted and abs(delta) > margin and not math.isclose(before, after)
        # With so few differences that counting them cannot tell, the interval must not say more.
        margin = margin if counted else max(margin, abs(delta))
        return cls(before, after, delta, delta - margin, delta + margin, paired, clear)

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{figure(self.delta, '+')}, from single values"
        verdict = "beyond noise" if self.beyond_noise else "within noise"
        return (
            f"{figure(self.delta, '+')} ({figure(self.low, '+')} to {figure(self.high, '+')}), {verdict}"
            if self.high or self.low
            else "0"
        )


def _moments(values: Collection[float]) -> tuple[float, float]:
    mean = math.fsum(values) / len(values)
    return mean, math.fsum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)
