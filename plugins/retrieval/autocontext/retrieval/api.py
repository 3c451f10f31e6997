from collections.abc import Iterable

from autocontext.retrieval.chunking import chunk_text
from autocontext.retrieval.documents import Documents, Passage
from autocontext.retrieval.index import TOKENIZER, Index, every_term, terms_of
from autocontext.retrieval.meaning import MeaningIndex, embedding_model
from autocontext.retrieval.memory import Kind, LocalMemory, Memory, Recollection

__all__ = [
    "TOKENIZER",
    "Documents",
    "Index",
    "Kind",
    "LocalMemory",
    "MeaningIndex",
    "Memory",
    "Passage",
    "Recollection",
    "chunk_text",
    "embedding_model",
    "every_term",
    "index_of",
    "terms_of",
]


def index_of(texts: Iterable[str], model: str = "") -> Index | MeaningIndex:
    """By meaning if an embedding model is named, and else by words."""
    return MeaningIndex(texts, model) if model else Index(texts)
