"""From a file, or rows in memory, to cases."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import attrs

from autocontext.datasets.columns import Columns, matching_columns
from autocontext.datasets.conversations import find_conversations
from autocontext.datasets.delimited import read_delimited
from autocontext.datasets.names import NEVER_QUOTE
from autocontext.datasets.objects import LINE_SUFFIXES, from_objects, read_json
from autocontext.datasets.table import Table, from_grid
from autocontext.errors import InputError
from autocontext.files import decode, read_bytes
from autocontext.redaction import without_secrets
from autocontext.scenario import Case
from autocontext.text import column_key, count

Source = Path | Iterable[Mapping[str, object]]
LAST_MESSAGE = "(its closing message)"
_NO = ("", "false", "no", "n", "0")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(source: Source, wanted: Iterable[str] = (), listed: str = "") -> Table:
    """Read by content, whatever the file is called. Names in `wanted` help to find the header.

    Given `listed`, a plain list with no header is read as a column of that name.
    """
    if not isinstance(source, Path):
        return from_objects("data", enumerate(source, 1))
    keys = {column_key(name) for name in wanted if name}
    book, marker, sheet = source.name.partition(".xlsx#")
    path = source.with_name(f"{book}.xlsx") if marker else source
    content = read_bytes(path)
    if content.startswith(_OLD_EXCEL):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as .xlsx or CSV.")
    if content.startswith(_ZIP):
        from autocontext.datasets.workbook import read_workbook

        return read_workbook(str(path), content, sheet, keys, listed)
    text = decode(content, path)
    suffix = path.suffix.lower()
    if suffix in (".json", *LINE_SUFFIXES) or "".join(text[:200].split()).startswith(('{"', '[{"')):
        return read_json(str(path), text, listed)
    return read_delimited(str(path), text, keys, listed)


def sheets_of(path: Path) -> dict[str, Callable[[], Table]]:
    """A workbook's, from one reading. Each is made a table when called, so that one may fail alone."""
    from autocontext.datasets.workbook import grids_in

    grids = grids_in(str(path), read_bytes(path)) or {"": []}
    return {name: partial(from_grid, str(path), grid, ()) for name, grid in grids.items()}


@attrs.frozen
class Dataset:
    source: str
    columns: Columns
    cases: Sequence[Case]
    notes: tuple[str, ...] = ()
    system: str = ""
    """The system message that its conversations began with, whose place the context takes."""

    @classmethod
    def of(cls, table: Table, columns: Columns, input_names: Sequence[str] = ()) -> Dataset:
        """The table's cases, with their inputs called `input_names` if given."""
        names = input_names or columns.inputs
        places = {name: table.columns.index(column) for name, column in zip(names, columns.inputs, strict=True)}
        marks = next((column for column in table.columns if column_key(column) == NEVER_QUOTE), "")
        named = columns.expected, columns.group, columns.category, marks
        others = [table.columns.index(name) if name else None for name in named]
        cases = []
        for number, cells in table.rows:
            expected, group, category, mark = (
                "" if place is None else without_secrets(cells[place]) for place in others
            )
            inputs = {name: without_secrets(cells[place]) for name, place in places.items()}
            cases.append(Case(inputs, expected or None, number, group, category, mark.lower() not in _NO))
        empty = [case for case in cases if not any(case.inputs.values())]
        notes = () if table.headed else (f"{table.source} has no header that names a column, so each row is an input.",)
        return cls(table.source, columns, cases, notes)._without("no input", empty)

    @classmethod
    def like(cls, source: Source, columns: Columns, replaced_system: str = "") -> Dataset:
        """Read more cases of a kind that is already known."""
        table = read_table(source, columns.named, columns.inputs[0] if len(columns.inputs) == 1 else "")
        found = cls.of(table, matching_columns(table, columns), columns.inputs)
        return found.with_conversations([replaced_system], new=False) if columns.conversation else found

    def labelled(self) -> Dataset:
        if self.columns.expected is None:
            raise InputError(f"{self.source} has no column of expected answers. Add one, or use --scorer judge.")
        if not any(case.expected for case in self.cases):
            raise InputError(
                f"{self.source}: the column {self.columns.expected!r} is empty. Fill it in, or use --scorer judge. "
                "If it holds formulas, open the file in a spreadsheet and save it."
            )
        return self._without("no expected answer", [case for case in self.cases if case.expected is None])

    def with_conversations(self, replaced: Container[str] = (), *, new: bool = True) -> Dataset:
        labelled = self.columns.expected is not None
        if not (found := find_conversations(self.source, self.cases, replaced, labelled=labelled, new=new)):
            return self
        answered = self.columns.expected or (LAST_MESSAGE if any(case.expected for case in found.cases) else None)
        columns = attrs.evolve(self.columns, expected=answered, conversation=found.column)
        return Dataset(self.source, columns, found.cases, self.notes, found.system)

    def _without(self, reason: str, unusable: Sequence[Case]) -> Dataset:
        if len(unusable) == len(self.cases):
            raise InputError(f"{self.source} has no usable rows" + (f": all have {reason}." if unusable else "."))
        if not unusable:
            return self
        lines = {case.line for case in unusable}
        shown = ", ".join(map(str, sorted(lines)[:5])) + (", …" if len(lines) > 5 else "")
        note = f"Left out {count(len(lines), 'row')} of {self.source} with {reason} (line {shown})."
        kept = [case for case in self.cases if case.line not in lines]
        return attrs.evolve(self, cases=kept, notes=(*self.notes, note))
