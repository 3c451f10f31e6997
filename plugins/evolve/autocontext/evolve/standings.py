"""How each proposer has fared in a search, and so whose turn it is."""

from collections.abc import Iterable

import attrs

from autocontext.evolve.generation import Generation

SPELL = 6
STRIKES = 8
"""A proposer retires at this many since its last win. Each win earns it half as many again, up to twice as many."""


@attrs.define
class _Record:
    turns: int = 0
    wins: int = 0
    strikes: int = 0

    @property
    def retired(self) -> bool:
        return self.strikes >= min(STRIKES + STRIKES // 2 * self.wins, 2 * STRIKES)


class Standings:
    def __init__(self, proposers: Iterable[str]) -> None:
        self._records = {name: _Record() for name in proposers}

    @property
    def any_retired(self) -> bool:
        return any(record.retired for record in self._records.values())

    def has_won(self, proposer: str) -> bool:
        return self._records[proposer].wins > 0

    def add(self, generation: Generation) -> None:
        if (record := self._records.get(generation.proposer)) is None:
            return
        record.turns += 1
        if generation.adopted:
            record.wins += 1
            # The failures are different now, so everyone who has not retired starts afresh.
            for other in self._records.values():
                if other is record or not other.retired:
                    other.strikes = 0
        else:
            # Losing a race is often chance. Having nothing to enter says more about the proposer.
            record.strikes += 4 if generation.fruitless else 1 if generation.edits else 2

    def turn_order(self, *, persist: bool) -> list[str]:
        """All get one turn. After that the first in line keeps it, until it has had a spell of strikes."""
        records = {name: record for name, record in self._records.items() if persist or not record.retired}
        return sorted(records, key=lambda name: (records[name].turns > 0, records[name].strikes // SPELL))
