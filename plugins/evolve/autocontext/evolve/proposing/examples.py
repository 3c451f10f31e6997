"""Edits that show the model worked examples. They cost no model call to write.

A program with several components gets none, since which of them gives the final answer is unknown.
"""

import json
from collections.abc import Sequence
from itertools import islice, zip_longest

from autocontext import logs
from autocontext.context import Edit, Item
from autocontext.errors import AutoctxError
from autocontext.evolve.expense import LISTING_TOKENS, item_tokens
from autocontext.evolve.neighbours import Neighbours
from autocontext.evolve.proposing import BROAD, Brief, Proposal
from autocontext.knowledge import NEAREST_BY, NEAREST_EXAMPLES
from autocontext.scenario import Case, input_text
from autocontext.text import count, normalise

USUAL_NEAREST, MOST_NEAREST = 4, 8
MOST_NEAREST_TURNS = 3
PARAMETER_TOKENS = 10
WORTH_A_MODEL = 0.03
LARGEST_POOL = 2000
LONGEST_EXAMPLE = 4000
FIXED_AT_ONCE = 8
MOST_FIXED = 24
MOST_FIXED_TOKENS = 3000


async def nearest(brief: Brief) -> list[Proposal] | None:
    """Retrieve examples for each input. Once that is in place: refresh the pool, then try fewer or more."""
    usable = (case for case in brief.setting.cases if _can_show(brief, case) and _size(case) <= LONGEST_EXAMPLE)
    cases = list(islice(usable, LARGEST_POOL))
    if brief.setting.static or brief.components or len(cases) <= USUAL_NEAREST:
        return None
    context, current = brief.context, brief.context.parameter(NEAREST_EXAMPLES) or 0
    turns = [generation for generation in brief.history if generation.proposer == "nearest"]
    if len(turns) >= MOST_NEAREST_TURNS or (turns and not turns[-1].adopted and turns[-1].decision != "vetoed"):
        return None
    model, reliability = _likeness(cases, brief.setting.embedding_model)
    old = context.of("example", retrieved=True)
    bare = context.edited(Edit("", remove=(NEAREST_EXAMPLES, NEAREST_BY, *(item.id for item in old))))
    room = brief.setting.rules.room(bare) - PARAMETER_TOKENS - LISTING_TOKENS
    everything = [_example(case, case.expected or "", retrieved=True) for case in cases]
    # Where the nearest example is right more often than the model is, the others only distract it.
    distracted = reliability > (brief.incumbent.score or 0)
    following = max(current // 2, 1) if distracted else min(2 * current, MOST_NEAREST)
    for shown in (current, following) if current else (USUAL_NEAREST, 2, 1):
        pool = [item for item in everything if shown * item_tokens(item) <= room]
        parameters = [Item(NEAREST_EXAMPLES, "parameter", str(shown)), Item(NEAREST_BY, "parameter", json.dumps(model))]
        stale = {item.id for item in old} - {item.id for item in pool}
        summary = f"Show each input its {shown} nearest of {count(len(pool), 'example')}{model and ', by meaning'}."
        edit = Edit(summary, (*parameters, *pool), tuple(sorted(stale)))
        if 2 * len(pool) > len(everything) and brief.is_new(edit):
            return [Proposal(edit, reach=BROAD, costly=shown >= current, saves=shown < current)]
    return None


def _likeness(cases: Sequence[Case], embedding_model: str) -> tuple[str, float]:
    """The embedding model, if its neighbours have clearly more alike answers; and how good the nearest one is."""
    model, neighbours = "", Neighbours(cases)
    if embedding_model:
        try:
            by_meaning = Neighbours(cases, embedding_model)
        except AutoctxError as error:
            logs.logger().warning("finding examples by their words alone", error=str(error))
        else:
            if by_meaning.agreement(USUAL_NEAREST) > neighbours.agreement(USUAL_NEAREST) + WORTH_A_MODEL:
                model, neighbours = embedding_model, by_meaning
    return model, neighbours.agreement(1)


async def fixed(brief: Brief) -> list[Proposal] | None:
    """Add the same few examples to every prompt, spread over the labels and favouring failures."""
    present = brief.context.of("example")
    # Where the most similar answers did not help, a fixed few will not. Worked replies still might.
    worked = _worked_replies(brief)
    rivals = ("examples",) if worked else ("examples", "nearest")
    lost = any(generation.proposer in rivals and not generation.adopted for generation in brief.history)
    if brief.context.parameter(NEAREST_EXAMPLES) or lost or brief.components:
        return None
    # Most rows must stay out of the prompt, to race on.
    room = min(max(FIXED_AT_ONCE, len(brief.setting.labels)), MOST_FIXED - len(present), len(brief.setting.cases) // 4)
    tokens = min(MOST_FIXED_TOKENS - sum(map(item_tokens, present)), brief.room - LISTING_TOKENS)
    chosen: dict[str, tuple[Case, Item]] = {}
    for case, answer in worked or _answers(brief):
        item = _example(case, answer)
        if len(chosen) < room and item_tokens(item) <= tokens and item not in present and item.id not in chosen:
            chosen[item.id] = case, item
            tokens -= item_tokens(item)
    if not chosen:
        return None
    cases, items = zip(*chosen.values(), strict=True)
    edit = Edit(f"Add {count(len(items), 'fixed example')}.", items)
    # Providers cache the same examples in every prompt, so the first set is no dearer than a long lesson.
    return [Proposal(edit, cases, reach=BROAD, costly=bool(present))] if brief.is_new(edit) else None


def _worked_replies(brief: Brief) -> list[tuple[Case, str]]:
    """The model's own right replies, where those are more than the bare answer, as with working shown."""
    cases, outcomes = brief.incumbent.cases, sorted(brief.incumbent.outcomes.items())
    good = [(cases[row], o.output or "") for row, o in outcomes if (o.score or 0) >= 0.9 and not cases[row].private]
    fuller = (not _can_show(brief, case) or len(reply) > 3 * len(case.expected or "") + 40 for case, reply in good)
    return good if any(fuller) else []


def _answers(brief: Brief) -> list[tuple[Case, str]]:
    cases = brief.setting.cases
    sample = brief.random.sample(cases, min(len(cases), LARGEST_POOL))
    by_label: dict[str, list[Case]] = {}
    for case in [*(case for case, _ in brief.incumbent.known_failures()), *sample]:
        if _can_show(brief, case):
            by_label.setdefault(normalise(case.expected or "") if brief.setting.labels else "", []).append(case)
    return [(case, case.expected or "") for turn in zip_longest(*by_label.values()) for case in turn if case]


def _can_show(brief: Brief, case: Case) -> bool:
    return case.expected is not None and not case.private and brief.setting.task.scorer != "regex"


def _size(case: Case) -> int:
    return len(input_text(case.inputs)) + len(case.expected or "")


def _example(case: Case, answer: str, *, retrieved: bool = False) -> Item:
    prefix = "near" if retrieved else "example"
    return Item(f"{prefix}-{case.key[:12]}", "example", answer, inputs=case.inputs, retrieved=retrieved)
