"""Everything that a run needs, so that it can be resumed with no other argument."""

from pathlib import Path
from random import Random

import attrs

from autocontext.calls import Ceiling, ModelRef
from autocontext.context import Context
from autocontext.datasets import Split
from autocontext.knowledge import Task


@attrs.frozen
class Recipe:
    """A scenario as its user described it, from which it can be run again."""

    task: Task
    prompt: Context
    static: bool
    data: Path | None
    """None for rows that were given in Python."""
    sealed: Path | None
    rubric: Path | None = None
    """A drafted rubric, which the user may have edited since."""


@attrs.frozen
class Job:
    recipe: Recipe
    split: Split
    environment: str
    start: Context
    instructions: dict[str, str]
    models: dict[str, ModelRef]
    max_tokens: int | None
    ceiling: Ceiling
    generations: int | None
    concurrency: int
    seed: int
    notes: tuple[str, ...]

    @property
    def task(self) -> Task:
        return self.recipe.task

    def sealed_order(self) -> list[str]:
        rows = [case.key for case in self.split.sealed]
        return Random(self.seed).sample(rows, len(rows))
