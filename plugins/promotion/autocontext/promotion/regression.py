"""Has a score dropped since it was measured, on other rows?"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, pvariance, stdev

import attrs

FALSE_ALARMS = 0.01
"""Low, because this runs on every commit."""


@attrs.frozen
class Sample:
    rows: int
    mean: float
    variance: float

    @classmethod
    def of(cls, scores: Sequence[float]) -> "Sample":
        return cls(len(scores), fmean(scores), float(pvariance(scores)))

    @property
    def uncertainty(self) -> float:
        """The variance of the mean, after adding a 0 and a 1 so that a perfect score is not taken as exact."""
        rows = self.rows + 2
        mean = (self.rows * self.mean + 1) / rows
        return ((self.rows * (self.variance + self.mean**2) + 1) / rows - mean**2) / rows


def smallest_visible_drop(before: Sample, now: Sample) -> float:
    """A drop larger than this is beyond noise."""
    return NormalDist().inv_cdf(1 - FALSE_ALARMS) * math.sqrt(before.uncertainty + now.uncertainty)


def mean_interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float]:
    """Student's, for a few whole runs: too few for a bet, and each a mean, so near enough to normal."""
    margin = _student(len(values) - 1, confidence) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


@cache
def _student(freedom: int, confidence: float) -> float:
    low, high, wanted = 0.0, math.pi / 2, confidence * _area(math.pi / 2, freedom)
    while high - low > 1e-9:
        angle = (low + high) / 2
        low, high = (angle, high) if _area(angle, freedom) < wanted else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _area(angle: float, freedom: int, strips: int = 400) -> float:
    """With t as sqrt(freedom) * tan(angle), Student's density is in proportion to cos(angle) ** (freedom - 1)."""
    return angle * fmean(math.cos((strip + 0.5) * angle / strips) ** (freedom - 1) for strip in range(strips))
