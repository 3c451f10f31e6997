"""Finds search rows whose expected answers look wrong. Sealed rows are left alone: mending only those on which a
candidate disagrees would flatter it."""

from collections.abc import Mapping, Sequence

import attrs

from autocontext.evolve.generation import Generation
from autocontext.evolve.neighbours import Neighbours
from autocontext.scenario import Case, input_text
from autocontext.text import clip, normalise

NEIGHBOURS = 5
FEWEST_WITNESSES = 3
MOST_SUSPECTS = 100


@attrs.frozen
class Suspect:
    line: int
    input: str
    expected: str
    likely: str


def find_suspects(
    cases: Mapping[str, Case], history: Sequence[Generation], labels: Sequence[str], embedding_model: str
) -> tuple[Suspect, ...]:
    """For labels, the model's last reply and most similar rows agree on another; else, several contexts in a row do."""
    replies: dict[str, list[str | None]] = {}
    for generation in history:
        for outcome in generation.outcomes:
            replies.setdefault(outcome.row, []).append(outcome.output if outcome.score == 0 else None)
    wrong = {row: said for row, said in replies.items() if said[-1] and cases[row].expected}
    neighbours = Neighbours(list(cases.values()), embedding_model) if labels and wrong else None

    def is_confirmed(case: Case, said: Sequence[str | None]) -> bool:
        witnesses = [said[-1], neighbours.consensus(case, NEIGHBOURS)] if neighbours else said[-FEWEST_WITNESSES:]
        unanimous = len({normalise(witness or "") for witness in witnesses}) == 1
        return unanimous and (neighbours is not None or len(said) >= FEWEST_WITNESSES)

    found = sorted((cases[row] for row, said in wrong.items() if is_confirmed(cases[row], said)), key=lambda c: c.line)
    return tuple(
        Suspect(
            case.line,
            *(clip(text or "", 300) for text in (input_text(case.inputs), case.expected, wrong[case.key][-1])),
        )
        for case in found[:MOST_SUSPECTS]
    )
