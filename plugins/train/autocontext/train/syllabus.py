"""The rows that a model is to learn. They are all checked before anything is loaded or spent."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from autocontext.datasets import Columns, Dataset, Table, choose_columns, read_table
from autocontext.errors import InputError
from autocontext.evolve import Teacher
from autocontext.scenario import Case
from autocontext.text import count

FEWEST_ROWS = 8
_OF_GENERATIONS = {"run_id", "generation_index", "strategy"}


@attrs.frozen
class Syllabus:
    columns: Columns
    cases: Sequence[Case]
    sealed: int
    """How many were left out for that."""
    notes: tuple[str, ...]

    @classmethod
    def of(cls, path: Path | None, teacher: Teacher | None, *, private: bool) -> Syllabus:
        own, sealed = teacher.rows() if teacher else ((), ())
        if path:
            data = _read(path, teacher)
        elif teacher:
            data = Dataset("the scenario", teacher.draft.recipe.columns, list(own))
        else:
            raise InputError("Give a --dataset, or a --scenario that `solve` has made.")
        barred = {mark for case in sealed for mark in (case.key, case.family)}
        unsealed = [case for case in data.cases if barred.isdisjoint((case.key, case.family))]
        public = [case for case in unsealed if private or not case.private]
        kept = [case for case in public if teacher or case.expected]
        left_out = {
            "that the scenario has sealed": len(data.cases) - len(unsealed),
            "marked never_quote, which a model could repeat (see --include-private)": len(unsealed) - len(public),
            "with no answer": len(public) - len(kept),
        }
        notes = [f"Left out {count(rows, 'row')} {why}." for why, rows in left_out.items() if rows]
        if len(kept) < FEWEST_ROWS:
            raise InputError(
                f"{data.source} has {count(len(kept), 'row')} to learn from, and {FEWEST_ROWS} are the fewest. "
                f"{' '.join(notes)}".strip()
            )
        return cls(data.columns, kept, len(data.cases) - len(unsealed), (*data.notes, *notes))


def _read(path: Path, teacher: Teacher | None) -> Dataset:
    table = read_table(path, ())
    if set(table.columns) >= _OF_GENERATIONS:
        return _strategies(table, teacher)
    if teacher:
        recipe = teacher.draft.recipe
        return Dataset.like(path, recipe.columns, recipe.task.replaced_system)
    return Dataset.of(table, choose_columns(table, Columns((), None), ())).with_conversations()


def _strategies(table: Table, teacher: Teacher | None) -> Dataset:
    """From `export-training-data`: given a scenario and its playbook, the strategies that were adopted."""
    if teacher:
        raise InputError("Those are records of generations, which hold no inputs. Leave --dataset out, or give rows.")
    records = ((line, dict(zip(table.columns, cells, strict=True))) for line, cells in table.rows)
    cases = [
        Case({"input": f"{record.get('scenario', '')}\n{record.get('context', '')}"}, record["strategy"], line)
        for line, record in records
        if record.get("gate_decision") == "advance"
    ]
    return Dataset("Among its adopted generations, the file", Columns(("input",), "strategy"), cases)
