"""Divides cases into those a search may see and those sealed away for the proof."""

from collections.abc import Collection, Sequence

import attrs

from autocontext.scenario import Case
from autocontext.text import count, normalise

SEALED_SHARE = 0.4


@attrs.frozen
class Split:
    search: tuple[Case, ...]
    sealed: tuple[Case, ...]
    notes: tuple[str, ...] = ()


def split(cases: Sequence[Case], sealed: Sequence[Case] | None = None, searched: Collection[str] = ()) -> Split:
    """Each row's side depends on its own input alone, so adding or reordering rows moves none.

    Given `sealed` rows take the place of that rule. Rows whose keys are in `searched` are never sealed.
    """
    distinct: dict[str, Case] = {}
    everything = [*(sealed or ()), *cases]
    conflicts = []
    for case in everything:
        first = distinct.setdefault(case.key, case)
        if first is not case and normalise(first.expected or "") != normalise(case.expected or ""):
            conflicts.append(f"lines {first.line} and {case.line}")
    if sealed is None:
        held = {key for key in distinct if int(key[:8], 16) < SEALED_SHARE * 16**8}
    else:
        held = {case.key for case in sealed}
    spoiled = held.intersection(searched)
    held -= spoiled

    notes = []
    if repeats := len(everything) - len(distinct):
        notes.append(f"Left out {count(repeats, 'row')} repeating an earlier or sealed input.")
    if conflicts:
        notes.append(f"{count(len(conflicts), 'repeat')} had another answer than the one kept ({conflicts[0]}).")
    if spoiled:
        notes.append(f"{count(len(spoiled), 'row')} cannot be sealed: an earlier search of this scenario saw them.")
    ordered = sorted(distinct.values(), key=lambda case: case.key)
    return Split(
        tuple(case for case in ordered if case.key not in held),
        tuple(case for case in ordered if case.key in held),
        tuple(notes),
    )
