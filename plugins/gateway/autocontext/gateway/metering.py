"""What calls have cost."""

import threading
from datetime import UTC, datetime
from itertools import chain

from autocontext.errors import BudgetError
from autocontext.gateway.upstreams import Backend, Upstream
from autocontext.models import Usage
from autocontext.production_traces import Trace
from autocontext.text import estimate_tokens


class Meter:
    """A day's ceiling. A call's cost is known only afterwards, so those in flight may pass it."""

    def __init__(self, most_usd: float) -> None:
        self.most_usd, self._days, self._adding = most_usd, dict[str, float](), threading.Lock()

    @property
    def spent(self) -> float:
        return self._days.get(today(), 0.0)

    def add(self, usd: float | None) -> None:
        with self._adding:
            self._days = {today(): self.spent + (usd or 0.0)}

    def admit(self) -> None:
        if self.spent > self.most_usd:
            raise BudgetError(f"The gateway has spent its ${self.most_usd:g} for today (UTC). Raise --max-cost.")


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def priced(trace: Trace, upstream: Upstream) -> Trace:
    """With its cost, if that can be known."""
    if (cost := trace["metadata"].pop("costUsd", None)) is None and isinstance(upstream, Backend):
        # A deployment's name or a router's alias has no price, unlike the model that answered.
        names = filter(None, (trace["model"], trace["metadata"].get("responseModel")))
        stated = trace["usage"].get("providerUsage", {}).get("cost")
        prices = (upstream.model.cost(usage_of(trace), name) for name in names)
        cost = next((usd for usd in chain(prices, [stated]) if isinstance(usd, int | float) and usd >= 0), None)
    if cost is not None:
        trace["usage"]["estimatedCostUsd"] = cost
    return trace


def usage_of(trace: Trace) -> Usage:
    """A stream that was cut short, or not asked for its usage, is estimated from its text."""
    counted, own = trace["usage"], trace["usage"].get("providerUsage", {})
    if not counted["tokensIn"] and trace["outcome"]["label"] != "failure":
        *asked, last = (estimate_tokens(said["content"]) for said in trace["messages"])
        return Usage(sum(asked), last) if trace["messages"][-1]["role"] == "assistant" else Usage(sum(asked) + last)
    details = own.get("prompt_tokens_details") or own.get("input_tokens_details") or {}
    read = own.get("cache_read_input_tokens") or details.get("cached_tokens") or 0
    written = own.get("cache_creation_input_tokens") or details.get("cache_write_tokens") or 0
    beyond_prompt = (own.get("total_tokens") or 0) - counted["tokensIn"]  # Gemini counts its thinking only there.
    return Usage(counted["tokensIn"], max(counted["tokensOut"], beyond_prompt), read, written)
