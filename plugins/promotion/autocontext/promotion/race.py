"""A quick paired comparison that guides a search. It is a working guess, and proves nothing."""

import math

import attrs

FEWEST_PAIRS = 16
MOST_PAIRS = 64
WON_AT, LOST_AT, ADOPT_AT = 0.85, -0.1, 0.4
"""In standard deviations of the belief about the gain."""
PRIOR_GAIN, PRIOR_SPREAD = 0.005, 0.045
"""What one small edit is expected to do."""
PRIOR_PAIRS = 8


@attrs.define
class Race:
    edits: int
    pass_fail: bool
    differences: list[float] = attrs.Factory(list)

    @property
    def finished(self) -> bool:
        pairs = len(self.differences)
        if pairs < FEWEST_PAIRS:
            return False
        unchanged = pairs >= 2 * FEWEST_PAIRS and not any(self.differences)
        return pairs >= MOST_PAIRS or unchanged or not LOST_AT <= self._lead <= WON_AT

    @property
    def won(self) -> bool:
        return sum(self.differences) > 0 and self._lead > ADOPT_AT

    @property
    def _lead(self) -> float:
        """The mean of a normal posterior on the gain, over its standard deviation."""
        usual = 0.17 if self.pass_fail else 0.04
        pairs, total = len(self.differences), sum(self.differences)
        scatter = sum(d * d for d in self.differences) - total**2 / max(pairs, 1)
        variance = (usual * PRIOR_PAIRS + scatter) / (PRIOR_PAIRS + pairs)
        precision = 1 / (self.edits * PRIOR_SPREAD**2) + pairs / variance
        return (PRIOR_GAIN / PRIOR_SPREAD**2 + total / variance) / math.sqrt(precision)
