from hypothesis import given
from hypothesis import strategies as st

from autocontext.retrieval import Index, LocalMemory

INDEX = Index(
    ["my card is late", "the transfer failed", "charged twice for a card payment", "カードが届きません", "café"]
)


def test_the_most_alike_come_first():
    assert INDEX.search("Card payments", 5) == [2, 0]
    assert INDEX.search("transfers failing", 1) == [1]


def test_other_scripts_and_accents():
    assert (INDEX.search("カードはいつ届く", 5), INDEX.search("CAFE", 5)) == ([3], [4])


def test_one_character_is_found_wherever_it_stands_in_a_run():
    texts, memory = ["猫在睡觉", "我的猫很胖", "我喜欢猫", "猫", "狗在叫"], LocalMemory()
    assert [sorted(Index(texts).search(query, 9)) for query in ("猫", "胖 叫", "鱼")] == [[0, 1, 2, 3], [1, 4], []]
    for text in texts:
        memory.remember(text)
    assert {found.text for found in memory.recall("猫")} == set(texts[:4])


@given(st.text() | st.text('"*^:() card NEAR OR-'))
def test_a_query_is_only_ever_text(query):
    assert set(INDEX.search(query, 5)) <= set(range(5))
