"""Tests for a few costly repeats, such as whole runs or timings: too few for a bet, and near enough to normal."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev

import attrs

MOST_PAIRS = 10
ERROR_AT_EACH_LOOK = 0.009
"""Over all the looks, a change that does nothing then passes under 5% of the time."""


@attrs.define
class RepeatTest:
    """Feed it the incumbent's and the challenger's figures, measured turn about, until `finished`."""

    lower_is_better: bool
    pairs: list[tuple[float, float]] = attrs.Factory(list)

    @property
    def better(self) -> bool:
        return len(gains := self._gains) > 1 and mean_interval(gains, 1 - 2 * ERROR_AT_EACH_LOOK)[0] > 0

    @property
    def finished(self) -> bool:
        gains = self._gains
        behind = len(gains) > 1 and (fmean(gains) if len(gains) > 2 else mean_interval(gains, 0.7)[1]) <= 0
        fading = len(gains) > MOST_PAIRS // 2 and mean_interval(gains, 0.4)[0] <= 0
        return self.better or behind or fading or len(gains) >= MOST_PAIRS

    def __str__(self) -> str:
        before, after = map(fmean, zip(*self.pairs, strict=True))
        return f"{after:.4g} against the incumbent's {before:.4g}, in {len(self.pairs)} interleaved pairs"

    @property
    def _gains(self) -> list[float]:
        """Of logs where there can be any, since a timing's noise grows with it."""
        scale = math.log if all(min(pair) > 0 for pair in self.pairs) else float
        return [(scale(after) - scale(before)) * (-1 if self.lower_is_better else 1) for before, after in self.pairs]


def mean_interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float]:
    """Student's."""
    margin = student(len(values) - 1, confidence) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


@cache
def student(freedom: int, confidence: float) -> float:
    """The multiple of a standard error that an interval reaches to each side."""
    if freedom > 200:
        normal = NormalDist().inv_cdf((1 + confidence) / 2)
        return normal + (normal**3 + normal) / (4 * freedom)
    low, high, wanted = 0.0, math.pi / 2, confidence * _area(math.pi / 2, freedom)
    while high - low > 1e-9:
        angle = (low + high) / 2
        low, high = (angle, high) if _area(angle, freedom) < wanted else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _area(angle: float, freedom: int, strips: int = 400) -> float:
    """With t as sqrt(freedom) * tan(angle), Student's density is in proportion to cos(angle) ** (freedom - 1)."""
    return angle * fmean(math.cos((strip + 0.5) * angle / strips) ** (freedom - 1) for strip in range(strips))
