"""Cuts a text into pieces small enough to retrieve."""

from autocontext.errors import InputError

_BREAKS = ("\n\n", "\n", ". ", "。", " ")


def chunk_text(text: str, size: int = 1200, overlap: int = 150) -> list[str]:
    """Pieces of at most `size` characters, each ending at the strongest break in its second half."""
    if not 0 <= 2 * overlap < size:
        raise InputError("The overlap must be under half of the size.")
    pieces, start = [], 0
    while start + size < len(text):
        found = ((text.rfind(mark, start + size // 2, start + size), mark) for mark in _BREAKS)
        end = next((at + len(mark) for at, mark in found if at >= 0), start + size)
        pieces.append(text[start:end])
        start = max(text.find(" ", end - overlap, end) + 1 or end - overlap, start + 1)
    return [piece.strip() for piece in (*pieces, text[start:]) if piece.strip()]
