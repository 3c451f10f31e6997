from hypothesis import given
from hypothesis import strategies as st

from autocontext.datasets import split
from autocontext.scenario import Case


def cases(texts):
    return [Case({"input": text}, "x", line) for line, text in enumerate(texts, 1)]


def keys(found):
    return {case.key for case in found}


@given(st.lists(st.text()), st.lists(st.text()))
def test_adding_rows_moves_none(old, new):
    before, after = split(cases(old)), split(cases([*new, *reversed(old)]))
    assert keys(before.sealed) <= keys(after.sealed)
    assert keys(before.search) <= keys(after.search)


def test_respelled_duplicates_count_once():
    texts = [f"café order {number}" for number in range(500)]
    divided = split(cases([*texts, *(f" CAFE\u0301  order\u00a0{number}?" for number in range(500))]))
    assert len(divided.search) + len(divided.sealed) == 500
    assert 170 < len(divided.sealed) < 230


def test_given_sealed_rows_leave_the_search():
    divided = split(cases("abc"), sealed=cases("C"))
    assert (keys(divided.search), keys(divided.sealed)) == (keys(cases("ab")), keys(cases("c")))


def test_rows_that_a_search_has_seen_are_never_sealed():
    divided = split(cases("a"), sealed=cases("bc"), searched=keys(cases("b")))
    assert keys(divided.sealed) == keys(cases("c"))
    assert "cannot be sealed" in divided.notes[0]
