"""Lessons that won elsewhere. They cost no model call to write, and are raced like any edit."""

from autocontext.compaction import deduplicate
from autocontext.context import Edit
from autocontext.evolve.proposing import Brief, Proposal
from autocontext.evolve.proposing.reflection import MOST_STANDING_LESSONS
from autocontext.knowledge import lesson_item
from autocontext.text import count


async def transfer(brief: Brief) -> list[Proposal] | None:
    """All of one scenario's at once, since one race is then enough to tell."""
    turns = sum(generation.proposer == "transfer" for generation in brief.history) if brief.setting.heirlooms else 0
    own = deduplicate(item.text for item in brief.context.of("lesson"))
    for heirloom in () if brief.components else brief.setting.heirlooms[turns:]:
        if new := deduplicate([*own, *heirloom.lessons])[len(own) : MOST_STANDING_LESSONS]:
            edit = Edit(f"Take {count(len(new), 'lesson')} from {heirloom.scenario}.", tuple(map(lesson_item, new)))
            if brief.is_new(edit):
                return [Proposal(edit, reach=len(new))]
    return None
