from hypothesis import given
from hypothesis import strategies as st

from autocontext.retrieval import Documents, chunk_text


@given(st.text("ab .\n。", max_size=400), st.integers(4, 60))
def test_chunks_fit_and_lose_nothing(text, size):
    plain, overlapping = chunk_text(text, size, 0), chunk_text(text, size, size // 4)
    assert "".join("".join(plain).split()) == "".join(text.split())
    assert all(0 < len(piece) <= size and piece in text for piece in plain + overlapping)


def test_meaning_finds_what_words_miss_and_nothing_is_embedded_twice():
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[any(word in text for word in ("cat", "kitten")), "tax" in text] for text in texts]

    documents = Documents({"law": "A tax return.", "pets": "A cat sleeps."}, embed=embed)
    assert documents.search("kitten", 1)[0].source == "pets"
    documents.add("law", "A tax refund.")
    assert (documents.search("refund", 1)[0].text, embedded.count("A cat sleeps.")) == ("A tax refund.", 1)
