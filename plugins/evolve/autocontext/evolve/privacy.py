"""Keeps the words of private rows out of a context, which every user of it is sent."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import regex

from autocontext.context import Context, Item
from autocontext.conversation import turns_of
from autocontext.evolve.proposing import Proposal, Setting
from autocontext.scenario import Case, input_key

QUOTATION_WORDS = 5
COMMON = 3
"""What so many groups of rows say is no one's own."""
ROWS_CONSULTED = 2000
_PARTICULAR = re.compile(r"\b[A-ZÀ-ÞΑ-ΩА-Я][^\W\d_]{2,}|\b(?=[A-Za-z]{0,40}\d)[A-Za-z\d]{3,}|(?=([\u3040-\u9fff]{3}))")
"""What may be a name or a number."""
_WORD = regex.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


def gives_away(proposal: Proposal, setting: Setting, context: Context) -> bool:
    """Whether it shows a private row, or repeats a phrase, name or number from one that its author read."""
    if not setting.private:
        return False
    if any(item.kind == "example" and input_key(item.inputs) in setting.private for item in proposal.edit.put):
        return True
    texts = _texts([item for item in proposal.edit.put if item.kind != "example"])
    read = [text for case in proposal.seen if case.private for text in _said(case)]
    written, theirs = _spaced(texts), _spaced(read)
    public = _spaced([setting.task.goal, setting.task.rubric, *setting.labels, *_texts(context.items)])
    shared = {phrase for text in (*texts, *read) for phrase in _phrases(text) if phrase in written and phrase in theirs}
    return any(not _is_common(phrase, setting.cases) for phrase in shared if phrase not in public)


def _texts(items: Sequence[Item]) -> list[str]:
    return [text for item in items for text in (item.text, *item.inputs.values())]


def _said(case: Case) -> list[str]:
    return [*(turn.content for text in case.inputs.values() for turn in turns_of(text)), case.expected or ""]


def _phrases(text: str) -> Iterator[str]:
    words = _spaced([text]).split()
    runs = zip(*(words[skipped:] for skipped in range(QUOTATION_WORDS)), strict=False)
    yield from (f" {' '.join(run)} " for run in runs)
    yield from (_spaced([found[0] or found[1]]) for found in _PARTICULAR.finditer(text))


def _is_common(phrase: str, cases: Sequence[Case]) -> bool:
    families = set()
    for case in islice(cases, ROWS_CONSULTED):
        if phrase in _spaced(_said(case)):
            families.add(case.family)
        if len(families) == COMMON:
            return True
    return False


def _spaced(texts: Sequence[str]) -> str:
    return f" {' '.join(_WORD.findall(' '.join(texts).casefold()))} "
