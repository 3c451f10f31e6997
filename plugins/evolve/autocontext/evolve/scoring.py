"""Chooses a scorer, and makes one from a name or from the user's function."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import SupportsFloat

from autocontext import Offer
from autocontext.background import invoke
from autocontext.errors import CallError, InputError
from autocontext.evolve.comparisons import is_number, json_object
from autocontext.evolve.userfunctions import Function, import_function
from autocontext.operations import Call
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.scenario import Case, Score, Scorer, Scoring, input_text
from autocontext.text import normalise, one_line
from autocontext.usercode import signature

MOST_LABELS = 200


def labels_of(cases: Sequence[Case]) -> list[str]:
    """The possible answers, if the task is a choice among a few. Many one-off answers mean that it is not."""
    spellings = {normalise(case.expected or ""): case.expected or "" for case in reversed(cases)}
    uses = Counter(normalise(case.expected or "") for case in cases)
    one_offs = sum(times == 1 for times in uses.values())
    closed = 1 < len(uses) <= MOST_LABELS and one_offs <= len(cases) / 20 and max(map(len, uses)) <= 80
    return sorted(spellings.values()) if closed and "" not in uses else []


def choose_scorer(cases: Sequence[Case]) -> str:
    answers = [case.expected for case in cases if case.expected is not None]
    if not answers:
        return "judge"
    # So that a mistyped answer is pointed out, and does not change how all the rest are scored.
    nearly_all = 0.95 * len(answers)
    if sum(bool(json_object(answer)) for answer in answers) >= nearly_all:
        return "json"
    # Ratings and codes such as 007 are labels, not quantities.
    coded = any(answer[0] == "0" and answer[1:2].isdigit() for answer in answers)
    numbers = sum(is_number(answer) or is_number(answer.replace(",", ".")) for answer in answers)
    if numbers >= nearly_all and not coded and len(set(answers)) > min(10, len(answers) / 2):
        return "number"
    words = median(len(answer.split()) for answer in answers)
    if words <= 4 or labels_of([case for case in cases if case.expected]):
        return "exact"
    return "f1" if words <= 12 else "judge"


def is_function(scorer: str) -> bool:
    return ":" in scorer


def make_scorer(call: Call, name: str, scoring: Scoring, function: Function | None = None) -> Scorer:
    if function is None and not is_function(name):
        scorer: Scorer = call.app.plugins.load(call.app.plugins.find("scorers", Offer, name))(scoring)
        return scorer
    return _Function(name, function or import_function(call, name, "scorer"))


def check_cases(scorer: Scorer, name: str, cases: Sequence[Case], source: str) -> None:
    for case in cases:
        try:
            scorer.check(case)
        except ValueError as error:
            raise InputError(
                f"{source}, line {case.line}: the {name} scorer cannot use the answer "
                f"{one_line(case.expected or '', 60)!r}: {error}. Correct it, or choose another --scorer."
            ) from error


class OwnScore(Scorer):
    """Stands where a program is expected to score itself, and so is asked only when it has not."""

    needs_expected = False

    def __init__(self, scoring: Scoring) -> None:
        pass

    async def score(self, case: Case, output: str) -> Score:
        raise CallError('No score was returned. Have the program return a "score", or choose a --scorer.')


class _Function(Scorer):
    """`fn(output, expected)`, which may also take `input` and `inputs` by name."""

    needs_expected = False

    def __init__(self, name: str, function: Function) -> None:
        try:
            takes = signature(function)
            self._extras = [extra for extra in ("input", "inputs") if extra in takes.parameters]
            takes.bind("", "", **dict.fromkeys(self._extras))
        except (TypeError, ValueError) as error:
            raise InputError(f"The scorer {name} must be a function of (output, expected): {error}.") from error
        self._name, self.functions = name, [function]

    async def score(self, case: Case, output: str) -> Score:
        offered = {"input": input_text(case.inputs), "inputs": dict(case.inputs)}
        extras = {name: offered[name] for name in self._extras}
        try:
            return _as_score(await invoke(self.functions[0], output, case.expected, **extras))
        except FOREIGN_FAILURES as error:
            raise CallError(f"The scorer {self._name} failed on line {case.line}: {describe(error)}") from error


def _as_score(result: object) -> Score:
    if isinstance(result, Score):
        return result
    value, feedback = result if isinstance(result, tuple) else (result, "")
    if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
        raise ValueError(f"it must return a number from 0 to 1, or (number, feedback), not {result!r}")
    return Score(float(value), str(feedback))
