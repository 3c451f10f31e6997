"""Has a score dropped since it was measured, on other rows?"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance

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
