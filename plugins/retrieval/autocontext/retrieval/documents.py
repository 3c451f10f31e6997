"""Searches documents by their words and, given an embedder, by their meaning too."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from autocontext.errors import InputError
from autocontext.retrieval.chunking import chunk_text
from autocontext.retrieval.index import Index

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

Embedder = Callable[[Sequence[str]], Sequence[Sequence[float]]]
FUSION_DEPTH, FUSION_OFFSET = 50, 60


@attrs.frozen
class Passage:
    source: str
    text: str


class Documents:
    """Held in memory. Threads may share one."""

    def __init__(self, texts: Mapping[str, str] | None = None, *, embed: Embedder | None = None) -> None:
        if not isinstance(texts, Mapping | None):
            raise InputError("Give Documents each text under the name of its source: {name: text}.")
        self._embed, self._lock = embed, threading.Lock()
        self._chunks: dict[str, list[str]] = {}
        self._vectors: dict[str, NDArray[float32]] = {}
        self._built: tuple[list[Passage], Index, NDArray[float32] | None] | None = None
        for source, text in (texts or {}).items():
            self.add(source, text)

    def add(self, source: str, text: str) -> None:
        """It takes the place of any earlier text from that source."""
        with self._lock:
            self._chunks[source], self._built = chunk_text(text), None

    def search(self, query: str, limit: int = 5) -> list[Passage]:
        """The two rankings are joined by reciprocal rank."""
        passages, words, vectors = self._indexes()
        rankings = [words.search(query, max(limit, FUSION_DEPTH))]
        if vectors is not None:
            rankings.append((-vectors @ self._unit([query])[0]).argsort(kind="stable")[:FUSION_DEPTH].tolist())
        scores: dict[int, float] = defaultdict(float)
        for ranking in rankings:
            for rank, position in enumerate(ranking):
                scores[position] += 1 / (FUSION_OFFSET + rank)
        return [passages[position] for position in sorted(scores, key=lambda position: -scores[position])[:limit]]

    def _indexes(self) -> tuple[list[Passage], Index, NDArray[float32] | None]:
        with self._lock:
            if not self._built:
                passages = [Passage(source, text) for source, chunks in self._chunks.items() for text in chunks]
                texts = [passage.text for passage in passages]
                self._built = passages, Index(texts), self._matrix(texts) if self._embed and texts else None
            return self._built

    def _matrix(self, texts: list[str]) -> NDArray[float32]:
        import numpy

        if new := list(dict.fromkeys(text for text in texts if text not in self._vectors)):
            self._vectors.update(zip(new, self._unit(new), strict=True))
        return numpy.stack([self._vectors[text] for text in texts])

    def _unit(self, texts: list[str]) -> NDArray[float32]:
        import numpy

        assert self._embed is not None
        vectors = numpy.array(self._embed(texts), dtype=numpy.float32)
        unit: NDArray[float32] = vectors / numpy.maximum(numpy.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return unit
