"""Ranks texts by meaning, with an embedding model that runs in this process. It needs the `embeddings` extra."""

import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from autocontext.errors import AutoctxError
from autocontext.settings import Settings
from autocontext.text import one_line

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
VECTORS_KEPT = 10_000


def embedding_model(settings: Settings) -> str:
    """The model that new contexts may use, or "" if there is none."""
    installed = all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))
    name = settings.get("EMBEDDING_MODEL") or (DEFAULT_MODEL if installed else "")
    return "" if name.lower() == "none" else name


class MeaningIndex:
    def __init__(self, texts: Iterable[str], model: str) -> None:
        self._embed = _embedder(model)
        import numpy

        self._vectors = numpy.stack([self._embed(text) for text in texts])

    def search(self, query: str, limit: int) -> list[int]:
        """Positions of the texts, the most alike first."""
        ranked: list[int] = (-self._vectors @ self._embed(query)).argsort(kind="stable")[:limit].tolist()
        return ranked


@lru_cache(maxsize=2)
def _embedder(model: str) -> Callable[[str], NDArray[float32]]:
    # Read once, on import. Left on, the runtime reports to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import numpy
        from onnxruntime import InferenceSession, SessionOptions  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(_file(model, "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MOST_TOKENS)
        options = SessionOptions()
        # One text is too little work to share out, and idle threads spin.
        options.intra_op_num_threads = 1
        session = InferenceSession(_file(model, "onnx/model.onnx"), options, providers=["CPUExecutionProvider"])
    except ImportError as error:
        raise AutoctxError(
            'Finding examples by meaning needs Python 3.14 and an extra: pip install ".[embeddings]" in the clone.'
        ) from error
    except Exception as error:
        raise AutoctxError(f"Cannot load the embedding model {model}: {one_line(str(error), 300)}") from error

    @lru_cache(maxsize=VECTORS_KEPT)
    def embed(text: str) -> NDArray[float32]:
        ids = numpy.array([tokenizer.encode(text[: 20 * MOST_TOKENS]).ids], dtype=numpy.int64)
        offered = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        states = session.run(None, {wanted.name: offered[wanted.name] for wanted in session.get_inputs()})[0]
        vector: NDArray[float32] = states[0].mean(axis=0)
        return vector / numpy.linalg.norm(vector)

    return embed


def _file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if (folder := Path(model).expanduser()).is_dir():
        return str(folder / name)
    cached = try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else hf_hub_download(model, name, token=False)
