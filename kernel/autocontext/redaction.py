"""Keeps secrets out of logs, the store and artifacts."""

import re

MASK = "[redacted]"
SHORTEST_IN_CONTENT = 12
_KEY_SHAPES = re.compile(r"\b(?:sk-|hf_|gsk_)[\w*-]{16,}|(?<=Bearer )[\w.~+/=-]{8,}")
_known: set[str] = set()


def protect(secret: str) -> None:
    """Remember a secret for the life of the process."""
    _known.add(secret)


def redact(diagnostic: str) -> str:
    """For errors and logs: mask known secrets, and anything shaped like a key."""
    return _KEY_SHAPES.sub(MASK, _mask(diagnostic, shortest=6))


def without_secrets(content: str) -> str:
    """For data and replies, where a false match changes a result: a key such as `not-needed` is left."""
    return _mask(content, shortest=SHORTEST_IN_CONTENT)


def _mask(text: str, shortest: int) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        if len(secret) >= shortest:
            text = text.replace(secret, MASK)
    return text


class StreamRedactor:
    """`without_secrets` for text in pieces. It holds back only what could be the start of a secret."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, piece: str) -> str:
        text = without_secrets(self._held + piece)
        secrets = (secret for secret in _known if len(secret) >= SHORTEST_IN_CONTENT)
        cut = min((_opening(text, secret) for secret in secrets), default=len(text))
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held


def _opening(text: str, secret: str) -> int:
    """Where the text's end starts to spell the secret."""
    starts = range(max(len(text) - len(secret) + 1, 0), len(text))
    return next((start for start in starts if secret.startswith(text[start:])), len(text))
