"""Finds a column of conversations for the model to continue."""

from collections.abc import Sequence

import attrs

from autocontext.conversation import GAP, parse, spell
from autocontext.datasets.names import CONVERSATIONS
from autocontext.errors import InputError
from autocontext.models import Turn
from autocontext.scenario import Case
from autocontext.text import column_key


@attrs.frozen
class Conversations:
    column: str
    cases: Sequence[Case]
    system: str
    """The system message that every row began with, and no longer does."""


def find_conversations(source: str, cases: Sequence[Case], *, labelled: bool) -> Conversations | None:
    """Unless the rows are `labelled`, a closing assistant message is the expected answer."""
    for column in cases[0].inputs if cases else ():
        if 2 * sum(case.inputs[column].startswith("[") for case in cases) < len(cases):
            continue
        read = [_read(column, case) for case in cases]
        chats = [turns for turns in read if isinstance(turns, list)]
        # With a label beside it, a finished conversation is a text to be judged, and not one to go on with.
        if 2 * len(chats) < len(cases) or (labelled and all(_is_finished(turns) for turns in chats)):
            continue
        first = chats[0][0]
        shared = first.role == "system" and all(turns[0] == first for turns in chats)
        opened = []
        for case, turns in zip(cases, read, strict=True):
            try:
                if isinstance(turns, ValueError):
                    raise turns
                opened.append(_opened(case, column, turns[shared:], labelled))
            except ValueError as error:
                raise InputError(f"{source}, line {case.line}: the conversation cannot be used: {error}.") from error
        return Conversations(column, opened, first.content if shared else "")
    return None


def _read(column: str, case: Case) -> list[Turn] | ValueError:
    try:
        return parse(case.inputs[column], texts=column_key(column) in CONVERSATIONS)
    except ValueError as error:
        return error


def _is_finished(turns: Sequence[Turn]) -> bool:
    return turns[-1].role == "assistant" and turns[-1] != GAP


def _opened(case: Case, column: str, turns: list[Turn], labelled: bool) -> Case:
    """The case with its conversation ending where the model is to speak."""
    expected = case.expected
    if turns and (turns[-1] == GAP or (_is_finished(turns) and not labelled)):
        *turns, answer = turns
        expected = answer.content.strip() or expected
    if not turns or turns[-1].role != "user":
        raise ValueError("the reply to be scored must follow a user's message")
    return attrs.evolve(case, inputs=case.inputs | {column: spell(turns)}, expected=expected)
