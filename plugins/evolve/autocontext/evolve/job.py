"""Everything that a run needs, so that it can be resumed with no other argument."""

from collections.abc import Iterable
from pathlib import Path
from random import Random

import attrs

from autocontext.calls import Ceiling, ModelRef
from autocontext.context import Context, Edit
from autocontext.datasets import Columns, Split
from autocontext.evolve.arena import NO_MODEL
from autocontext.evolve.cast import BASELINE
from autocontext.evolve.proof import families
from autocontext.evolve.rules import Rules
from autocontext.knowledge import Heirloom, Task
from autocontext.scenario import CalibrationExample, Case


@attrs.frozen
class Recipe:
    """A scenario as its user described it, from which it can be run again."""

    task: Task
    prompt: Context
    columns: Columns
    rules: Rules
    repeats: int
    static: bool
    data: Path | None
    """None for rows that were given in Python."""
    sealed: Path | None
    must_pass: Path | None
    rubric: Path | None = None
    """A drafted rubric, which the user may have edited since."""
    calibration: tuple[CalibrationExample, ...] = ()
    """Fixed when a run starts, since its scores must all be on one scale."""
    priced: bool = False
    """Whether an app was seen to call only models whose price is known."""
    sealed_in_python: bool = False

    def is_metered(self, max_cost: float | None) -> bool:
        """Whether a program must report what it costs."""
        return self.priced or max_cost is not None or self.rules.max_case_cost is not None


@attrs.frozen
class Inheritance:
    """What a run takes from those before it."""

    pinned: tuple[str, ...] = ()
    """The items that the user wrote into the playbook, which the search leaves alone."""
    dead_ends: tuple[Edit, ...] = ()
    heirlooms: tuple[Heirloom, ...] = ()


@attrs.frozen
class Job:
    recipe: Recipe
    split: Split
    must_pass: tuple[str, ...]
    """The keys of some of the search rows."""
    environment: str
    stand_in: bool
    inheritance: Inheritance
    start: Context
    displaces: str
    """An active candidate that breaks the rules. The finalist need only beat `start` to replace it."""
    instructions: dict[str, str]
    models: dict[str, ModelRef]
    spares: dict[str, tuple[ModelRef, ...]]
    max_tokens: int | None
    ceiling: Ceiling
    generations: int | None
    concurrency: int
    seed: int
    notes: tuple[str, ...]
    embedding_model: str
    margin: float | None
    """If the aim is to be cheaper: the loss that would not matter."""
    instead: Context | None = None

    @property
    def task(self) -> Task:
        return self.recipe.task

    @property
    def has_model(self) -> bool:
        return self.models["competitor"].provider != NO_MODEL.provider

    @property
    def swaps_model(self) -> bool:
        return BASELINE in self.models

    @property
    def shrinks_context(self) -> bool:
        return self.margin is not None and not self.swaps_model

    def sealed_order(self) -> list[str]:
        """A row of each family in turn, so that a short proof meets as many families as it can."""
        random = Random(self.seed)
        related = families(random.sample(self.split.sealed, len(self.split.sealed)))
        placed = ((turn, case.key) for family in related for turn, case in enumerate(family))
        return [row for _, row in sorted(placed, key=lambda pair: pair[0])]

    def sealed_rows(self, keys: Iterable[str]) -> list[Case]:
        by_key = {case.key: case for case in self.split.sealed}
        return [by_key[key] for key in keys]
