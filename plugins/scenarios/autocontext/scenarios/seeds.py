"""Cases that are only seeds."""

from autocontext.knowledge import Task
from autocontext.scenario import Case

FIRST, PER_RUN = 1000, 1000


def seeded_cases(task: Task, run: int, search: int, sealed: int) -> tuple[list[Case], list[Case]]:
    """Each run has seeds of its own, so no proof is weakened by an earlier one. A case's `line` is its seed."""
    first, [column] = FIRST + PER_RUN * abs(run), task.input_columns
    cases = [Case({column: f"{task.name} {seed}"}, line=seed) for seed in range(first, first + search + sealed)]
    return cases[:search], cases[search:]
