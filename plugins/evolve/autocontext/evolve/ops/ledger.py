"""`ledger`: how much is kept of past calls, and letting it go."""

import attrs

from autocontext.calls import SqliteLedger
from autocontext.evolve.runs import Runs
from autocontext.operations import Call, Result, param
from autocontext.store import now
from autocontext.text import count


@attrs.frozen
class Prune:
    prune_older_than: float | None = param(
        "Forget the replies that are at least this many days old.", None, minimum=0, maximum=36_500, metavar="DAYS"
    )


@attrs.frozen
class Holdings(Result):
    replies: int
    bytes: int
    forgotten: int | None

    def render(self) -> str:
        pruned = "" if self.forgotten is None else f"Forgot the replies to {count(self.forgotten, 'call')}. "
        return f"{pruned}The ledger holds the replies to {count(self.replies, 'call')} ({self.bytes / 1e6:,.1f} MB)."


async def ledger(params: Prune, call: Call) -> Holdings:
    """A forgotten reply is paid for again if it is needed. Bills, reports, contexts and the replies of unfinished
    runs are always kept."""
    store, forgotten = call.app.store, None
    if params.prune_older_than is not None:
        forgotten = SqliteLedger(store).forget(now(days_ago=params.prune_older_than), Runs(store).unfinished())
    return Holdings(*SqliteLedger(store).holdings(), forgotten)
