"""Keeps secrets out of logs, the store and artifacts."""

import re

MASK = "[redacted]"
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
    return _mask(content, shortest=12)


def _mask(text: str, shortest: int) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        if len(secret) >= shortest:
            text = text.replace(secret, MASK)
    return text
