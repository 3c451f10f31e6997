"""The gate: one frozen finalist against the baseline, on rows that the search never saw."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import attrs

from autocontext.calls import fan_out
from autocontext.errors import BudgetError
from autocontext.evolve.evaluation import Evaluator, Outcome, difference, require_some_score
from autocontext.knowledge import Renderer
from autocontext.promotion import Comparison, PairedTest
from autocontext.scenario import Case, input_text
from autocontext.text import clip

MOST_CHANGES = 200
MENDING_MARGIN = 0.05
"""What a finalist may lose elsewhere, for passing must-pass rows that the baseline fails."""

Side = tuple[Evaluator, Renderer]


@attrs.frozen
class Pair:
    """One row, under the baseline and under the finalist."""

    case: Case
    before: Outcome
    after: Outcome

    @property
    def gain(self) -> float | None:
        return difference(self.before, self.after)


def fixed_and_broken(pairs: Iterable[Pair]) -> list[list[Pair]]:
    """Each with the greatest change first."""
    ranked = sorted((pair for pair in pairs if pair.gain), key=lambda pair: -abs(pair.gain or 0))
    return [[pair for pair in ranked if ((pair.gain or 0) > 0) == better] for better in (True, False)]


@attrs.frozen
class Change:
    """A row that the finalist fixed or broke, as people are shown it."""

    input: str
    expected: str
    before: str
    after: str
    gain: float

    @classmethod
    def among(cls, pairs: Iterable[Pair]) -> list[Change]:
        """The greatest of each kind."""

        def shown(text: str | None) -> str:
            return clip(text or "", 600)

        return [
            cls(
                shown(input_text(p.case.inputs)),
                shown(p.case.expected),
                shown(p.before.output),
                shown(p.after.output),
                p.gain or 0,
            )
            for kind in fixed_and_broken(pairs)
            for p in kind[:MOST_CHANGES]
        ]


@attrs.frozen
class Proof:
    comparison: Comparison
    pairs: Sequence[Pair]
    cut_short: bool
    """The budget ran out first."""
    mends: bool
    """The finalist passes must-pass rows that the baseline fails, so it needed only to lose little."""


def families(cases: Iterable[Case]) -> list[list[Case]]:
    grouped = defaultdict(list)
    for case in cases:
        grouped[case.family].append(case)
    return list(grouped.values())


def family_means(pairs: Iterable[Pair], value: Callable[[Pair], float | None]) -> dict[str, float]:
    """Related rows are not independent evidence, so each family counts once."""
    values = defaultdict(list)
    for pair in pairs:
        if pair.gain is not None:
            values[pair.case.family].append(value(pair) or 0.0)
    return {family: fmean(found) for family, found in values.items()}


async def prove(
    baseline: Side, finalist: Side, rows: Sequence[Case], test: PairedTest, *, thorough: bool, mends: bool = False
) -> Proof:
    """Rows count in the order given, not as they finish. A `thorough` proof stops early only to lose."""
    evaluator, _ = finalist
    pairs: list[Pair] = []
    # Whatever passes `test` passes this one too, so the two share one error rate.
    lenient = attrs.evolve(test, margin=MENDING_MARGIN)

    def undecided() -> bool:
        return mends and test.verdict == "not_shown_better"

    def deciding() -> PairedTest:
        return lenient if undecided() and lenient.verdict == "promoted" else test

    async def run(job: tuple[Side, Case]) -> Outcome:
        (its_evaluator, renderer), case = job
        return await its_evaluator.outcome(renderer, case)

    for block in evaluator.blocks(families(rows)):
        cases = [case for family in block for case in family]
        try:
            outcomes = await fan_out(
                run, [(side, case) for side in (baseline, finalist) for case in cases], evaluator.width
            )
        except BudgetError:
            return Proof(deciding().result(), pairs, cut_short=True, mends=mends)
        before, after = outcomes[: len(cases)], outcomes[len(cases) :]
        require_some_score(before)
        require_some_score(after)
        latest = list(map(Pair, cases, before, after, strict=True))
        pairs += latest
        gains = family_means(latest, lambda pair: pair.gain)
        for family in block:
            test.add(gains.get(family[0].family))
            lenient.add(gains.get(family[0].family))
        finished = test.finished and (not undecided() or lenient.finished)
        if finished and not (thorough and deciding().verdict == "promoted"):
            break
    return Proof(deciding().result(), pairs, cut_short=False, mends=mends)
