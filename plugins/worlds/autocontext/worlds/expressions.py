"""The expressions of a spec: a small part of Python's syntax, which we interpret ourselves.

There are no loops, attributes or nested collections, and every value is bounded, so a stranger's spec can do no harm.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from autocontext.errors import InputError
from autocontext.text import one_line

LONGEST_SOURCE = 4000
LONGEST_VALUE = 20_000
LARGEST_NUMBER = 1e18
Source = str | bool | int | float


class SpecError(InputError, ValueError):
    """A `ValueError` too, so that a model that wrote the spec is told."""


class Scope(NamedTuple):
    values: Mapping[str, Any]
    random: Random


Evaluate = Callable[[Scope], Any]


class Expression(NamedTuple):
    source: str
    names: frozenset[str]
    run: Evaluate

    def __call__(self, scope: Scope) -> Any:
        try:
            return self.run(scope)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise SpecError(f"{one_line(self.source, 80)!r} failed: {one_line(repr(error), 120)}") from error


def _replace(text: str, old: str, new: str) -> str:
    return str.replace(text, old, new, LONGEST_VALUE // (len(new) + 1)) if old else text


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (min, max, abs, len, sum, int, float, str)},
    **{function.__name__: function for function in (math.floor, math.ceil, math.sqrt, math.exp, math.log)},
    "round": lambda number, digits=None: round(number) if digits is None else round(float(number), digits),
    "clip": lambda number, low=0, high=1: min(max(number, low), high),
    "lower": str.lower,
    "replace": _replace,
    "uniform": Random.uniform,
    "randint": Random.randint,
    "normal": Random.gauss,
    "lognormal": Random.lognormvariate,
    "exponential": lambda random, mean: mean * random.expovariate(1),
    "choice": Random.choice,
    "chance": lambda random, probability: random.random() < probability,
}
_DRAWS = ("uniform", "randint", "normal", "lognormal", "exponential", "choice", "chance")
_CONSTANTS = {"true": True, "false": False}


def _on_numbers(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Text times a number could fill the memory."""
    return lambda left, right: function(left + 0, right + 0)


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _on_numbers(operator.mul),
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _on_numbers(operator.mod),
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in whole,
}


@lru_cache(maxsize=4096, typed=True)
def compiled(source: Source) -> Expression:
    text = " ".join(str(source).split("\n")).strip()
    try:
        if len(text) > LONGEST_SOURCE:
            raise ValueError(f"it is over {LONGEST_SOURCE:,} characters")
        tree = ast.parse(text, mode="eval").body
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called}
        return Expression(text, frozenset(names - _CONSTANTS.keys()), _build(tree))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise SpecError(f"{one_line(text, 80)!r} is not an expression: {error}") from error


def placeholders(template: str) -> list[Expression]:
    return [compiled(source) for source in _PLACEHOLDER.findall(template)]


def filled(template: str, scope: Scope) -> str:
    """With each `{expression}` worked out."""
    return _PLACEHOLDER.sub(lambda found: _shown(compiled(found[1])(scope)), template)


_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))[:LONGEST_VALUE]
    return f"{value:g}" if isinstance(value, float) else str(value)


def _build(node: ast.expr) -> Evaluate:
    match node:
        case ast.Constant(value=bool() | int() | float() | str() as value):
            constant = _bounded(value)
            return lambda scope: constant
        case ast.Name(id=name):
            return (lambda scope: _CONSTANTS[name]) if name in _CONSTANTS else lambda scope: scope.values[name]
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            parts = list(map(_build, elements))
            return lambda scope: _bounded([_flat(part(scope)) for part in parts])
        case ast.Subscript(value=whole, slice=index):
            return _applied(operator.getitem, whole, index)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], left, right)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], operand)
        case ast.BoolOp(op=op, values=operands):
            join, parts = all if isinstance(op, ast.And) else any, list(map(_build, operands))
            return lambda scope: join(part(scope) for part in parts)
        case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _OPERATORS for op in ops):
            tests, parts = [_OPERATORS[type(op)] for op in ops], list(map(_build, (left, *others)))
            return lambda scope: _holds(tests, [part(scope) for part in parts])
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            condition, yes, no = map(_build, (test, body, otherwise))
            return lambda scope: yes(scope) if condition(scope) else no(scope)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _DRAWS:
            draw, parts = FUNCTIONS[name], list(map(_build, arguments))
            return lambda scope: _bounded(draw(scope.random, *[part(scope) for part in parts]))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            return _applied(FUNCTIONS[name], *arguments)
    raise ValueError(f"{one_line(ast.unparse(node), 40)} is not allowed. The functions are: {', '.join(FUNCTIONS)}")


def _applied(function: Callable[..., Any], *arguments: ast.expr) -> Evaluate:
    parts = list(map(_build, arguments))
    return lambda scope: _bounded(function(*[part(scope) for part in parts]))


def _holds(tests: list[Callable[..., Any]], values: list[Any]) -> bool:
    return all(test(left, right) for test, left, right in zip(tests, values, values[1:], strict=False))


def _flat(value: object) -> object:
    if isinstance(value, list):
        raise TypeError("a list cannot hold a list")
    return value


def _bounded(value: Any) -> Any:
    if isinstance(value, list):
        size = sum(len(part) if isinstance(part, str) else 1 for part in value)
    elif isinstance(value, str):
        size = len(value)
    else:
        size = 0 if abs(value) < LARGEST_NUMBER else LONGEST_VALUE + 1
    if size > LONGEST_VALUE:
        raise ValueError("the value is too large")
    return value
