"""The gate: one frozen finalist against the baseline, on rows that the search never saw."""

from collections.abc import Sequence

import attrs

from autocontext.context import Context
from autocontext.errors import BudgetError
from autocontext.evolve.evaluation import Evaluator, Outcome, difference, require_some_score
from autocontext.knowledge import Renderer
from autocontext.promotion import Comparison, PairedTest
from autocontext.scenario import Case


@attrs.frozen
class Proof:
    comparison: Comparison
    baseline: Sequence[Outcome]
    finalist: Sequence[Outcome]
    cut_short: bool
    """The budget ran out first."""


async def prove(
    baseline: Context, finalist: Context, rows: Sequence[Case], test: PairedTest, evaluator: Evaluator
) -> Proof:
    """Pairs are counted in the order of `rows`, never in the order in which they finish."""
    sides = Renderer(baseline), Renderer(finalist)
    before: list[Outcome] = []
    after: list[Outcome] = []
    for block in evaluator.blocks(rows):
        try:
            outcomes = await evaluator.run([(side, case) for side in sides for case in block])
        except BudgetError:
            return Proof(test.result(), before, after, cut_short=True)
        for kept, latest in ((before, outcomes[: len(block)]), (after, outcomes[len(block) :])):
            require_some_score(latest)
            kept += latest
        for pair in zip(before[-len(block) :], after[-len(block) :], strict=True):
            test.add(difference(*pair))
        if test.finished:
            break
    return Proof(test.result(), before, after, cut_short=False)
