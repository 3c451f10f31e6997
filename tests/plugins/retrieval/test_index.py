from hypothesis import given
from hypothesis import strategies as st

from autocontext.retrieval import Index

INDEX = Index(
    ["my card is late", "the transfer failed", "charged twice for a card payment", "カードが届きません", "café"]
)


def test_the_most_alike_come_first():
    assert INDEX.search("Card payments", 5) == [2, 0]
    assert INDEX.search("transfers failing", 1) == [1]


def test_other_scripts_and_accents():
    assert (INDEX.search("カードはいつ届く", 5), INDEX.search("CAFE", 5)) == ([3], [4])


@given(st.text() | st.text('"*^:() card NEAR OR-'))
def test_a_query_is_only_ever_text(query):
    assert set(INDEX.search(query, 5)) <= set(range(5))
