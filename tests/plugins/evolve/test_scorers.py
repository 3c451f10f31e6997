import asyncio

import pytest

from autocontext.errors import CallError, InputError
from autocontext.evolve.comparisons import contains, word_overlap
from autocontext.evolve.scoring import choose_scorer, make_scorer
from autocontext.operations import Call
from autocontext.retrieval import Index
from autocontext.scenario import Case


def score(kit, name, output, expected, local=True):
    scorer = make_scorer(Call(kit.app(), local=local), name, None)
    return asyncio.run(scorer.score(Case({"text": "the input"}, expected), output))


@pytest.mark.parametrize(
    ("name", "output", "expected", "value"),
    [
        ("exact", " Card_Late. ", "card_late", 1),
        ("exact", "7", "007", 0),
        ("exact", "?", "!", 0),
        ("contains", "It is Paris, France", "paris", 1),
        ("contains", "It is 14", "4", 0),
        ("contains", "It is 4.5", "4", 0),
        ("contains", "答えは東京です", "東京", 1),
        ("number", "3 + 4 = 7. Answer: $1,250.00.", "1250", 1),
        ("number", "It falls to -3", "3", 0),
        ("number", "Pages 2-3", "3", 1),
        ("number", "Answer: 1/2", "2", 0),
        ("number", "Answer: 1/2", "0.5", 1),
        ("number", "Answer: 1e5", "100000", 1),
        ("number", "none", "0", 0),
        ("json", '```json\n{"a": "X", "b": 2.0, "extra": 1}\n```', '{"a": "x", "b": 2}', 1),
        ("json", '{"a": true, "b": [1]}', '{"a": 1, "b": [1]}', 0.5),
        ("json", "a is x", '{"a": "x"}', 0),
        ("f1", "the red bus", "red bus stop", 2 / 3),
        ("f1", "", "red", 0),
        ("f1", "5", "-5", 0),
        ("f1", "C#", "C++", 0),
        ("contains", "It is -5", "5", 0),
        ("contains", "Use C++", "C", 0),
        ("contains", "Pages 2-3, then 4.", "3", 1),
        ("json", "{}", '{"a": null}', 0),
        ("regex", "Call 555-0100", r"\d{3}-\d{4}", 1),
    ],
)
def test_scorers(kit, name, output, expected, value):
    assert score(kit, name, output, expected).value == pytest.approx(value)


@pytest.mark.parametrize(
    ("answers", "name"),
    [
        (["yes", "no"] * 10, "exact"),
        (["1", "2", "3"] * 10, "exact"),
        ([f"{number:03}" for number in range(30)], "exact"),
        ([f"{number * 77:,}" for number in range(30)], "number"),
        (['{"a": 1}'], "json"),
        ([f"the red bus to stop {number}" for number in range(9)], "f1"),
        ([f"{'word ' * 20}{number}" for number in range(9)], "judge"),
        ([None], "judge"),
    ],
)
def test_the_scorer_that_is_chosen(answers, name):
    assert choose_scorer([Case({"text": "x"}, answer) for answer in answers]) == name


FUNCTIONS = """
from os import system
def plain(output, expected): return output == expected
async def rich(output, expected, input): return 0.5, input
def wild(output, expected): return 5
def crash(output, expected): raise KeyError("oops")
def lonely(output): return 1
"""


def test_the_users_function(kit):
    kit.write("mine.py", FUNCTIONS)
    assert score(kit, "mine.py:plain", "a", "a").value == 1
    assert score(kit, "mine:rich", "a", "b").feedback == "the input"
    for name, fault in (("wild", "from 0 to 1"), ("crash", "KeyError")):
        with pytest.raises(CallError, match=fault):
            score(kit, f"mine.py:{name}", "a", "a")
    with pytest.raises(InputError, match=r"function of \(output, expected\)"):
        score(kit, "mine.py:lonely", "a", "a")


def test_a_remote_caller_may_use_only_the_projects_own_functions(kit):
    kit.write("mine.py", FUNCTIONS)
    assert score(kit, "mine:plain", "a", "a", local=False).value == 1
    for name in ("operator:eq", "mine:system", "../mine.py:plain"):
        with pytest.raises(InputError, match="From here"):
            score(kit, name, "a", "a", local=False)


def test_a_vowel_sign_is_part_of_its_word():
    assert (word_overlap("दिल", "दाल"), contains("कमी", "कम"), Index(["दिल", "दाल"]).search("दाल", 5)) == (
        0,
        False,
        [1],
    )
    assert contains("➡️north", "north")
