from collections.abc import Iterable

from autocontext.retrieval.index import Index
from autocontext.retrieval.meaning import MeaningIndex, embedding_model

__all__ = ["Index", "MeaningIndex", "embedding_model", "index_of"]


def index_of(texts: Iterable[str], model: str = "") -> Index | MeaningIndex:
    """By meaning if an embedding model is named, and else by words."""
    return MeaningIndex(texts, model) if model else Index(texts)
