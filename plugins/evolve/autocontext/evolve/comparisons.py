"""The scorers that need no model."""

import json
import re
from collections import Counter
from decimal import Decimal

import regex

from autocontext.records import Json
from autocontext.scenario import Case, Score, Scorer, Scoring
from autocontext.text import normalise

_NUMBER = re.compile(
    r"""(?: (?<![\w)]) [-−] [$€£]? )?  # A dash after a word or number is no minus.
    (?: \d{1,15} / [1-9]\d{0,14}
      | (?: \d{1,3} (?:,\d{3}(?!\d))+ (?:\.\d+)? | \d+ (?:\.\d+)? | (?<![\w.]) \.\d+ ) (?: [eE][-+]?\d{1,3}\b )?
    )""",
    re.VERBOSE,
)
_WORD = regex.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]|(?<!\w)-?\d+(?:[.,]\d+)*(?!\w)|[^\W\ufe0f\u3040-\u30ff\u3400-\u9fff]+[+#]*"
)
"""Chinese and Japanese count by the character. -5 and 4.5 are words, as are C++ and C#. Unlike `re`,
`regex` takes a vowel sign for part of its word."""


class _Comparison(Scorer):
    pass_fail = True

    def __init__(self, scoring: Scoring) -> None:
        pass

    async def score(self, case: Case, output: str) -> Score:
        assert case.expected is not None
        return self.compare(output, case.expected)

    def compare(self, output: str, expected: str) -> Score:
        raise NotImplementedError


class Exact(_Comparison):
    def compare(self, output: str, expected: str) -> Score:
        return _passed(normalise(output) == normalise(expected), "The reply must be exactly the expected answer.")


class Contains(_Comparison):
    def compare(self, output: str, expected: str) -> Score:
        return _passed(contains(output, expected), "The reply must contain the expected answer.")


class Number(_Comparison):
    def check(self, case: Case) -> None:
        if not is_number(case.expected or ""):
            raise ValueError("it is not a number written like 1,234.5")

    def compare(self, output: str, expected: str) -> Score:
        if (found := _last_number(output)) is None:
            return Score(0, "The reply has no number.")
        return _passed(found == _last_number(expected), f"The last number in the reply is {found}.")


class JsonFields(_Comparison):
    pass_fail = False

    def check(self, case: Case) -> None:
        if not json_object(case.expected or ""):
            raise ValueError("it is not a JSON object with at least one field")

    def compare(self, output: str, expected: str) -> Score:
        if (found := json_object(output)) is None:
            return Score(0, "The reply is not a JSON object.")
        wanted = json_object(expected) or {}
        right = {name: float(name in found and _same(found[name], value)) for name, value in wanted.items()}
        wrong = ", ".join(name for name, passed in right.items() if not passed)
        return Score(sum(right.values()) / len(right), wrong and f"Wrong or missing fields: {wrong}.", right)


class TokenF1(_Comparison):
    pass_fail = False

    def compare(self, output: str, expected: str) -> Score:
        value = word_overlap(output, expected)
        return Score(value, "" if value == 1 else "The reply's words must match those of the expected answer.")


class Regex(_Comparison):
    def check(self, case: Case) -> None:
        try:
            re.compile(case.expected or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"it is not a regular expression ({error})") from error

    def compare(self, output: str, expected: str) -> Score:
        return _passed(bool(re.search(expected, output)), "The reply must match the expected regular expression.")


def contains(output: str, expected: str) -> bool:
    """As whole words, so that `4` is not found in `14` or `4.5`, nor `no` in `not`."""
    said, wanted = normalise(output), normalise(expected)
    inside = {position for word in _WORD.finditer(said) for position in range(word.start() + 1, word.end())}
    starts = (match.start() for match in re.finditer(f"(?={re.escape(wanted)})", said))
    return any(start not in inside and start + len(wanted) not in inside for start in starts)


def word_overlap(output: str, expected: str) -> float:
    said, wanted = (Counter(_WORD.findall(normalise(text)) or [normalise(text)]) for text in (output, expected))
    return 2 * (said & wanted).total() / (said.total() + wanted.total())


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.lstrip("$€£+").rstrip(" %")))


def json_object(text: str) -> Json | None:
    """The object that a text is, with or without a code fence."""
    try:
        found = json.loads(text.strip().removeprefix("```").removeprefix("json").removesuffix("```"))
    except ValueError, RecursionError:
        return None
    return found if isinstance(found, dict) else None


def _last_number(text: str) -> Decimal | None:
    if not (numbers := _NUMBER.findall(text)):
        return None
    number, _, divisor = re.sub("[,$€£]", "", numbers[-1]).replace("−", "-").partition("/")
    return Decimal(number) / Decimal(divisor) if divisor else Decimal(number)


def _same(found: object, wanted: object) -> bool:
    match found, wanted:
        case str(), str():
            return normalise(found) == normalise(wanted)
        case list(), list():
            return len(found) == len(wanted) and all(map(_same, found, wanted, strict=True))
        case dict(), dict():
            return all(name in found and _same(found[name], value) for name, value in wanted.items())
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)


def _passed(passed: bool, advice: str) -> Score:
    return Score(1) if passed else Score(0, advice)
