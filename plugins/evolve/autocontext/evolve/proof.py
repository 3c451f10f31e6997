"""The gate: one frozen finalist against the baseline, on rows that the search never saw."""

from collections.abc import Mapping, Sequence

import attrs

from autocontext.context import Context
from autocontext.errors import BudgetError
from autocontext.evolve.evaluation import Evaluator, Outcome, difference, require_some_score
from autocontext.knowledge import Renderer
from autocontext.promotion import Claim, Comparison, PairedTest
from autocontext.scenario import Case


@attrs.frozen
class Proof:
    claim: Claim
    comparison: Comparison
    baseline: Sequence[Outcome]
    finalist: Sequence[Outcome]
    cut_short: bool
    """The budget ran out first."""


async def prove(
    baseline: Context,
    finalist: Context,
    sealed: Mapping[str, Case],
    claim: Claim,
    pass_fail: bool,
    evaluator: Evaluator,
) -> Proof:
    """Pairs are counted in the claim's order, never in the order in which they finish."""
    test = PairedTest(len(claim.rows), pass_fail, claim.alpha)
    sides = Renderer(baseline), Renderer(finalist)
    before: list[Outcome] = []
    after: list[Outcome] = []
    for block in evaluator.blocks([sealed[row] for row in claim.rows]):
        try:
            outcomes = await evaluator.run([(side, case) for side in sides for case in block])
        except BudgetError:
            return Proof(claim, test.result(), before, after, cut_short=True)
        for kept, latest in ((before, outcomes[: len(block)]), (after, outcomes[len(block) :])):
            require_some_score(latest)
            kept += latest
        for pair in zip(before[-len(block) :], after[-len(block) :], strict=True):
            test.add(difference(*pair))
        if test.finished:
            break
    return Proof(claim, test.result(), before, after, cut_short=False)
