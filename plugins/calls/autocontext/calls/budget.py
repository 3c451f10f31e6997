"""Hard ceilings. A call is sent only if the most it could cost still fits."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

import attrs

from autocontext.calls.ledger import Bill
from autocontext.errors import BudgetError, InputError
from autocontext.models import Request, Usage
from autocontext.records import dumps
from autocontext.text import byte_size

if TYPE_CHECKING:
    from autocontext.calls.model import RoleModel

DEFAULT_MAX_CALLS = 2000
DEFAULT_MAX_COST = 10.0
IMAGE_TOKENS = 50_000
"""The most that any hosted model counts for one."""
FRAMING_TOKENS = 500
"""Allowance for what a provider adds around the messages and a schema."""


@attrs.frozen
class Ceiling:
    calls: int
    usd: float | None = None
    unpriced: tuple[str, ...] = ()
    """If there are any such models, a call of unknown cost may be made, and is left out of `usd`."""

    @classmethod
    def of(
        cls,
        max_calls: int | None,
        max_cost: float | None,
        models: Iterable[RoleModel],
        usual_usd: float = DEFAULT_MAX_COST,
    ) -> Ceiling:
        """The user's limits, with the defaults for those they left out."""
        everyone = [one for model in models for one in (model, *model.spares)]
        unknown = sorted({str(model.ref) for model in everyone if not model.priced})
        blind = [model for model in everyone if not model.metered]
        calls = DEFAULT_MAX_CALLS if max_calls is None else max_calls
        if max_cost is None:
            none_known = blind and len(blind) == len(everyone)
            return cls(calls, None if none_known else usual_usd, tuple(unknown))
        if blind:
            names = ", ".join(sorted({str(model.ref) for model in blind}))
            raise InputError(f"The price of {names} is unknown, so --max-cost cannot be kept. Use --max-calls instead.")
        return cls(calls, max_cost)

    @property
    def covers_every_call(self) -> bool:
        return self.usd is not None and not self.unpriced

    def __str__(self) -> str:
        if self.usd is None:
            return f"{self.calls:,} calls"
        return f"{self.calls:,} calls or ${self.usd:g}" + " where the cost is known" * bool(self.unpriced)


class Budget:
    def __init__(self, ceiling: Ceiling, spent: Bill) -> None:
        self.ceiling = ceiling
        self.calls = spent.calls
        self.usd = spent.cost_usd or spent.known_usd
        """Both include the calls in flight, at the most they could cost."""
        self.share_usd: float | None = None
        """Stop once this much has really been spent. Unlike the ceiling, calls in flight may overshoot it."""
        self.largest_hold = 0.0
        self.outer: Budget | None = None
        """One that all of this is spent from too."""
        self._held = 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()

    async def reserve(self, most_usd: float) -> None:
        while problem := self._problem(most_usd):
            if not self._in_flight:
                raise BudgetError(problem)
            # Calls in flight usually cost less than was held for them, and a refused one costs nothing.
            self._settled.clear()
            await self._settled.wait()
        self.calls += 1
        self.usd += most_usd
        self._held += most_usd
        self.largest_hold = max(self.largest_hold, most_usd)
        self._in_flight += 1
        try:
            if self.outer:
                await self.outer.reserve(most_usd)
        except BaseException:
            self._release(most_usd, None)
            raise

    def settle(self, most_usd: float, usd: float | None) -> None:
        """Release a reservation. `usd` is None when the call was turned away unpaid."""
        self._release(most_usd, usd)
        if self.outer:
            self.outer.settle(most_usd, usd)

    def _release(self, most_usd: float, usd: float | None) -> None:
        self.calls -= usd is None
        self.usd += (usd or 0.0) - most_usd
        self._held -= most_usd
        self._in_flight -= 1
        self._settled.set()

    def _problem(self, most_usd: float) -> str:
        if self.calls >= self.ceiling.calls:
            return f"The ceiling of {self.ceiling.calls:,} calls is reached. Raise --max-calls."
        if most_usd and self.share_usd is not None and self.usd - self._held > self.share_usd:
            return "This stage's share of the cost ceiling is spent. Raise --max-cost."
        if most_usd and self.ceiling.usd is not None and self.usd + most_usd > self.ceiling.usd:
            return (
                f"The next call could cost ${most_usd:.4f}, which would pass the ceiling of "
                f"${self.ceiling.usd:g}. Raise --max-cost, or lower --max-tokens."
            )
        return ""


def most_usage(request: Request) -> Usage:
    """An upper bound: no token is shorter than a byte, and cache writes are the dearest input."""
    tokens = (
        FRAMING_TOKENS + len(dumps(request.schema)) + (len(dumps(request.tools)) + FRAMING_TOKENS) * bool(request.tools)
    )
    for message in request.messages:
        tokens += byte_size(message.content) + 8 + IMAGE_TOKENS * len(message.images)
        tokens += len(dumps([message.tool_calls, message.native])) if message.tool_calls else 0
    return Usage(tokens, request.max_tokens, cache_write=tokens)
