"""Decides which columns are the input and which is the expected answer."""

from collections.abc import Sequence

import attrs

from autocontext.datasets.names import (
    BOOKKEEPING,
    EXPECTED,
    INPUTS,
    OPTION,
    OPTION_LISTS,
    STATED_EXPECTED,
    USER_SESSION,
)
from autocontext.datasets.table import Table
from autocontext.errors import InputError
from autocontext.text import column_key, one_line


@attrs.frozen
class Columns:
    inputs: tuple[str, ...]
    expected: str | None
    group: str = ""
    category: str = ""
    conversation: str = ""
    """The input that holds conversations to continue, if one does."""

    @property
    def named(self) -> tuple[str, ...]:
        return (*self.inputs, self.expected or "", self.group, self.category)


class _UnclearError(InputError):
    def __init__(self, doubt: str, flag: str) -> None:
        super().__init__(f"{doubt} Name it with {flag}. If those are not column names, add a header row.")
        self.doubt = doubt


def choose_columns(table: Table, given: Columns, placeholders: Sequence[str] = ()) -> Columns:
    """Complete what the user named from the header, or say why that cannot be done.

    Columns that a prompt has `placeholders` for are the inputs, unless they hold the answer.
    """
    inputs: Sequence[str] = given.inputs
    expected = given.expected
    group, category = (name and _named(table, name) for name in (given.group, given.category))
    group = group or next(iter(_among(table.columns, frozenset([USER_SESSION]))), "")
    options = _options(table)
    if not inputs:
        answers = {column_key(expected)} if expected else EXPECTED.difference(map(column_key, options))
        others = _among([column for column in table.columns if column not in placeholders], EXPECTED)
        inputs = [name for name in placeholders if column_key(name) not in answers or (others and not expected)]
    chosen = tuple(dict.fromkeys(_named(table, name) for name in inputs))
    answer = _named(table, expected) if expected else None
    if answer in chosen:
        raise InputError(f"{answer!r} cannot be both an input and the expected answer.")
    rest = [c for c in table.columns if c not in (*chosen, answer) and not _is_bookkeeping(c)]
    rest = [column for column in rest if column not in (group, category) or column_key(column) in EXPECTED]
    options = [column for column in options if column in rest]
    rest = [column for column in rest if column not in options]
    if answer is None:
        likely = _among(rest, STATED_EXPECTED) or _among(rest, EXPECTED)
        answer = _only(table, likely, "the expected answer", "--expected-column")
        rest = [column for column in rest if column != answer]
    if not chosen and table.doubtful_header:
        raise InputError(
            f"{table.source}, line {table.doubtful_header}: cannot tell whether {_listed(table.columns)} is the "
            "column's name or an input. If it is the name, give it as --input-column. If not, add a first line: input"
        )
    if not chosen:
        likely = _among(rest, INPUTS) or rest
        if (question := _only(table, likely, "the input", "--input-column (repeat it for several)")) is None:
            raise InputError(f"{table.source} has no input column. Its header is: {_listed(table.columns)}.")
        chosen = (question,)
        rest.remove(question)
    if answer is None:
        unclaimed = [column for column in rest if column_key(column) not in INPUTS]
        answer = _only(table, unclaimed, "the expected answer", "--expected-column")
    return Columns(chosen if given.inputs else (*chosen, *options), answer, group, category)


def _options(table: Table) -> list[str]:
    """Of a multiple-choice question, if there is one."""
    apart = [column for column in table.columns if OPTION.fullmatch(column_key(column))]
    found = apart if len(apart) > 1 else _among(table.columns, OPTION_LISTS)
    others = [column for column in table.columns if column not in found and not _is_bookkeeping(column)]
    return found if len(others) > 1 or _among(others, INPUTS) else []


def matching_columns(table: Table, like: Columns) -> Columns:
    """The columns of a second file that play the parts of `like`. It may call them otherwise, or lack answers."""
    try:
        return _matching(table, like)
    except _UnclearError as error:
        names = _listed([name for name in (*like.inputs, like.expected) if name])
        listing = " If it is a list of inputs, put quotes around each." * (len(like.inputs) == 1)
        raise InputError(f"{error.doubt} Call the columns as the scenario does: {names}.{listing}") from error


def _matching(table: Table, like: Columns) -> Columns:
    present = {column_key(column) for column in table.columns}

    def if_present(name: str | None) -> str:
        return _named(table, name) if name and column_key(name) in present else ""

    given = Columns((), if_present(like.expected) or None, if_present(like.group), if_present(like.category))
    if len(like.inputs) == 1 and column_key(like.inputs[0]) not in present:
        found = choose_columns(table, given)
        # The column that is left over need not be the answers, since there may be none.
        return (
            found
            if given.expected or column_key(found.expected or "") in EXPECTED
            else attrs.evolve(found, expected=None)
        )
    given = attrs.evolve(given, inputs=tuple(_named(table, name) for name in like.inputs))
    if given.expected or _among([column for column in table.columns if column not in given.inputs], EXPECTED):
        return choose_columns(table, given)
    return given


def _named(table: Table, name: str) -> str:
    for column in table.columns:
        if column_key(column) == column_key(name):
            return column
    raise InputError(f"{table.source} has no column {name!r}. It has: {_listed(table.columns)}.")


def _is_bookkeeping(column: str) -> bool:
    key = column_key(column)
    return key in BOOKKEEPING or key.endswith("_id") or key.startswith("unnamed:")


def _among(columns: Sequence[str], keys: frozenset[str]) -> list[str]:
    return [column for column in columns if column_key(column) in keys]


def _only(table: Table, columns: Sequence[str], part: str, flag: str) -> str | None:
    if len(columns) > 1:
        raise _UnclearError(f"{table.source}: cannot tell which column is {part}: {_listed(columns)}.", flag)
    return columns[0] if columns else None


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(repr(one_line(column, 40)) for column in columns[:20])
