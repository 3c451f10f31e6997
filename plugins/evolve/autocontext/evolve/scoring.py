"""Chooses a scorer, and makes one from a name or from the user's function."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median
from typing import SupportsFloat

from autocontext import Offer
from autocontext.errors import CallError, InputError
from autocontext.evolve.comparisons import is_number, json_object
from autocontext.operations import Call
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.scenario import Case, Score, Scorer, Scoring, input_text
from autocontext.text import normalise, one_line
from autocontext.usercode import import_reference

ScoreFunction = Callable[..., object]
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
    if all(map(json_object, answers)):
        return "json"
    # Ratings and codes such as 007 are labels, not quantities.
    coded = any(answer[0] == "0" and answer[1:2].isdigit() for answer in answers)
    if all(map(is_number, answers)) and not coded and len(set(answers)) > min(10, len(answers) / 2):
        return "number"
    words = median(len(answer.split()) for answer in answers)
    if words <= 4 or labels_of([case for case in cases if case.expected]):
        return "exact"
    return "f1" if words <= 12 else "judge"


def is_function(scorer: str) -> bool:
    return ":" in scorer


def name_of(function: ScoreFunction) -> str:
    return f"{function.__module__}:{getattr(function, '__qualname__', type(function).__name__)}"


def make_scorer(call: Call, name: str, scoring: Scoring, function: ScoreFunction | None = None) -> Scorer:
    if function is None and not is_function(name):
        scorer: Scorer = call.app.plugins.load(call.app.plugins.find("scorers", Offer, name))(scoring)
        return scorer
    return _Function(name, function or _import(call, name))


def check_cases(scorer: Scorer, name: str, cases: Sequence[Case], source: str) -> None:
    for case in cases:
        try:
            scorer.check(case)
        except ValueError as error:
            raise InputError(
                f"{source}, line {case.line}: the {name} scorer cannot use the answer "
                f"{one_line(case.expected or '', 60)!r}: {error}. Correct it, or choose another --scorer."
            ) from error


def _import(call: Call, reference: str) -> ScoreFunction:
    folder, source = call.app.settings.cwd, reference.rpartition(":")[0]
    if source == "__main__" or "<" in reference:
        raise InputError(
            f"The scorer {reference} was given in Python and cannot be imported. "
            "Pass it again, as in autocontext.evolve.resume(RUN, scorer=fn), or name one with --scorer."
        )
    if not call.local:
        # A remote caller may run the project's own scorers, but not any function on the machine.
        path = (folder / (source if source.endswith(".py") else source.replace(".", "/") + ".py")).resolve()
        if not (path.is_file() and path.is_relative_to(folder)) or "site-packages" in path.parts:
            raise InputError(f"From here, a scorer must be a function in a file under {folder}.")
        reference = f"{path}:{reference.rpartition(':')[2]}"
    function: ScoreFunction = import_reference(reference, folder)
    if not call.local and not str(getattr(function, "__module__", "")).startswith("autoctx_user_"):
        raise InputError("From here, a scorer must be defined in the file that is named, not imported into it.")
    return function


class _Function(Scorer):
    """`fn(output, expected)`, which may also take `input` and `inputs` by name."""

    needs_expected = False

    def __init__(self, name: str, function: ScoreFunction) -> None:
        try:
            signature = inspect.signature(function)
            self._extras = [extra for extra in ("input", "inputs") if extra in signature.parameters]
            signature.bind("", "", **dict.fromkeys(self._extras))
        except (TypeError, ValueError) as error:
            raise InputError(f"The scorer {name} must be a function of (output, expected): {error}.") from error
        self._name, self._function = name, function

    async def score(self, case: Case, output: str) -> Score:
        offered = {"input": input_text(case.inputs), "inputs": dict(case.inputs)}
        extras = {name: offered[name] for name in self._extras}
        try:
            result = await asyncio.to_thread(self._function, output, case.expected, **extras)
            return _as_score(await result if inspect.isawaitable(result) else result)
        except FOREIGN_FAILURES as error:
            raise CallError(f"The scorer {self._name} failed on line {case.line}: {describe(error)}") from error


def _as_score(result: object) -> Score:
    if isinstance(result, Score):
        return result
    value, feedback = result if isinstance(result, tuple) else (result, "")
    if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
        raise ValueError(f"it must return a number from 0 to 1, or (number, feedback), not {result!r}")
    return Score(float(value), str(feedback))
