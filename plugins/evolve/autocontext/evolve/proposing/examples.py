"""Edits that show the model worked examples. They cost no model call to write.

A program with several components gets none, since which of them gives the final answer is unknown.
"""

from itertools import islice, zip_longest

from autocontext.context import Edit, Item
from autocontext.evolve.proposing import BROAD, Brief, Proposal
from autocontext.knowledge import NEAREST_EXAMPLES
from autocontext.scenario import Case, input_text
from autocontext.text import count, normalise

NEAREST_COUNTS = (4, 8)
LARGEST_POOL = 2000
LONGEST_EXAMPLE = 4000
FIXED_AT_ONCE = 8
MOST_FIXED = 24
MOST_FIXED_CHARACTERS = 12_000


async def nearest(brief: Brief) -> list[Proposal] | None:
    """Retrieve examples for each input; if that is in place, refresh the pool or retrieve more."""
    usable = (case for case in brief.setting.cases if _can_show(brief, case) and _size(case) <= LONGEST_EXAMPLE)
    pool = [_example(case, case.expected or "", retrieved=True) for case in islice(usable, LARGEST_POOL)]
    if brief.setting.static or brief.components or len(pool) <= NEAREST_COUNTS[0]:
        return None
    current = brief.context.parameter(NEAREST_EXAMPLES) or 0
    stale = {item.id for item in brief.context.of("example", retrieved=True)} - {item.id for item in pool}
    for shown in (number for number in NEAREST_COUNTS if current <= number <= (2 * current or NEAREST_COUNTS[0])):
        summary = f"Show each input its {shown} nearest of {count(len(pool), 'example')}."
        edit = Edit(summary, (Item(NEAREST_EXAMPLES, "parameter", str(shown)), *pool), tuple(sorted(stale)))
        if brief.is_new(edit):
            return [Proposal(edit, reach=BROAD, costly=True)]
    return None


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
    characters = MOST_FIXED_CHARACTERS - sum(len(input_text(item.inputs) + item.text) for item in present)
    chosen: dict[str, tuple[Case, Item]] = {}
    for case, answer in worked or _answers(brief):
        item, size = _example(case, answer), len(input_text(case.inputs) + answer)
        if len(chosen) < room and size <= characters and item not in present and item.id not in chosen:
            chosen[item.id] = case, item
            characters -= size
    if not chosen:
        return None
    cases, items = zip(*chosen.values(), strict=True)
    edit = Edit(f"Add {count(len(items), 'fixed example')}.", items)
    return [Proposal(edit, cases, reach=BROAD, costly=True)] if brief.is_new(edit) else None


def _worked_replies(brief: Brief) -> list[tuple[Case, str]]:
    """The model's own right replies, where those are more than the bare answer, as with working shown."""
    cases, outcomes = brief.incumbent.cases, sorted(brief.incumbent.outcomes.items())
    good = [(cases[row], outcome.output or "") for row, outcome in outcomes if (outcome.score or 0) >= 0.9]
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
    return case.expected is not None and brief.setting.task.scorer != "regex"


def _size(case: Case) -> int:
    return len(input_text(case.inputs)) + len(case.expected or "")


def _example(case: Case, answer: str, *, retrieved: bool = False) -> Item:
    prefix = "near" if retrieved else "example"
    return Item(f"{prefix}-{case.key[:12]}", "example", answer, inputs=case.inputs, retrieved=retrieved)
