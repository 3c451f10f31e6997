"""From the values of runs to what is reported of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import attrs
import numpy as np

from autocontext.promotion import ALPHA, Difference, Estimate
from autocontext.simulate.records import Dimension, Effect, Figures, Recipe, Summary, Sweep, spell
from autocontext.simulate.running import Point, Runner, Values
from autocontext.text import count
from autocontext.worlds import SpecError

NUDGE = 0.1
MOST_NUDGED_RUNS = 2000


def points_of(sweep: Mapping[str, Sequence[object]]) -> list[Point]:
    """The spec as it stands comes first."""
    grid: Iterator[tuple[Any, ...]] = product(*sweep.values())
    return [{}, *(dict(zip(sweep, values, strict=True)) for values in grid if values)]


def by_run(values: Values, seed: int) -> dict[str, float]:
    return {f"{seed} {run}": value for run, value in enumerate(values.tolist())}


def summed(recipe: Recipe, runner: Runner, values: Values) -> tuple[Summary, Sweep | None]:
    usual, *swept = _figures(runner, points_of(recipe.sweep), values)
    if swept:
        ranked = tuple(sorted(_across(recipe, values[1:, :, 0]), key=lambda effect: -abs(effect.change.delta)))
    else:
        ranked = () if recipe.scripts else tuple(sorted(_nudged(recipe, runner), key=_leverage, reverse=True))
    scored = [found for found in swept if found.score is not None]
    at = f" at {spell(recipe.spec.variables)}" * bool(recipe.spec.variables)
    summary = Summary(
        score=usual.score,
        reasoning=f"From {count(recipe.runs, 'run')}{at}.",
        dimension_scores=usual.dimension_scores,
        outcomes=usual.outcomes,
        ranges=dict(
            zip(runner.measures, map(tuple, np.percentile(values[0], (5, 50, 95), axis=0).T.tolist()), strict=True)
        ),
        best_case=max(scored, key=lambda found: found.score or 0, default=None),
        worst_case=min(scored, key=lambda found: found.score or 0, default=None),
        most_sensitive_variables=tuple(effect.variable for effect in ranked if effect.change.beyond_noise),
        sensitivity=ranked,
    )
    dimensions = tuple(Dimension(*pair) for pair in recipe.sweep.items())
    return summary, Sweep(dimensions, len(swept) * recipe.runs, tuple(swept)) if swept else None


def _figures(runner: Runner, points: Sequence[Point], values: Values) -> Iterator[Figures]:
    runs, measures = values.shape[1], runner.measures
    binary = ((values == 0) | (values == 1)).all(axis=(0, 1)).tolist()
    steady = (values == values[:, :1]).all(axis=1)
    means = np.where(steady, values[:, 0], values.mean(axis=1)).tolist()
    variances = np.where(steady, 0, values.var(axis=1, ddof=runs > 1)).tolist()
    for point, *moments in zip(points, means, variances, strict=True):
        found = {
            name: Estimate.from_moments(runs, *rest) for name, *rest in zip(measures, *moments, binary, strict=True)
        }
        score = found[measures[0]].mean if runner.spec.checks else None
        yield Figures(dict(point), score, {name: found[name].mean for name in measures[score is not None :]}, found)


def _across(recipe: Recipe, values: Values) -> Iterator[Effect]:
    """Each variable's two furthest levels, averaged over the other variables. The test allows for the picking."""
    grid = values.reshape(*map(len, recipe.sweep.values()), recipe.runs)
    for axis, (name, levels) in enumerate(recipe.sweep.items()):
        if len(levels) > 1:
            by_level = np.moveaxis(grid, axis, 0).reshape(len(levels), -1, recipe.runs).mean(axis=1)
            order = by_level.mean(axis=1).argsort(kind="stable")
            low, high = sorted((order[0], order[-1]))
            before, after = (by_run(by_level[level], recipe.seed) for level in (low, high))
            yield Effect(
                name, levels[low], levels[high], Difference.of(before, after, ALPHA / math.comb(len(levels), 2))
            )


def tidy(number: float) -> float:
    """Without the noise of binary fractions, however small it is."""
    return number if isinstance(number, int) else float(f"{number:.12g}")


def _nudged(recipe: Recipe, runner: Runner) -> Iterator[Effect]:
    for name, usual in recipe.spec.variables.items():
        if isinstance(usual, str) or (not usual and not isinstance(usual, bool)):
            continue
        step = max(round(NUDGE * abs(usual)), 1) if isinstance(usual, int) else NUDGE * abs(usual)
        low, high = (False, True) if isinstance(usual, bool) else (tidy(usual + by) for by in (-step, step))
        high = min(high, 1.0) if isinstance(usual, float) and usual <= 1 else high
        try:
            sides = runner.values([{name: low}, {name: high}], min(recipe.runs, MOST_NUDGED_RUNS))[..., 0]
        except SpecError:
            continue  # The user did not ask for that value.
        yield Effect(name, low, high, Difference.of(by_run(sides[0], recipe.seed), by_run(sides[1], recipe.seed)))


def _leverage(effect: Effect) -> float:
    """Its change for a move of 10% each way, so that a small whole number, which moves further, gains nothing."""
    _, low, high, change = attrs.astuple(effect, recurse=False)
    return float(abs(change.delta * (1 if isinstance(low, bool) else NUDGE * (high + low) / (high - low))))
