"""Games of one step: a strategy of numbers is scored by a formula, with noise drawn from the match's seed."""

import math
from collections.abc import Mapping
from functools import cached_property
from random import Random
from typing import Literal

import attrs

from autocontext.records import Json, structure_known
from autocontext.worlds import Scope, SpecError, compiled

Strategy = dict[str, float]
MOST_PARAMETERS = 100
RATING = 1000
TOLERANCE = 1e-9


@attrs.frozen
class Parameter:
    name: str
    description: str = ""
    min_value: float = 0.0
    max_value: float = 1.0
    default: float = 0.5

    def clipped(self, value: float) -> float:
        return min(max(value, self.min_value), self.max_value)


@attrs.frozen
class Constraint:
    expression: str
    operator: Literal["<=", ">=", "<", ">", "=="]
    threshold: float
    description: str = ""

    def breach(self, strategy: Mapping[str, float]) -> float:
        """By how much, or 0 if it holds."""
        over: float = compiled(self.expression)(Scope(strategy, _NO_CHANCE)) - self.threshold
        amount = abs(over) if self.operator == "==" else over if self.operator[0] == "<" else -over
        return max(amount + TOLERANCE if len(self.operator) == 1 else amount - TOLERANCE, 0)


@attrs.frozen
class Variable:
    name: str
    description: str = ""
    low: float = 0.0
    high: float = 1.0


@attrs.frozen
class Component:
    name: str
    description: str = ""
    formula_terms: dict[str, float] = attrs.Factory(dict)
    noise_range: tuple[float, ...] = (-0.05, 0.05)
    constant: float = 0.0


@attrs.frozen
class Match:
    seed: int
    score: float
    winner: str
    metrics: dict[str, float]
    observed: dict[str, float]
    """They describe the match, and are never scored."""


@attrs.frozen(kw_only=True)
class Game:
    name: str = ""
    display_name: str = ""
    description: str
    strategy_interface_description: str = ""
    evaluation_criteria: str = ""
    strategy_params: tuple[Parameter, ...]
    constraints: tuple[Constraint, ...] = ()
    environment_variables: tuple[Variable, ...] = ()
    scoring_components: tuple[Component, ...]
    final_score_weights: dict[str, float]
    final_noise: float = 0.0
    """How far one more draw may move the score, either way."""
    win_threshold: float = 0.55
    observation_constraints: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Json) -> Game:
        return structure_known(given, cls)

    def __attrs_post_init__(self) -> None:
        if not 0 < len(self.parameters) == len(self.strategy_params) <= MOST_PARAMETERS:
            raise SpecError(f"a game has 1 to {MOST_PARAMETERS} parameters, each with a name of its own")
        if any(p.min_value > p.max_value for p in self.strategy_params):
            raise SpecError("a parameter's min_value is above its max_value")
        used = [name for component in self.scoring_components for name in component.formula_terms]
        used += [name for constraint in self.constraints for name in compiled(constraint.expression).names]
        if unknown := set(used) - self.parameters.keys():
            raise SpecError(f"{min(unknown)} is not one of its parameters")
        if unknown := self.final_score_weights.keys() - {component.name for component in self.scoring_components}:
            raise SpecError(f"{min(unknown)} has a weight, but is not a scoring component")
        if any(len(component.noise_range) != 2 for component in self.scoring_components):
            raise SpecError("a noise_range is [low, high]")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.strategy_params}

    @property
    def default(self) -> Strategy:
        return {name: parameter.clipped(parameter.default) for name, parameter in self.parameters.items()}

    @property
    def interface(self) -> str:
        ranges = (f"- {p.name}, from {p.min_value:g} to {p.max_value:g}: {p.description}" for p in self.strategy_params)
        limits = (f"- It must hold that {c.expression} {c.operator} {c.threshold:g}." for c in self.constraints)
        return "\n".join([self.strategy_interface_description, *ranges, *limits, *self.observation_constraints]).strip()

    def fault(self, strategy: Mapping[str, object]) -> str:
        """Why it cannot be played, or ""."""
        numbers = {name: value for name, value in strategy.items() if type(value) in (int, float)}
        for name, parameter in self.parameters.items():
            if (
                not isinstance(value := numbers.get(name), int | float)
                or not parameter.min_value <= value <= parameter.max_value
            ):
                return f"{name} must be a number from {parameter.min_value:g} to {parameter.max_value:g}"
        checked: Json = dict(numbers)
        broken = (c for c in self.constraints if c.breach(checked))
        return next((f"{c.expression} must be {c.operator} {c.threshold:g}" for c in broken), "")

    def play(self, strategy: Mapping[str, float], seed: int) -> Match:
        metrics, score = self.scored(strategy, self.luck(seed))
        observer = Random(seed) if self.environment_variables else _NO_CHANCE
        return Match(
            seed,
            round(score, 4),
            "challenger" if score >= self.win_threshold else "incumbent",
            {name: round(value, 4) for name, value in metrics.items()},
            {one.name: round(observer.uniform(one.low, one.high), 3) for one in self.environment_variables},
        )

    def luck(self, seed: int) -> list[float]:
        """A draw for each component, and then for the score."""
        draw = Random(seed).uniform
        if self.final_noise and not any(any(component.noise_range) for component in self.scoring_components):
            return [*[0.0] * len(self.scoring_components), draw(-self.final_noise, self.final_noise)]
        return [*(draw(*c.noise_range) for c in self.scoring_components), draw(-self.final_noise, self.final_noise)]

    def scored(self, strategy: Mapping[str, float], luck: list[float]) -> tuple[dict[str, float], float]:
        metrics = {
            c.name: _unit(c.constant + sum(weight * strategy[name] for name, weight in c.formula_terms.items()) + noise)
            for c, noise in zip(self.scoring_components, luck, strict=False)
        }
        return metrics, _unit(
            sum(weight * metrics[name] for name, weight in self.final_score_weights.items()) + luck[-1]
        )


