"""Reads `--sweep` and `--variables`."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal, DecimalException

from autocontext.errors import InputError
from autocontext.settings import is_true
from autocontext.worlds import Value

MOST_POINTS = 20_000
_TOO_MANY = f"A sweep may have {MOST_POINTS:,} points at most."
_FORMS = "NAME=1:5:1 (from, to, step), NAME=a,b,c or NAME=log:0.1:10:5 (from, to, count)"


def assignments(given: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for part in (part for text in given for part in re.split(r"[,;](?=\s*[^,;=]{1,200}=)", text) if part.strip()):
        name, _, values = (side.strip() for side in part.partition("="))
        if not (name and values) or name in found:
            raise InputError(f"Name each variable once, as in {_FORMS}. {part!r} is not like that.")
        found[name] = values
    return found


def dimensions(asked: Mapping[str, str], usual: Mapping[str, Value]) -> dict[str, list[Value]]:
    found = {}
    for name, text in asked.items():
        if name not in usual:
            raise InputError(f"There is no variable {name!r}. There are: {', '.join(usual) or 'none'}.")
        try:
            found[name] = list(dict.fromkeys(_values(name, text, usual[name])))
        except (ValueError, DecimalException, OverflowError) as error:
            raise InputError(f"{name} takes numbers, as in {_FORMS}. {text!r} is not like that.") from error
        if not found[name]:
            raise InputError(f"{name}={text} has no values.")
    if math.prod(map(len, found.values())) > MOST_POINTS:
        raise InputError(_TOO_MANY)
    return found


def settings(asked: Mapping[str, str], usual: Mapping[str, Value]) -> dict[str, Value]:
    found = dimensions(asked, usual)
    if several := [name for name, values in found.items() if len(values) > 1]:
        raise InputError(f"--variables gives {several[0]} one value. For several, use --sweep.")
    # A whole number is nudged by whole steps, so 2.0 must not become one.
    return {name: float(value) if isinstance(usual[name], float) else value for name, [value] in found.items()}


def _values(name: str, text: str, usual: Value) -> list[Value]:
    listed = [part.strip() for part in text.split(",") if part.strip()]
    if isinstance(usual, str | bool):
        return [part[:2000] if isinstance(usual, str) else is_true(part, name) for part in listed]
    match text.lower().split(":"):
        case ["log", first, last, number]:
            low, high, steps = float(first), float(last), int(number) - 1
            if min(low, high) <= 0 or steps < 1:
                raise ValueError
            exact = (low * (high / low) ** (step / steps) for step in _up_to(steps))
            return [_plain(Decimal(f"{value:.6g}")) for value in exact]
        case [first, last, *rest] if len(rest) < 2:
            start, end, stride = map(Decimal, (first, last, *(rest or ["1"])))
            return [
                _plain(start + step * stride)
                for step in _up_to(math.floor(min((end - start) / stride, Decimal(10**9))))
            ]
    return [_plain(Decimal(part)) for part in listed]


def _up_to(last: int) -> range:
    if last >= MOST_POINTS:
        raise InputError(_TOO_MANY)
    return range(last + 1)


def _plain(number: Decimal) -> int | float:
    if not abs(number) < 10**18:
        raise ValueError
    return int(number) if number == number.to_integral_value() else float(number)
