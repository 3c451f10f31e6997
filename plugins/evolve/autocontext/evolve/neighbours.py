"""What the rows most like each row say of it. No model is called."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from autocontext.evolve.comparisons import word_overlap
from autocontext.retrieval import index_of
from autocontext.scenario import Case

MOST_INDEXED = 2000
MOST_SAMPLED = 200


class Neighbours:
    def __init__(self, cases: Sequence[Case], embedding_model: str = "") -> None:
        self._cases = cases[:MOST_INDEXED]
        self._index = index_of(map(_text, self._cases), embedding_model)

    def answers(self, case: Case, count: int) -> list[str]:
        """Those of the nearest other rows, nearest first."""
        found = (self._cases[position] for position in self._index.search(_text(case), count + 1))
        return [other.expected or "" for other in found if other.key != case.key][:count]

    def consensus(self, case: Case, count: int) -> str | None:
        """The answer that more than half of them have."""
        return next((text for text, n in Counter(self.answers(case, count)).items() if 2 * n > count), None)

    def accuracy(self) -> float:
        """How often the nearest row's answer is right."""
        return fmean(self.answers(case, 1) == [case.expected] for case in self._cases[:MOST_SAMPLED])

    def agreement(self, count: int) -> float:
        """How like a row's answer those of its neighbours are, from 0 to 1."""
        return fmean(
            sum(word_overlap(answer, case.expected or "") for answer in self.answers(case, count)) / count
            for case in self._cases[:MOST_SAMPLED]
        )


def _text(case: Case) -> str:
    return " ".join(case.inputs.values())
