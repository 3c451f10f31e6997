from random import Random

import pytest

from autocontext.worlds import Scope, SpecError, compiled


def value_of(source):
    return compiled(source)(Scope({"x": 3, "text": "ab" * 9000}, Random(0)))


def test_it_agrees_with_python():
    assert value_of("[1, 2][x > 2] * 2 ** x - 7 // 2 if 1 < x <= 3 and 'a' in text and not false else 0") == 13


@pytest.mark.parametrize(
    "source",
    [
        "x.__class__",
        "open('f')",
        "[n for n in text]",
        "lambda: 1",
        "9 ** 9 ** 9",
        "text * 99999",
        "'%99999999d' % x",
        "text + text",
        "[[text]]",
        "1 / 0",
        "float('nan')",
        "(" * 500 + "1" + ")" * 500,
        "-" * 3000 + "1",
    ],
    ids=lambda source: source[:20],
)
def test_what_is_unbounded_or_reaches_out_is_refused(source):
    with pytest.raises(SpecError):
        value_of(source)


def test_and_and_or_give_their_operands():
    assert (value_of("12 / (x or 1)"), value_of("12 / (0 or 1)"), value_of("x and 5")) == (4, 12, 5)
