"""The time in a line or a cell, as logs spell it. One with no zone is taken to be in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_OFFSETS = {"UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "EDT": -4, "EST": -5}
_OFFSETS |= {"CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_CLOCK = r"(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?(?: ?(?P<half>[AaPp])[Mm]\b)?"
_OFFSET = r"(?:GMT|UTC)[+-]\d\d?(?::?\d\d)?|[+-]\d\d:?\d\d|(?<! )[+-](?:0\d|1[0-4])"
_ZONE = rf"(?: ?(?P<zone>Z|{_OFFSET}|{'|'.join(_OFFSETS)})\b)?"
_ANY_CLOCK = rf"(?:[T:,;\t ]{{1,3}}{_CLOCK}{_ZONE})?"
_SPELLINGS = [
    re.compile(rf"(?<!\d)(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d){_ANY_CLOCK}"),
    re.compile(rf"(?P<day>\d\d?)[/ -](?P<month>[A-Z][a-z]{{2}})[/ -](?P<year>\d{{4}}){_ANY_CLOCK}"),
    re.compile(rf"(?P<month>[A-Z][a-z]{{2}}) +(?P<day>\d\d?),? (?:(?P<year>\d{{4}}),? )?{_CLOCK}{_ZONE}"),
    re.compile(rf"(?<![\d.])(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d{{4}}){_ANY_CLOCK}"),
]
_WEEKDAY = re.compile(r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? $")
_EPOCH = re.compile(r"(1\d{9})(?:\d{3})?(?:\.\d+)?(?!\d)")
_KEYED = re.compile(r'"(?:ts|time|@?timestamp)": ?"?([^"]{0,40})')


def time_in(text: str, usual_year: int = 1970) -> datetime | None:
    if (keyed := _KEYED.search(text)) and (own := time_in(keyed[1], usual_year)):
        return own
    found, epoch = _first(text[:300]), _EPOCH.match(text)
    # A number that a time follows directly is an id.
    if epoch and not (found and found["clock"] and found.start() <= epoch.end() + 2):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    return found and _moment(found["year"] or usual_year, *found.group("month", "day", "clock", "half", "zone"))


def is_clock(text: str) -> bool:
    """Whether it is a time of day alone."""
    return bool(re.fullmatch(_CLOCK + _ZONE, text))


def _first(text: str) -> re.Match[str] | None:
    """A line's own time comes before any that it mentions."""
    first = None
    for spelling in _SPELLINGS:
        if (found := spelling.search(text)) and not (first and first.start() <= found.start()):
            first = found
        if first and first.start() <= 1:
            break
    return first


@lru_cache(4096)
def _moment(
    year: str | int, month: str, day: str, clock: str | None, half: str | None, zone: str | None
) -> datetime | None:
    hour, _, rest = (clock or "0:00").partition(":")
    hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    offset = f"{_OFFSETS[zone]:+03}:00" if zone in _OFFSETS else (zone or "Z").lstrip("GMTUC")
    offset = re.sub(r"(?<=[+-])(?=\d(?::?\d\d)?$)", "0", offset)
    with suppress(ValueError, OverflowError):
        number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        return datetime.fromisoformat(f"{year}-{number:02}-{int(day):02}T{hours:02}:{rest}{offset}").astimezone(UTC)
    return None


def without_time(text: str) -> str:
    """Or the turn of a day or a month would look like a new kind of line."""
    return _WEEKDAY.sub("", text[: found.start()]) + text[found.end() :] if (found := _first(text)) else text
