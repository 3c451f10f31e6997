"""Chooses the sentences that together say most, by greedy weighted coverage.

A sentence is worth the words and pairs of words that no chosen one has yet, and the rarer they are the more. So what
is said once outlasts what is said a thousand ways.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import attrs

from autocontext.compaction.units import NEGATIONS, Unit, units_of, words_of
from autocontext.errors import InputError
from autocontext.text import BYTES_PER_TOKEN, byte_size

MOST_BYTES = 20_000_000
STEM = 6
PAIR_WEIGHT = 0.3
QUERY_WEIGHT = 4
LONGEST_UNIT = 1200
NUMBER = "#"
Feature = str | tuple[str, str]


@attrs.frozen
class Selection:
    text: str
    kept: int
    repeats: int
    dropped: tuple[str, ...]
    """The sentences that were not repeats, and still had no room."""


def compress(text: str, budget: int, query: str = "") -> str:
    """`text` in at most `budget` tokens, favouring what bears on `query`."""
    return select(text, budget * BYTES_PER_TOKEN, query).text


def select(text: str, room: int, query: str = "", *, latest_share: float = 0) -> Selection:
    """`room` is in bytes. `latest_share` of it goes first to the end of the text, as a log needs."""
    if (size := byte_size(text)) > MOST_BYTES:
        raise InputError(f"The text is over the limit of {MOST_BYTES / 1e6:g} MB. Cut it into parts.")
    units = units_of(text, max(min(LONGEST_UNIT, room - 2), 1))
    if size <= room:
        return Selection(text, len(units), 0, ())
    firsts: dict[tuple[str, ...], int] = {}
    spellings = {unit.text: position for position, unit in reversed(list(enumerate(units))) if not unit.is_heading}
    for position in sorted(spellings.values()) or range(len(units)):
        firsts.setdefault(words_of(units[position].text), position)
    features = {position: _features(words) for words, position in firsts.items()}
    chosen = _Choice(units, features, _weights(features.values(), query), room)
    for position in reversed(features):
        if chosen.used + chosen.cost(position) > latest_share * room:
            break
        chosen.take(position)
    chosen.fill()
    dropped = tuple(units[position].text for position in features if position not in chosen.taken)
    repeats = max(sum(not unit.is_heading for unit in units) - len(features), 0)
    return Selection(_joined(units, sorted(chosen.taken)), len(features) - len(dropped), repeats, dropped)


@attrs.define
class _Choice:
    units: Sequence[Unit]
    features: dict[int, set[Feature]]
    weights: dict[Feature, float]
    room: int
    used: int = 0
    taken: set[int] = attrs.Factory(set)

    def cost(self, position: int) -> int:
        """With its heading's, if it is the first of its section."""
        unit = self.units[position]
        own = byte_size(unit.text) + 2
        return own + (0 if unit.heading in self.taken or not self._has_heading(unit) else self._size(unit.heading))

    def take(self, position: int) -> None:
        unit = self.units[position]
        self.used += self.cost(position)
        self.taken |= {position, unit.heading} if self._has_heading(unit) else {position}
        self.weights.update(dict.fromkeys(self.features[position], 0.0))

    def fill(self) -> None:
        """A sentence's worth only falls, so one that is still the best when looked at again is the best of all."""
        waiting = [(-self._worth(position), position) for position in self.features if position not in self.taken]
        heapq.heapify(waiting)
        while waiting:
            _, position = heapq.heappop(waiting)
            if self.used + self.cost(position) > self.room:
                continue
            worth = self._worth(position)
            if waiting and worth < -waiting[0][0]:
                heapq.heappush(waiting, (-worth, position))
            else:
                self.take(position)

    def _worth(self, position: int) -> float:
        # An exact sum, since the order of a set differs from one process to the next.
        return math.fsum(map(self.weights.__getitem__, self.features[position])) / (len(self.units[position].text) + 20)

    def _has_heading(self, unit: Unit) -> bool:
        return unit.heading >= 0 and not unit.is_heading and 4 * self._size(unit.heading) <= self.room

    def _size(self, position: int) -> int:
        return byte_size(self.units[position].text) + 2


def _features(words: Sequence[str]) -> set[Feature]:
    """A negated sentence shares none with its opposite, so neither stands in for the other."""
    stems = list(map(_stem, words))
    if not NEGATIONS.isdisjoint(words):
        stems = [stem if stem == NUMBER else f"¬{stem}" for stem in stems]
    figures = ((before, word) for before, stem, word in zip(["", *stems], stems, words, strict=False) if stem == NUMBER)
    return {*stems, *pairwise(stems), *((before, NUMBER + word) for before, word in figures)}


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    return NUMBER if any(map(str.isdigit, word)) else word.removesuffix("s")[:STEM]


def _weights(sentences: Iterable[set[Feature]], query: str) -> dict[Feature, float]:
    uses = Counter(chain.from_iterable(sentences))
    asked = set(map(_stem, words_of(query)))

    def weight(feature: Feature) -> float:
        if isinstance(feature, str):
            return (1 + QUERY_WEIGHT * (feature.lstrip("¬") in asked)) / math.sqrt(uses[feature])
        if feature[1] != NUMBER and feature[1].startswith(NUMBER):
            # A figure matters where figures are rare. Where every line has its own, it is a counter.
            return 1 / max(uses[feature[0], NUMBER] or uses[NUMBER], uses[feature])
        bears = not asked.isdisjoint(part.lstrip("¬") for part in feature)
        return (QUERY_WEIGHT if bears else PAIR_WEIGHT) / math.sqrt(uses[feature])

    return {feature: weight(feature) for feature in uses}


def _joined(units: Sequence[Unit], positions: Sequence[int]) -> str:
    """Parted by the widest break that stood between them."""
    parts = [units[position].text for position in positions[:1]]
    for before, position in pairwise(positions):
        gaps = [unit.gap for unit in units[before + 1 : position + 1]]
        lines = min(max(gap.count("\n") for gap in gaps), 2 if units[position].gap.count("\n") > 1 else 1)
        parts += ["\n" * lines or " " * (len(gaps) > 1 or bool(gaps[0])), units[position].text]
    return "".join(parts)
