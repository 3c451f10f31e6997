"""All that an expression can call. A draw turns one uniform number into its value, so that luck can be shared."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

LONGEST_VALUE = 20_000
LARGEST_NUMBER = 1e18
LARGEST_EXACT_MEAN = 500
_standard = NormalDist().inv_cdf


def bounded(value: Any) -> Any:
    if isinstance(value, list):
        if any(isinstance(part, list) for part in value):
            raise TypeError("a list cannot hold a list")
        size = sum(len(part) + 1 if isinstance(part, str) else 1 for part in value)
    elif isinstance(value, str):
        size = len(value)
    else:
        size = 0 if abs(value) < LARGEST_NUMBER else LONGEST_VALUE + 1
    if size > LONGEST_VALUE:
        raise ValueError("the value is too large")
    return value


def shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(shown, value))[:LONGEST_VALUE]
    return f"{value:g}" if isinstance(value, float) else str(value)


def _replace(text: str, old: str, new: str) -> str:
    return str.replace(text, old, new, LONGEST_VALUE // (len(new) + 1)) if old else text


def _chance(luck: float, probability: float) -> bool:
    if not -1e-9 <= probability <= 1.000000001:
        raise ValueError(f"a probability is from 0 to 1, not {probability:g}. clip() holds it there")
    return luck < probability


def _randint(luck: float, low: int, high: int) -> int:
    if low > high or low % 1 or high % 1:
        raise ValueError("randint takes two whole numbers, the smaller first")
    return int(low) + int(luck * (high - low + 1))


def _choice(luck: float, options: Sequence[Any]) -> Any:
    return options[int(luck * len(options))]


def _count(luck: float, mean: float, variance: float, first: float, ratio: Callable[[int], float], most: float) -> int:
    """Adds up the chances of 0, 1, 2... Where that would take long, the normal curve is close."""
    if mean < 0 or variance < 0:
        raise ValueError("a mean or a count cannot be negative, nor a probability above 1")
    if mean > LARGEST_EXACT_MEAN:
        return round(min(max(mean + math.sqrt(variance) * _standard(luck), 0), most))
    number, chance = 0, first
    while (luck := luck - chance) > 0 and chance and number < most:
        number += 1
        chance *= ratio(number)
    return number


def _poisson(luck: float, mean: float) -> int:
    return _count(luck, mean, mean, math.exp(-mean), lambda number: mean / number, math.inf)


def _binomial(luck: float, tries: int, rate: float) -> int:
    if 0.5 < rate <= 1:
        return int(tries) - _binomial(1 - luck, tries, 1 - rate)
    mean, first = int(tries) * rate, math.pow(1 - rate, int(tries))
    return _count(
        luck, mean, mean * (1 - rate), first, lambda n: (int(tries) - n + 1) / n * rate / (1 - rate), int(tries)
    )


DRAWS: dict[str, Callable[..., Any]] = {
    "chance": _chance,
    "uniform": lambda luck, low, high: low + (high - low) * luck,
    "randint": _randint,
    "choice": _choice,
    "normal": lambda luck, mean, deviation: mean + deviation * _standard(luck),
    "lognormal": lambda luck, mu, sigma: math.exp(mu + sigma * _standard(luck)),
    "exponential": lambda luck, mean: -mean * math.log(1 - luck),
    "poisson": _poisson,
    "binomial": _binomial,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (min, max, abs, len, sum, int, float, str)},
    **{function.__name__: function for function in (math.floor, math.ceil, math.sqrt, math.exp, math.log)},
    "round": lambda number, digits=None: round(number) if digits is None else round(float(number), digits),
    "clip": lambda number, low=0, high=1: low if number < low else high if number > high else number,
    "lower": str.lower,
    "replace": _replace,
    **DRAWS,
}
NAMESPACE = {**FUNCTIONS, "pow": math.pow, "bounded": bounded, "shown": shown, "__builtins__": {}}
"""All that a translation can reach."""
