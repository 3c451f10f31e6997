"""What a context is measured on: cases, and a scorer for the answers."""

from collections.abc import Callable, Mapping
from functools import cached_property
from hashlib import sha256

import attrs

from autocontext.extensions import Bus
from autocontext.models import Model
from autocontext.text import column_key, normalise


def input_key(inputs: Mapping[str, str]) -> str:
    """Identifies an input whatever its case, spacing and column order."""
    values = (normalise(inputs[name]) for name in sorted(inputs, key=column_key))
    return sha256("\0".join(values).encode(errors="replace")).hexdigest()[:32]


def input_text(inputs: Mapping[str, str]) -> str:
    """An input as a model is shown it when no template says otherwise."""
    if len(inputs) == 1:
        return next(iter(inputs.values()))
    return "\n".join(f"{name}: {value}" for name, value in inputs.items())


@attrs.frozen
class Case:
    inputs: dict[str, str]
    expected: str | None = None
    line: int = 0
    """Where it stands in its file."""
    group: str = ""
    """Rows of one group are related, so they are kept on one side of a split and count as one in a proof."""
    category: str = ""
    """What its results are broken down by, if not by the expected label."""
    private: bool = False
    """Its words must not reach a prompt that others are sent."""

    @cached_property
    def key(self) -> str:
        return input_key(self.inputs)

    @property
    def family(self) -> str:
        """The key of its group, or its own."""
        return input_key({"": "group", "name": self.group}) if self.group else self.key


@attrs.frozen
class Score:
    value: float = attrs.field(validator=[attrs.validators.ge(0), attrs.validators.le(1)])
    feedback: str = ""
    dimensions: dict[str, float] = attrs.Factory(dict)


class Scorer:
    """Scores one answer. When it cannot, it raises `CallError`: a failure is never a score."""

    needs_expected = True
    pass_fail = False
    """Whether every score is 0 or 1. It is used only to plan."""
    calls = 0
    """Model calls that one score usually takes."""

    def check(self, case: Case) -> None:
        """Raise `ValueError` for a case that could never be scored. Called before anything is spent."""

    async def score(self, case: Case, output: str) -> Score:
        raise NotImplementedError


@attrs.frozen
class CalibrationExample:
    agent_output: str
    human_score: float = attrs.field(validator=[attrs.validators.ge(0), attrs.validators.le(1)])
    human_notes: str = ""


@attrs.frozen
class Scoring:
    """What a scorer is built from."""

    goal: str
    rubric: str
    model: Callable[[str], Model]
    """The model of a role. Ask for it when scoring: while planning there may be none."""
    bus: Bus
    calibration: tuple[CalibrationExample, ...] = ()
    """Outputs that a person has scored."""
