"""Edits that take something away. They cost no model call to write, and their races say what it was worth."""

from collections.abc import Iterator

import attrs

from autocontext.context import Context, Edit, Item
from autocontext.evolve.proposing import Brief, Proposal
from autocontext.knowledge import NEAREST_BY, NEAREST_EXAMPLES, has_placeholders
from autocontext.retrieval import Index
from autocontext.text import count, one_line

CRAMPED_TOKENS = 60
"""With less room than this under the ceiling, no lesson is likely to fit."""
PROBES = 16
MOST_INDEXED = 2000


async def prune(brief: Brief) -> list[Proposal] | None:
    """Remove one part, when the aim is a smaller context or there is no room left to add to it."""
    setting, context = brief.setting, brief.context
    if not setting.shrinking and brief.room >= CRAMPED_TOKENS:
        return None
    tried = {edit.summary for generation in brief.history if not generation.adopted for edit in generation.dead_ends}
    removals = [*_examples(context), *_lessons(context), *(_paragraphs(context) if setting.shrinking else ())]
    for edit, subject in removals:
        if edit.summary not in tried and not setting.rules.forbids(context, edit):
            # A part may matter on few rows, so those most like it are raced first.
            cases = setting.cases[:MOST_INDEXED] if subject else ()
            index = Index(" ".join([*case.inputs.values(), case.expected or ""]) for case in cases)
            probes = tuple(cases[position] for position in index.search(subject, PROBES))
            return [Proposal(edit, saves=True, probes=probes)]
    return None


async def backtrack(brief: Brief) -> list[Proposal] | None:
    """Leave a stagnant branch for a context that did better."""
    setbacks = brief.history[len(brief.history) - brief.lineage.tip.setbacks :]
    if any(generation.proposer == "backtrack" for generation in setbacks):
        return None
    for node in brief.lineage.better_parents():
        place = f"generation {node.number}" if node.number else "the start"
        edit = brief.context.edit_to(brief.lineage.context_of(node), f"Go back to {place}.")
        if brief.is_new(edit):
            return [Proposal(edit, saves=True)]
    return None


def _examples(context: Context) -> Iterator[tuple[Edit, str]]:
    shown = context.parameter(NEAREST_EXAMPLES) or 0
    if shown > 1:
        fewer = Item(NEAREST_EXAMPLES, "parameter", str(shown // 2))
        yield Edit(f"Remove {shown - shown // 2} of the {shown} examples shown to each input.", (fewer,)), ""
    elif shown:
        pool = (item.id for item in context.of("example", retrieved=True))
        yield Edit("Remove the one example shown to each input.", remove=(NEAREST_EXAMPLES, NEAREST_BY, *pool)), ""
    if fixed := [item.id for item in context.of("example")]:
        later = tuple(fixed[len(fixed) // 2 :])
        yield Edit(f"Remove {len(later)} of {count(len(fixed), 'fixed example')}.", remove=later), ""


def _lessons(context: Context) -> Iterator[tuple[Edit, str]]:
    lessons = (item for item in context.items if item.kind == "lesson")
    for lesson in sorted(lessons, key=lambda item: (item.retrieved, -len(item.text))):
        subject = " ".join([lesson.text, *lesson.inputs.values()])
        yield Edit(f"Remove {lesson.id}: {lesson.text}", remove=(lesson.id,)), subject


def _paragraphs(context: Context) -> Iterator[tuple[Edit, str]]:
    for item in context.of("instruction"):
        paragraphs = item.text.split("\n\n")
        for text in sorted(paragraphs, key=len, reverse=True) if len(paragraphs) > 1 else ():
            if text.strip() and not has_placeholders(text):
                rest = list(paragraphs)
                rest.remove(text)
                summary = f"Remove a paragraph{item.component and f' of {item.component}'}: {one_line(text, 300)}"
                yield Edit(summary, (attrs.evolve(item, text="\n\n".join(rest)),)), text
