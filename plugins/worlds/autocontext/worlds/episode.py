"""One play of a world."""

import math
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any

from autocontext.scenario import Score
from autocontext.text import clip
from autocontext.worlds.expressions import LARGEST_NUMBER, LONGEST_VALUE, Scope, SpecError, compiled, filled
from autocontext.worlds.spec import ACTION, STEP, Action, Argument, Rule, World


class Episode:
    """Chance is drawn afresh for each step from the seed, so two players of one seed meet the same luck."""

    def __init__(self, world: World, seed: int) -> None:
        self.world, self._seed, self._ended = world, seed, False
        self.state: dict[str, Any] = {STEP: 0, ACTION: ""}
        scope = self._scope("start")
        for name, source in world.state.items():
            self.state[name] = compiled(source)(scope)
        self.opening = filled(world.opening, scope).strip()

    @property
    def over(self) -> bool:
        return self._ended or self.state[STEP] >= self.world.max_steps

    def act(self, name: str, arguments: Sequence[str] = ()) -> str:
        """What the player is told. A mistaken action uses up a step, as any other does."""
        self.state |= {STEP: self.state[STEP] + 1, ACTION: name}
        action = self.world.actions.get(name)
        said = self._perform(action, arguments) if action else [f"Choose from: {', '.join(self.world.actions)}."]
        said += [] if self._ended else self._follow(self.world.events, {}, "events")
        return clip(" ".join(filter(None, said)), LONGEST_VALUE) or "Done."

    def score(self) -> Score:
        scope, checks = self._scope("score"), self.world.checks
        values = [compiled(check.score)(scope) for check in checks]
        if not all(isinstance(value, int | float) for value in values):
            raise SpecError("a check's score must be true, false or a number")
        marks = {check: float(min(max(value, 0), 1)) for check, value in zip(checks, values, strict=True)}
        total = math.fsum(check.weight * mark for check, mark in marks.items()) / math.fsum(c.weight for c in marks)
        missed = " ".join(f"{'Partly met' if mark else 'Not met'}: {c.goal}" for c, mark in marks.items() if mark < 1)
        return Score(min(total, 1.0), missed or "Every goal was met.", {c.goal: mark for c, mark in marks.items()})

    def _perform(self, action: Action, given: Sequence[str]) -> list[str]:
        if len(given) < len(action.arguments):
            return [f"That needs: {', '.join(argument.name for argument in action.arguments)}."]
        try:
            values = {
                argument.name: _read(argument, text) for argument, text in zip(action.arguments, given, strict=False)
            }
        except ValueError as error:
            return [str(error)]
        scope = self._scope("check")._replace(values=self.state | values)
        for precondition in action.requires:
            if not compiled(precondition.check)(scope):
                return [filled(precondition.otherwise, scope)]
        return self._follow(action.effects, values, "effects")

    def _follow(self, rules: Iterable[Rule], arguments: dict[str, Any], purpose: str) -> list[str]:
        values, said = self.state | arguments, []
        scope = self._scope(purpose)._replace(values=values)
        for rule in rules:
            if compiled(rule.when)(scope):
                for name, source in rule.set.items():
                    values[name] = self.state[name] = compiled(source)(scope)
                said.append(filled(rule.say, scope).strip())
                self._ended |= rule.end
        return said

    def _scope(self, purpose: str) -> Scope:
        return Scope(self.state, Random(f"{self._seed} {self.state[STEP]} {purpose}"))


def _read(argument: Argument, text: str) -> Any:
    if argument.choices:
        if known := [choice for choice in argument.choices if choice.casefold() == text.strip().casefold()]:
            return known[0]
        raise ValueError(f"{argument.name} must be one of: {', '.join(argument.choices)}.")
    if not argument.number:
        return text[:2000]
    try:
        number = float(text.strip().removeprefix("$"))
    except ValueError:
        number = math.nan
    if not abs(number) < math.sqrt(LARGEST_NUMBER):
        raise ValueError(f"{argument.name} must be a number.")
    return int(number) if number.is_integer() else number


def rehearse(world: World, plays: int = 100) -> None:
    """Play at random, so that a faulty expression or an empty challenge shows before any model is paid."""
    random = Random(0)
    for seed in range(plays):
        episode = Episode(world, seed)
        while not episode.over:
            name, action = random.choice(list(world.actions.items()))
            episode.act(
                name, [random.choice(one.choices or (str(random.randint(0, 100)),)) for one in action.arguments]
            )
        episode.score()
    if all(Episode(world, seed).score().value > 0.5 for seed in range(plays)):
        raise SpecError("doing nothing scores well in it")
    if not any(effect.set for action in world.actions.values() for effect in action.effects):
        raise SpecError("no action changes its state")
