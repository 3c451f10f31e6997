"""What an executor of training is given, and what it gives back."""

import math
from collections.abc import Awaitable, Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import attrs

from autocontext.errors import InputError


@attrs.frozen
class Training:
    backend: str
    base_model: str
    conversations: Sequence[Sequence[dict[str, str]]]
    """Chat messages. The last of each is the reply to learn."""
    epochs: int
    learning_rate: float
    rank: int
    batch_size: int
    seed: int
    folder: Path
    """Where the model goes."""
    scratch: Path
    """For checkpoints. The same training is given the same one again, until it has ended."""
    progress: Callable[[int, int, float | None], None]
    """Takes the steps that are done, all of them, and the loss."""

    @property
    def steps(self) -> int:
        return self.epochs * math.ceil(len(self.conversations) / self.batch_size)

    def require(self, *modules: str) -> None:
        if missing := [module for module in modules if not find_spec(module)]:
            raise InputError(f'The backend {self.backend} needs {missing[0]}. In a clone: pip install ".[train]"')


@attrs.frozen
class Trained:
    provider: str
    model: str
    """With `provider`, how to call it."""


Trainer = Callable[[Training], Awaitable[Trained]]
