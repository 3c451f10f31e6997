"""What calls have cost."""

import threading
from collections import defaultdict
from datetime import UTC, datetime
from itertools import chain

from sqlite_utils import Database, Migrations

from autocontext.errors import BudgetError
from autocontext.gateway.upstreams import Backend, Upstream
from autocontext.models import Usage
from autocontext.production_traces import Trace
from autocontext.store import Store
from autocontext.text import estimate_tokens

SCHEMA = Migrations("gateway")


@SCHEMA()
def v1_spending(db: Database) -> None:
    db.executescript("""
        CREATE TABLE gateway_spending (
            app TEXT NOT NULL, env TEXT NOT NULL, day TEXT NOT NULL, usd REAL NOT NULL, PRIMARY KEY (app, env, day)
        );
    """)


class Meter:
    """A day's ceiling. A call's cost is known only afterwards, so those in flight may pass it."""

    def __init__(self, most_usd: float, app_id: str, env: str) -> None:
        self.most_usd, self._account, self._counting = most_usd, (app_id, env), threading.Lock()
        self._stored, self._unsaved = dict[str, float](), defaultdict[str, float](float)

    @property
    def spent(self) -> float:
        with self._counting:
            return self._stored.get(day := today(), 0.0) + self._unsaved[day]

    def add(self, usd: float | None) -> None:
        with self._counting:
            self._unsaved[today()] += usd or 0.0

    def sync(self, store: Store) -> None:
        """Store what has been added, and learn what earlier gateways, and those beside it, have spent."""
        key = (*self._account, day := today())
        if usd := self._unsaved.get(day, 0.0):
            with store.transaction(SCHEMA) as db:
                sql = "INSERT INTO gateway_spending VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET usd = usd + ?4"
                [(total,)] = db.execute(f"{sql} RETURNING usd", [*key, usd])
        else:
            sql = "SELECT total(usd) FROM gateway_spending WHERE (app, env, day) = (?, ?, ?)"
            [(total,)] = store.open(SCHEMA).execute(sql, key)
        with self._counting:
            self._stored = {day: total}
            self._unsaved[day] -= usd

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
