"""What a job shares with other processes. Outside a queue's worker, that is nothing."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from uuid import uuid4

from autocontext.calls.budget import Ceiling
from autocontext.calls.ledger import Charge, Ledger, SqliteLedger
from autocontext.records import Json
from autocontext.store import Store


class Crew:
    def account(self) -> str:
        return uuid4().hex

    def ledger(self, store: Store) -> Ledger:
        return SqliteLedger(store)

    async def pace(self, provider: str) -> None:
        """Wait for a turn to call it."""

    def pause(self, provider: str, seconds: float) -> None:
        """It has asked for that."""

    async def reserve(self, charge: Charge, ceiling: Ceiling) -> None:
        """Raise `BudgetError` if the call does not fit beside those of the others."""

    async def share_out(self, items: int, each: int, key: str, work: Callable[[range], Awaitable[Json]]) -> list[Json]:
        """Have other workers do `work` on ranges of about `each` items. With nothing returned, do it all yourself.

        Each runs the same operation from its start, and ends here. `key` must be the same for all, or they refuse.
        """
        return []


current_crew: ContextVar[Crew] = ContextVar("crew", default=Crew())  # noqa: B039 - it has no state
