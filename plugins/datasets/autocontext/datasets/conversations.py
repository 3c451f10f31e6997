"""Finds a column of conversations for the model to continue."""

from collections.abc import Container, Sequence

import attrs

from autocontext.conversation import GAP, parse, spell
from autocontext.datasets.names import CONVERSATIONS
from autocontext.errors import InputError
from autocontext.models import Turn
from autocontext.records import digest
from autocontext.scenario import Case
from autocontext.text import column_key


@attrs.frozen
class Conversations:
    column: str
    cases: Sequence[Case]
    system: str
    """The system message that rows began with, and no longer do."""


def find_conversations(
    source: str, cases: Sequence[Case], replaced: Container[str], *, labelled: bool, new: bool
) -> Conversations | None:
    """Unless the rows are `labelled`, a closing assistant message is the expected answer.

    They lose a system message whose hash is `replaced` or, for a `new` scenario, one that they all share.
    """
    for column in cases[0].inputs if cases else ():
        if 2 * sum(case.inputs[column].startswith("[") for case in cases) < len(cases):
            continue
        read = [_read(column, case) for case in cases]
        chats = [turns for turns in read if isinstance(turns, list)]
        # With a label beside it, a finished conversation is a text to be judged, and not one to go on with.
        if 2 * len(chats) < len(cases) or (labelled and all(_is_finished(turns) for turns in chats)):
            continue
        openings = dict.fromkeys(turns[0] for turns in chats)
        shared = new and len(openings) == 1
        system = next((t for t in openings if t.role == "system" and (shared or digest(t.content) in replaced)), None)
        opened = []
        for case, turns in zip(cases, read, strict=True):
            try:
                if isinstance(turns, ValueError):
                    raise turns
                opened.append(_opened(case, column, turns[turns[0] == system :], labelled))
            except ValueError as error:
                raise InputError(f"{source}, line {case.line}: the conversation cannot be used: {error}.") from error
        return Conversations(column, opened, system.content if system else "")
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