def elo(wins: int, losses: int) -> float:
    """The rating that such results imply against the incumbent. Half a game each way keeps it finite."""
    return round(RATING + 400 * math.log10((wins + 0.5) / (losses + 0.5)), 2)


def _unit(value: float) -> float:
    return 0.0 if value < 0 else 1.0 if value > 1 else value


_NO_CHANCE = Random(0)
_STILL = (0.0, 0.0)
BUILT_IN = {
    "grid_ctf": Game(
        name="grid_ctf",
        display_name="Grid CTF",
        description="Capture the flag: push for the other side's, while enough defenders stay alive at home.",
        evaluation_criteria="Mostly progress towards the flag; then the defenders' survival, and energy saved.",
        strategy_params=(
            Parameter("aggression", "How hard to push forward."),
            Parameter("defense", "How much to keep at home."),
            Parameter("path_bias", "How strongly to favour the direct route."),
        ),
        constraints=(Constraint("aggression + defense", "<=", 1.4),),
        environment_variables=(
            Variable("enemy_spawn_bias", "", 0.25, 0.75),
            Variable("resource_density", "", 0.1, 0.9),
        ),
        scoring_components=(
            Component("capture_progress", "", {"aggression": 0.55, "path_bias": 0.45}, (-0.07, 0.07)),
            Component("defender_survival", "", {"aggression": -0.4, "defense": 0.4}, _STILL, 1),
            Component("energy_efficiency", "", {"aggression": -0.3, "defense": 0.1}, _STILL, 1),
        ),
        final_score_weights={"capture_progress": 0.6, "defender_survival": 0.25, "energy_efficiency": 0.15},
    ),
    "othello": Game(
        name="othello",
        display_name="Othello",
        description="Choose what an Othello opening should care about.",
        evaluation_criteria="Pressure on the corners, freedom to move, and discs that cannot be turned.",
        strategy_params=(
            Parameter("mobility_weight", "Keeping moves open."),
            Parameter("corner_weight", "Taking corners."),
            Parameter("stability_weight", "Holding stable discs."),
        ),
        environment_variables=(Variable("legal_move_count", "", 8, 14), Variable("stability_index", "", 0.2, 0.8)),
        scoring_components=(
            Component("mobility", "", {"mobility_weight": 1}, _STILL),
            Component("corner_pressure", "", {"corner_weight": 1}, _STILL),
            Component("stability", "", {"stability_weight": 1}, _STILL),
        ),
        final_score_weights={"mobility": 0.35, "corner_pressure": 0.4, "stability": 0.25},
        final_noise=0.05,
        win_threshold=0.52,
    ),
}
