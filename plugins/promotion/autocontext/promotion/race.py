"""A quick paired comparison that guides a search. It is a working guess, and proves nothing."""

import math

import attrs

FEWEST_PAIRS = 16
PRIOR_GAIN, PRIOR_SPREAD = 0.005, 0.045
"""What one small edit is expected to do."""
PRIOR_PAIRS = 8


@attrs.frozen
class Bar:
    """How much a challenger must show. Leads are in standard deviations of the belief about its gain."""

    most_pairs: int
    lost_below: float
    won_above: float
    adopt_above: float
    ties_win: bool = False


LOW_BAR = Bar(32, lost_below=-0.4, won_above=0.85, adopt_above=0.0, ties_win=True)
"""For a source of edits that has already won: here, missing a gain costs more than admitting a dud."""
USUAL_BAR = Bar(32, lost_below=-0.4, won_above=0.85, adopt_above=0.4)
HIGH_BAR = Bar(64, lost_below=0.4, won_above=2.0, adopt_above=1.4)
"""For an edit that every later call will pay for."""
STEADY_BAR = Bar(16, lost_below=-0.4, won_above=0.85, adopt_above=0.0)
"""Where both sides meet the same luck, so that any lead is likely to be real."""
SAVING_BAR = Bar(48, lost_below=-0.8, won_above=1.0, adopt_above=-0.1, ties_win=True)
"""For an edit that makes the context smaller, and so need only not lose."""


@attrs.define
class Race:
    edits: int
    pass_fail: bool
    bar: Bar = USUAL_BAR
    differences: list[float] = attrs.Factory(list)

    @property
    def finished(self) -> bool:
        pairs, bar = len(self.differences), self.bar
        if pairs < FEWEST_PAIRS:
            return False
        unchanged = pairs >= 2 * FEWEST_PAIRS and not any(self.differences)
        return pairs >= bar.most_pairs or unchanged or not bar.lost_below <= self._lead <= bar.won_above

    @property
    def won(self) -> bool:
        total = sum(self.differences)
        ahead = total > 0 or (total == 0 and self.bar.ties_win and len(self.differences) >= FEWEST_PAIRS)
        return ahead and self._lead > self.bar.adopt_above

    @property
    def _lead(self) -> float:
        """The mean of a normal posterior on the gain, over its standard deviation."""
        usual = 0.17 if self.pass_fail else 0.04
        pairs, total = len(self.differences), sum(self.differences)
        scatter = sum(d * d for d in self.differences) - total**2 / max(pairs, 1)
        variance = (usual * PRIOR_PAIRS + scatter) / (PRIOR_PAIRS + pairs)
        precision = 1 / (self.edits * PRIOR_SPREAD**2) + pairs / variance
        return (PRIOR_GAIN / PRIOR_SPREAD**2 + total / variance) / math.sqrt(precision)
