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


def split(
    cases: Sequence[Case],
    sealed: Sequence[Case] | None = None,
    searched: Collection[str] = (),
    unsealed: Sequence[Case] = (),
) -> Split:
    """Each row's side depends on its own group or input alone, so adding or reordering rows moves none.

    Given `sealed` rows take the place of that rule. No family is sealed if it has a row whose key is in `searched`,
    or one among `unsealed`, which are further rows for the search.
    """
    distinct: dict[str, Case] = {}
    everything = [*(sealed or ()), *cases]
    conflicts = []
    for case in everything:
        first = distinct.setdefault(case.key, case)
        if first is not case and normalise(first.expected or "") != normalise(case.expected or ""):
            conflicts.append(f"lines {first.line} and {case.line}")
    repeats = len(everything) - len(distinct)
    if sealed is None:
        held = {case.family for case in distinct.values() if int(case.family[:8], 16) < SEALED_SHARE * 16**8}
    else:
        held = {case.family for case in sealed}
    held -= {distinct.get(case.key, case).family for case in unsealed}
    distinct |= {case.key: case for case in unsealed}
    spoiled = held & {case.family for case in distinct.values() if case.key in searched}
    lost = sum(case.family in spoiled for case in distinct.values())
    held -= spoiled

    notes = []
    if repeats:
        notes.append(f"Left out {count(repeats, 'row')} repeating an earlier or sealed input.")
    if conflicts:
        notes.append(f"{count(len(conflicts), 'repeat')} had another answer than the one kept ({conflicts[0]}).")
    given = {case.key for case in sealed or ()}
    if sealed and (joined := sum(case.family in held and case.key not in given for case in distinct.values())):
        notes.append(f"Sealed {count(joined, 'more row')}, whose groups are in the sealed file.")
    if lost:
        notes.append(
            f"{count(lost, 'row')} cannot be sealed: an earlier search of this scenario saw them or their group."
        )
    ordered = sorted(distinct.values(), key=lambda case: case.key)
    return Split(
        tuple(case for case in ordered if case.family not in held),
        tuple(case for case in ordered if case.family in held),
        tuple(notes),
    )
