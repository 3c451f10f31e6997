"""Compares two scores that were measured on different rows, or are known only by their means."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance

import attrs

from autocontext.promotion.paired import ALPHA

FALSE_ALARMS = 0.01
"""Low, because this runs on every commit."""


@attrs.frozen
class Sample:
    rows: int
    mean: float
    variance: float

    @classmethod
    def of(cls, scores: Sequence[float]) -> Sample:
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


def is_ahead(new: Sample, old: Sample, alpha: float = ALPHA) -> bool:
    """By more than chance explains, for scores from 0 to 1. Those of 0 or 1 move in steps, which Yates allows for."""
    pooled, step = (new.rows * new.mean + old.rows * old.mean) / (new.rows + old.rows), 1 / new.rows + 1 / old.rows
    variance = max(pooled * (1 - pooled) * step, new.uncertainty + old.uncertainty)
    return new.mean - old.mean > NormalDist().inv_cdf(1 - alpha) * math.sqrt(variance) + step / 2
