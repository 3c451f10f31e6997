"""What a context costs to use."""

from collections.abc import Iterable
from statistics import fmean

import attrs

from autocontext.context import Context, Item
from autocontext.evolve.evaluation import Outcome
from autocontext.knowledge import NEAREST_EXAMPLES, NEAREST_LESSONS
from autocontext.scenario import input_text
from autocontext.text import estimate_tokens

FRAMING_TOKENS = {"lesson": 2, "example": 10}
LISTING_TOKENS = 15


@attrs.frozen
class Expense:
    """The means for one case, as measured."""

    tokens_in: float = 0.0
    cost_usd: float | None = None
    seconds: float = 0.0

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> Expense:
        if not (answered := [outcome for outcome in outcomes if outcome.output is not None]):
            return cls()
        costs = [outcome.cost_usd for outcome in answered if outcome.cost_usd is not None]
        return cls(
            fmean(outcome.usage.tokens_in for outcome in answered),
            fmean(costs) if len(costs) == len(answered) else None,
            fmean(outcome.seconds for outcome in answered),
        )

    def __str__(self) -> str:
        tokens = f"{self.tokens_in:,.0f} tokens in, " if self.tokens_in else ""
        cost = f"${1000 * self.cost_usd:,.3g} a thousand, " if self.cost_usd else ""
        return f"{tokens}{cost}{self.seconds:.2f} s"


def item_tokens(item: Item) -> int:
    question = input_text(item.inputs) if item.kind == "example" else ""
    return estimate_tokens(question + item.text) + FRAMING_TOKENS.get(item.kind, 0)


def context_tokens(context: Context) -> int:
    """The most that a context can add to an input, were the longest of its items the ones retrieved."""

    def longest(items: Iterable[Item], count: int) -> int:
        return sum(sorted(map(item_tokens, items), reverse=True)[:count])

    shown = context.parameter(NEAREST_EXAMPLES) or 0
    return (
        sum(item_tokens(item) for item in context.items if not item.retrieved)
        + longest(context.of("lesson", retrieved=True), NEAREST_LESSONS)
        + longest(context.of("example", retrieved=True), shown)
        + LISTING_TOKENS * any(item.kind == "example" for item in context.items)
        + shown * longest(context.of("template"), 1)
    )
