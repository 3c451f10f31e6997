"""What a world or a simulation is made of. Its state is hidden, except for what its rules say."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from autocontext.worlds.expressions import Expression, SpecError, compiled, placeholders
from autocontext.worlds.functions import LARGEST_NUMBER, bounded

MOST_PLAYED_STEPS, MOST_STEPS = 200, 1_000_000
MOST_EXPRESSIONS = 5000
_STEPS = [attrs.validators.ge(1), attrs.validators.le(MOST_STEPS)]
SCORE = "score"
Value = bool | int | float | str
STEP, ACTION = "step", "action"
"""Given to every expression: the number of actions so far, and the name of the last."""


@attrs.frozen
class Rule:
    when: Any = True
    set: dict[str, Any] = attrs.Factory(dict)
    """In order, each seeing those before it."""
    say: str = ""
    end: bool = False

    def expressions(self) -> Iterator[Expression]:
        yield from (*map(compiled, (self.when, *self.set.values())), *placeholders(self.say))


@attrs.frozen
class Argument:
    name: str
    choices: tuple[str, ...] = ()
    number: bool = False

    def read(self, text: str) -> Any:
        if self.choices:
            if known := [choice for choice in self.choices if choice.casefold() == text.strip().casefold()]:
                return known[0]
            raise ValueError(f"{self.name} must be one of: {', '.join(self.choices)}.")
        if not self.number:
            return text[:2000]
        try:
            number = float(text.strip().removeprefix("$"))
        except ValueError:
            number = math.nan
        if not abs(number) < math.sqrt(LARGEST_NUMBER):
            raise ValueError(f"{self.name} must be a number.")
        return int(number) if number.is_integer() else number


@attrs.frozen
class Precondition:
    check: Any
    otherwise: str = ""


@attrs.frozen
class Action:
    description: str = ""
    arguments: tuple[Argument, ...] = ()
    requires: tuple[Precondition, ...] = ()
    effects: tuple[Rule, ...] = ()

    def expressions(self) -> Iterator[Expression]:
        for precondition in self.requires:
            yield from (compiled(precondition.check), *placeholders(precondition.otherwise))
        for effect in self.effects:
            yield from effect.expressions()

    def read(self, given: Sequence[str]) -> list[Any]:
        """A `ValueError` says what is wrong with them."""
        if len(given) < len(self.arguments):
            raise ValueError(f"That needs: {', '.join(argument.name for argument in self.arguments)}.")
        return [argument.read(text) for argument, text in zip(self.arguments, given, strict=False)]


@attrs.frozen
class Choice:
    do: str
    when: Any = True
    arguments: tuple[Any, ...] = ()


@attrs.frozen
class Check:
    goal: str
    score: Any
    """True, false, or a number from 0 to 1."""
    weight: float = attrs.field(default=1.0, validator=attrs.validators.gt(0))


@attrs.frozen(kw_only=True, slots=False)
class Mechanics:
    description: str
    max_steps: int = attrs.field(default=8, validator=_STEPS)
    state: dict[str, Any]
    opening: str = ""
    actions: dict[str, Action] = attrs.Factory(dict)
    events: tuple[Rule, ...] = ()
    """Tried in every step, after its action. This is how a world drifts."""
    checks: tuple[Check, ...] = ()

    @property
    def given(self) -> Mapping[str, Value]:
        """What is set from outside, with its usual value."""
        return {}

    @property
    def choices(self) -> Sequence[Choice]:
        """What is done when there is no player."""
        return ()

    @property
    def results(self) -> dict[str, Any]:
        """What is worked out at the end: first the checks."""
        return {f"check {number}": check.score for number, check in enumerate(self.checks)}

    @property
    def rules(self) -> list[Rule]:
        return [*self.events, *(effect for action in self.actions.values() for effect in action.effects)]

    @cached_property
    def expressions(self) -> list[Expression]:
        """Each of which is known to use only names that it can see."""
        known, found = {STEP, ACTION}, list[Expression]()
        for name, source in [*((name, 0) for name in self.given), *self.state.items()]:
            found += _using([compiled(source)], known)
            if name in known or name in ("true", "false") or not name.isidentifier():
                raise SpecError(f"{name[:60]!r} is taken, or is not a name of letters, digits and underscores")
            known.add(name)
        sources = [
            *self.results.values(),
            *(part for choice in self.choices for part in (choice.when, *choice.arguments)),
        ]
        told = [*placeholders(self.opening), *(part for rule in self.events for part in rule.expressions())]
        found += _using([*map(compiled, sources), *told], known)
        for action in self.actions.values():
            if shadowed := known & (names := {argument.name for argument in action.arguments}):
                raise SpecError(f"{min(shadowed)} is both an argument and a variable")
            found += _using(action.expressions(), known | names)
        return found

    def __attrs_post_init__(self) -> None:
        if unknown := {name for rule in self.rules for name in rule.set} - self.state.keys():
            advice = ". In YAML, put quotes around an expression that has a comma" * (")" in min(unknown))
            raise SpecError(f"{min(unknown)} is set, but is not in `state`{advice}")
        if len(self.expressions) > MOST_EXPRESSIONS:
            raise SpecError(f"it may have {MOST_EXPRESSIONS:,} expressions at most")

    @property
    def briefing(self) -> str:
        def signature(name: str, action: Action) -> str:
            kinds = ("|".join(a.choices) or ("a number" if a.number else "text") for a in action.arguments)
            return f"{name}({', '.join(f'{a.name}: {kind}' for a, kind in zip(action.arguments, kinds, strict=True))})"

        listed = "".join(
            f"\n- {signature(name, action)}: {action.description}" for name, action in self.actions.items()
        )
        return f"{self.description.strip()}\n\nYou have {self.max_steps} actions at most, from these:{listed}"


@attrs.frozen(kw_only=True, slots=False)
class World(Mechanics):
    family: str = "simulation"

    def __attrs_post_init__(self) -> None:
        if not (self.actions and self.checks and self.max_steps <= MOST_PLAYED_STEPS):
            raise SpecError(f"a world needs actions and checks, and may have {MOST_PLAYED_STEPS} steps at most")
        super().__attrs_post_init__()


@attrs.frozen(kw_only=True, slots=False)
class Simulation(Mechanics):
    max_steps: int = attrs.field(validator=_STEPS)
    assumptions: tuple[str, ...] = ()
    variables: dict[str, Any] = attrs.Factory(dict)
    policy: tuple[Choice, ...] = ()
    outcomes: dict[str, Any] = attrs.Factory(dict)

    @property
    def given(self) -> Mapping[str, Value]:
        return self.variables

    @property
    def choices(self) -> Sequence[Choice]:
        return self.policy

    @property
    def results(self) -> dict[str, Any]:
        return super().results | {f"outcome {name}": source for name, source in self.outcomes.items()}

    def __attrs_post_init__(self) -> None:
        if not (self.outcomes or self.checks) or (self.checks and SCORE in self.outcomes):
            raise SpecError(f"it needs outcomes or checks, and with checks no outcome may be called {SCORE}")
        for name, value in self.variables.items():
            if not isinstance(value, Value):
                raise SpecError(f"the variable {name} must be a number, a text, true or false")
            bounded(value)
        for choice in self.policy:
            if not (action := self.actions.get(choice.do)) or len(action.arguments) != len(choice.arguments):
                raise SpecError(f"the policy's {choice.do!r} is not an action, or lacks its arguments")
        super().__attrs_post_init__()


def _using(expressions: Iterable[Expression], known: Container[str]) -> Iterator[Expression]:
    for expression in expressions:
        for name in (name for name in expression.names if name not in known):
            raise SpecError(f"{expression.source[:80]!r} uses {name}, which is not defined. Text needs quotes")
        yield expression
