"""The few ways in which all of autoctx compares and shows text."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

BYTES_PER_TOKEN = 4
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def normalise(text: str) -> str:
    """Drop differences of case, spacing, Unicode form and closing punctuation."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return folded.rstrip(".!?。 ") or folded


def column_key(name: str) -> str:
    """What `Customer message` and `customer_message` have in common."""
    return re.sub(r"[ _-]+", "_", normalise(name).rstrip(":"))


def as_cell(value: object) -> str:
    """A value as data files and deployed bundles both spell it, so that what is served is what was measured."""
    if value is None or value != value:  # NaN is how data frames spell an empty cell.
        return ""
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=lambda v: float(v) if isinstance(v, Decimal) else str(v))
    return str(value).replace("\r\n", "\n").strip()


def is_loopback(url: str) -> bool:
    return bool(re.match(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)", url, re.IGNORECASE))


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive the terminal that shows it."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def byte_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def estimate_tokens(text: str) -> int:
    return -(-byte_size(text) // BYTES_PER_TOKEN)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def abridge(text: str, length: int) -> str:
    """Keeps both ends, since a conclusion comes last."""
    half = length // 2
    return text if len(text) <= length else f"{text[:half]} […] {text[-half:]}"


def one_line(text: str, length: int) -> str:
    return clip(" ".join(text.split()), length)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Lay rows out in columns."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in table)


def bulleted(heading: str, items: Sequence[str]) -> str:
    return "\n".join([heading, *(f"- {one_line(item, 1000)}" for item in items)]) if items else ""


def markdown_text(text: str) -> str:
    """On one line, and with no way to make a link, an image, a tag or a cell."""
    return re.sub(r"([\\`*\[\]<>&|#])", r"\\\1", one_line(text, 2000))


def figure(number: float, sign: str = "") -> str:
    """Four digits, or all of a large number's whole ones."""
    return format(number, f"{sign},.0f" if 1000 <= abs(number) < 1e15 else f"{sign}.4g")


def without_thinking(reply: str) -> str:
    """Some servers leave a model's reasoning at the start of its reply."""
    return re.sub(r"(?s)\A\s*<think>.*?(?:</think>|\Z)", "", reply).strip()
