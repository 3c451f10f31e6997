"""A proof's result for each class of row, since a gain overall can hide a loss on one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from autocontext.evolve.proof import Pair
from autocontext.promotion import ALPHA, sign_test
from autocontext.text import count, normalise, one_line

COLLAPSE, FEWEST_LOSSES = 0.5, 2


@attrs.frozen
class ClassResult:
    name: str
    rows: int
    gain: float
    wins: int
    losses: int

    def __str__(self) -> str:
        return f"the class {one_line(self.name, 60)!r} fell {-100 * self.gain:.1f} points on {count(self.rows, 'row')}"


def by_class(pairs: Iterable[Pair], *, labelled: bool) -> tuple[ClassResult, ...]:
    """The worst first."""
    gains, names = defaultdict(list), {}
    for pair in pairs:
        if (name := pair.case.category or (labelled and pair.case.expected)) and pair.gain is not None:
            names[normalise(name)] = name
            gains[normalise(name)].append(pair.gain)
    results = (
        ClassResult(
            names[key], len(found), sum(found) / len(found), sum(g > 0 for g in found), sum(g < 0 for g in found)
        )
        for key, found in gains.items()
    )
    return tuple(sorted(results, key=lambda result: (result.gain, result.name)))


def fallen(results: Sequence[ClassResult]) -> list[ClassResult]:
    """Those that fell by more than chance explains, or so far that a few rows are warning enough."""
    collapsed = (r for r in results if r.gain <= -COLLAPSE and r.losses >= FEWEST_LOSSES)
    beyond_chance = (r for r in results if r.gain < 0 and sign_test(r.losses, r.wins) <= ALPHA / len(results))
    return list(dict.fromkeys([*collapsed, *beyond_chance]))
