"""What a world is made of. Its state is hidden, except for what its rules say."""

from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from autocontext.worlds.expressions import Expression, SpecError, compiled, placeholders

MOST_STEPS = 200
MOST_EXPRESSIONS = 5000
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
        yield from (*map(_expression, (self.when, *self.set.values())), *placeholders(self.say))


@attrs.frozen
class Argument:
    name: str
    choices: tuple[str, ...] = ()
    number: bool = False


@attrs.frozen
class Precondition:
    check: Any
    otherwise: str


@attrs.frozen
class Action:
    description: str
    arguments: tuple[Argument, ...] = ()
    requires: tuple[Precondition, ...] = ()
    effects: tuple[Rule, ...] = ()

    def expressions(self) -> Iterator[Expression]:
        for precondition in self.requires:
            yield from (_expression(precondition.check), *placeholders(precondition.otherwise))
        for effect in self.effects:
            yield from effect.expressions()


@attrs.frozen
class Check:
    goal: str
    score: Any
    """True, false, or a number from 0 to 1."""
    weight: float = attrs.field(default=1.0, validator=attrs.validators.gt(0))


@attrs.frozen(kw_only=True)
class World:
    family: str = "simulation"
    description: str
    max_steps: int = attrs.field(default=8, validator=[attrs.validators.ge(1), attrs.validators.le(MOST_STEPS)])
    state: dict[str, Any]
    opening: str
    actions: dict[str, Action]
    events: tuple[Rule, ...] = ()
    """Tried after every action. This is how a world drifts."""
    checks: tuple[Check, ...]

    def __attrs_post_init__(self) -> None:
        if not (self.actions and self.checks):
            raise SpecError("a world needs actions and checks")
        known = {STEP, ACTION}
        for name, source in self.state.items():
            _require_known([_expression(source)], known)
            known.add(name)
        scores = [_expression(check.score) for check in self.checks]
        size = _require_known(
            [*placeholders(self.opening), *scores, *(e for r in self.events for e in r.expressions())], known
        )
        for action in self.actions.values():
            if shadowed := known & (names := {argument.name for argument in action.arguments}):
                raise SpecError(f"{min(shadowed)} is both an argument and a variable")
            size += _require_known(list(action.expressions()), known | names)
        rules = (*self.events, *(effect for action in self.actions.values() for effect in action.effects))
        if unknown := {name for rule in rules for name in rule.set} - self.state.keys():
            raise SpecError(f"{min(unknown)} is set, but is not in `state`")
        if size + len(self.state) > MOST_EXPRESSIONS:
            raise SpecError(f"a world may have {MOST_EXPRESSIONS:,} expressions at most")

    @property
    def briefing(self) -> str:
        def signature(name: str, action: Action) -> str:
            kinds = ("|".join(a.choices) or ("a number" if a.number else "text") for a in action.arguments)
            return f"{name}({', '.join(f'{a.name}: {kind}' for a, kind in zip(action.arguments, kinds, strict=True))})"

        listed = "".join(
            f"\n- {signature(name, action)}: {action.description}" for name, action in self.actions.items()
        )
        return f"{self.description.strip()}\n\nYou have {self.max_steps} actions at most, from these:{listed}"


def _expression(source: object) -> Expression:
    if not isinstance(source, str | int | float):
        raise SpecError(f"{str(source)[:60]} is not an expression. Write it as text, in quotes")
    return compiled(source)


def _require_known(expressions: list[Expression], known: Iterable[str]) -> int:
    for expression in expressions:
        if unknown := expression.names.difference(known):
            raise SpecError(f"{expression.source[:80]!r} uses {min(unknown)}, which is not defined. Text needs quotes")
    return len(expressions)
