"""A sitting's ledger. Each call is in the mission's record before it is sent, so that a kill hides none."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from autocontext.calls import Bill, Charge
from autocontext.missions.records import Mission, Missions, Spending
from autocontext.models import Reply
from autocontext.store import Store


class Till:
    remembers = False

    def __init__(self, store: Store, mission: Mission, sitting: Callable[[], Spending]) -> None:
        """`sitting` gives what has been spent beside calls. The agent has another thread, so `store` is not shared."""
        self._missions, self._before, self._sitting = Missions(store), mission, sitting
        self._answered, self._held = Spending(), dict[int, Spending]()
        self._entries, self._lock = itertools.count(), threading.RLock()

    @property
    def spent(self) -> Spending:
        return self._before.spent + self._answered + self._sitting()

    def save(self, **changes: Any) -> Mission:
        with self._lock:
            unanswered = sum(self._held.values(), self._before.unanswered)
            return self._missions.change(self._before.id, spent=self.spent, unanswered=unanswered, **changes)

    def recall(self, request: str) -> None:
        return None

    def open(self, charge: Charge) -> int:
        with self._lock:
            self._held[entry := next(self._entries)] = Spending(calls=1, cost_usd=charge.most_usd or 0.0)
            self.save()
        return entry

    def settle(self, entry: int, reply: Reply) -> None:
        with self._lock:
            self._answered += Spending(calls=1, cost_usd=reply.cost_usd)
            self.void(entry)

    def void(self, entry: int) -> None:
        with self._lock:
            del self._held[entry]
            self.save()

    def bill(self, account: str) -> Bill:
        mission = self._missions.get(self._before.id)
        return Bill(mission.billed.calls, cost_usd=mission.billed.cost_usd, unanswered=mission.unanswered.calls)
