"""The expressions of a spec: a small part of Python's syntax, which we parse and write out afresh.

No text of a spec is ever run: its names are numbered, its constants are quoted again, and only the nodes below have a
translation. There are no loops, attributes or nested collections, and every value is bounded.
"""

import ast
import re
import warnings
from collections.abc import Callable, Container, Mapping
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from autocontext.errors import InputError
from autocontext.text import one_line
from autocontext.worlds.functions import DRAWS, FUNCTIONS, NAMESPACE, bounded

LONGEST_SOURCE = 4000
FAILURES = (ArithmeticError, LookupError, TypeError, ValueError)
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_CONSTANTS = {"true": True, "false": False}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_UNARY = {ast.USub: "-", ast.UAdd: "+", ast.Not: "not "}
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_OF_ANY_KIND = ("min", "max", "clip", "choice", "str", "lower", "replace", "sum")
_MAKE_LONG_INTEGERS = ("int", "round", "floor", "ceil", "randint", "poisson", "binomial")


class SpecError(InputError, ValueError):
    """A `ValueError` too, so that a model that wrote the spec is told."""

    @classmethod
    def of(cls, source: str, error: Exception) -> SpecError:
        return cls(f"{one_line(source, 80)!r} failed: {one_line(repr(error), 120)}")


class Code(NamedTuple):
    text: str
    is_number: bool
    """Then it needs no guard against growing, which is most of the cost of the others."""


class Translator(NamedTuple):
    slots: Mapping[str, str]
    """The code for each name."""
    numbers: Container[str]
    luck: Callable[[], str]
    """The code for a further uniform number."""

    def __call__(self, node: ast.expr) -> Code:
        match node:
            case ast.Constant(value=bool() | int() | float() | str() as value):
                return Code(repr(bounded(value)), not isinstance(value, str))
            case ast.Name(id=name) if name in _CONSTANTS:
                return Code(repr(_CONSTANTS[name]), True)
            case ast.Name(id=name):
                return Code(self.slots[name], name in self.numbers)
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                return Code(f"bounded([{', '.join(self(part).text for part in elements)}])", False)
            case ast.Subscript(value=whole, slice=index):
                return Code(f"({self(whole).text})[{self(index).text}]", False)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return Code(f"pow({self(left).text}, {self(right).text})", True)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return _arithmetic(self(left), _ARITHMETIC[type(op)], self(right))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _UNARY:
                return Code(f"({_UNARY[type(op)]}{self(operand).text})", True)
            case ast.BoolOp(op=op, values=operands):
                parts = [self(operand) for operand in operands]
                joined = (" and " if isinstance(op, ast.And) else " or ").join(part.text for part in parts)
                return Code(f"({joined})", all(part.is_number for part in parts))
            case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _COMPARISONS for op in ops):
                rest = (f"{_COMPARISONS[type(op)]} {self(other).text}" for op, other in zip(ops, others, strict=True))
                return Code(f"({self(left).text} {' '.join(rest)})", True)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                condition, yes, no = self(test), self(body), self(otherwise)
                return Code(f"({yes.text} if {condition.text} else {no.text})", yes.is_number and no.is_number)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
                return self._call(name, [self(argument) for argument in arguments])
        raise ValueError(f"{one_line(ast.unparse(node), 40)} is not allowed. The functions are: {', '.join(FUNCTIONS)}")

    def _call(self, name: str, arguments: list[Code]) -> Code:
        texts = [*([self.luck()] if name in DRAWS else []), *(argument.text for argument in arguments)]
        on_numbers = all(argument.is_number for argument in arguments)
        if on_numbers and len(texts) == 2 and name in ("min", "max"):
            # These two are common, and slow to call. What is nested within is shorter, so has other names.
            (a, b), sign = (f"{side}{sum(map(len, texts))}" for side in "ab"), ">" if name == "min" else "<"
            return Code(f"({b} if ({a} := {texts[0]}) {sign} ({b} := {texts[1]}) else {a})", True)
        call = f"{name}({', '.join(texts)})"
        is_number = name not in _OF_ANY_KIND or (on_numbers and name in ("min", "max", "clip"))
        return Code(call if on_numbers and name not in _MAKE_LONG_INTEGERS else f"bounded({call})", is_number)


def _arithmetic(left: Code, sign: str, right: Code) -> Code:
    if left.is_number and right.is_number:
        return Code(f"({left.text} {sign} {right.text})", True)
    if sign == "+":
        return Code(f"bounded({left.text} + {right.text})", left.is_number or right.is_number)
    # The signs refuse text, which times a number could fill the memory.
    return Code(f"bounded(+{left.text} {sign} +{right.text})", True)


class Scope(NamedTuple):
    values: Mapping[str, Any]
    random: Random


class Expression(NamedTuple):
    source: str
    tree: ast.expr
    names: tuple[str, ...]
    run: Callable[..., Any]

    def __call__(self, scope: Scope) -> Any:
        try:
            return bounded(self.run(scope.random.random, *(scope.values[name] for name in self.names)))
        except FAILURES as error:
            raise SpecError.of(self.source, error) from error


def compiled(source: object) -> Expression:
    if not isinstance(source, str | int | float):
        raise SpecError(f"{str(source)[:60]} is not an expression. Write it as text, in quotes")
    return _compiled(" ".join(str(source).split("\n")).strip())


@lru_cache(maxsize=8192)
def _compiled(text: str) -> Expression:
    try:
        if len(text) > LONGEST_SOURCE:
            raise ValueError(f"it is over {LONGEST_SOURCE:,} characters")
        tree = ast.parse(text, mode="eval").body
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called}
        slots = {name: f"v{number}" for number, name in enumerate(sorted(used - _CONSTANTS.keys()))}
        code = Translator(slots, (), lambda: "luck()")(tree).text
        return Expression(
            text, tree, tuple(slots), defined(f"def it(luck, {', '.join(slots.values())}): return {code}")
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        hints = {
            ". In YAML, put quotes around one that has a comma": text.count("(") > text.count(")"),
            ". A power is **": "^" in text,
        }
        advice = "".join(hint for hint, applies in hints.items() if applies)
        raise SpecError(
            f"{one_line(text, 80)!r} is not an expression: {getattr(error, 'msg', error)}{advice}"
        ) from error


def defined(translation: str) -> Callable[..., Any]:
    """The function `it` of a translation."""
    names: dict[str, Any] = dict(NAMESPACE)
    with warnings.catch_warnings(action="ignore"):
        exec(compile(translation, "<spec>", "exec"), names)
    function: Callable[..., Any] = names["it"]
    return function


def placeholders(template: str) -> list[Expression]:
    return [compiled(source) for source in PLACEHOLDER.findall(template)]
