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

from autocontext.compaction.units import LONGEST_UNIT, NEGATIONS, Unit, is_label, is_lead_in, units_of, words_of
from autocontext.errors import InputError
from autocontext.text import BYTES_PER_TOKEN, byte_size

MOST_BYTES = 20_000_000
STEM = 6
PAIR_WEIGHT = 0.3
QUERY_WEIGHT = 4
LONGEST_SETTING = 400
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
    units = units_of(text, max(LONGEST_UNIT, room // 4))
    if size <= room:
        return Selection(text, len(units), 0, ())
    if all(byte_size(unit.text) + 2 > room for unit in units):
        units = units_of(text, max(room // 3, 8))
    parents, settings = {unit.parent for unit in units}, {-1: ""}
    firsts: dict[tuple[str, tuple[str, ...]], int] = {}
    for position, unit in enumerate(units):
        words = words_of(unit.text)
        if position in parents:
            settings[position] = " ".join([settings[unit.parent], *map(_stem, words)])[-LONGEST_SETTING:]
        if not (position in parents and is_label(unit)):
            firsts.setdefault((settings[unit.parent], words), position)
    features = {position: _features(*said) for said, position in firsts.items()}
    chosen = _Choice(units, features, _weights(features.values(), query), room)
    for position in reversed(features):
        if chosen.used + chosen.cost(position) > latest_share * room:
            break
        chosen.take(position)
    chosen.fill()
    dropped = tuple(_as_led_in(units, position) for position in features if position not in chosen.taken)
    repeats = len(units) - len(features) - sum(is_label(units[position]) for position in parents - {-1})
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
        return sum(byte_size(self.units[needed].text) + 2 for needed in self._needs(position))

    def take(self, position: int) -> None:
        self.used += self.cost(position)
        for needed in self._needs(position):
            self.taken.add(needed)
            self.weights.update(dict.fromkeys(self.features.get(needed, ()), 0.0))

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

    def _needs(self, position: int) -> list[int]:
        """Itself, and all that it falls under, as far as they are not yet taken."""
        needed = []
        while position >= 0 and position not in self.taken:
            needed.append(position)
            position = self.units[position].parent
        return needed


def _as_led_in(units: Sequence[Unit], position: int) -> str:
    """After "You must not:", an item is a rule."""
    text, _, parent = units[position]
    return f"{units[parent].text} {text}" if parent >= 0 and is_lead_in(units[parent]) else text


def _features(setting: str, words: Sequence[str]) -> set[Feature]:
    """A negated sentence shares none with its opposite, so neither stands in for the other."""
    stems = list(map(_stem, words))
    if not _NEGATIONS.isdisjoint([*stems, *setting.split()]):
        stems = [stem if stem == NUMBER else f"¬{stem}" for stem in stems]
    figures = ((before, word) for before, stem, word in zip(["", *stems], stems, words, strict=False) if stem == NUMBER)
    placed = ((setting, stem) for stem in stems[:2] + stems[-1:] if setting)
    return {*stems, *pairwise(stems), *placed, *((before, NUMBER + word) for before, word in figures)}


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    return NUMBER if any(map(str.isdigit, word)) else word.casefold().removesuffix("s")[:STEM]


_NEGATIONS = frozenset(map(_stem, NEGATIONS))


def _weights(sentences: Iterable[set[Feature]], query: str) -> dict[Feature, float]:
    uses = Counter(chain.from_iterable(sentences))
    asked = set(map(_stem, words_of(query)))

    def weight(feature: Feature) -> float:
        if isinstance(feature, str):
            return (1 + QUERY_WEIGHT * (feature.lstrip("¬") in asked)) / math.sqrt(uses[feature])
        if feature[1] != NUMBER and feature[1].startswith(NUMBER):
            # A figure matters where figures are rare. Where every line has its own, it is a counter.
            return 1 / max(uses[feature[0], NUMBER] or uses[NUMBER], uses[feature])
        bears = asked and not asked.isdisjoint(" ".join(feature).replace("¬", "").split())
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
