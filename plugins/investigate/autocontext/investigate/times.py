"""The time in a line or a cell, as logs spell it. One with no zone is taken to be in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK, _ZONE = r"(?P<clock>\d\d:\d\d(?::\d\d)?)(?:[.,]\d+)?", r"(?: ?(?P<zone>Z|[+-]\d\d:?\d\d)\b)?"
_SPELLINGS = [
    re.compile(rf"(?<!\d)(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?:[T ]{_CLOCK}{_ZONE})?"),
    re.compile(rf"(?P<day>\d\d?)[/ -](?P<month>[A-Z][a-z]{{2}})[/ -](?P<year>\d{{4}})(?:[: ]{_CLOCK}{_ZONE})?"),
    re.compile(rf"(?P<month>[A-Z][a-z]{{2}}) +(?P<day>\d\d?),? (?:(?P<year>\d{{4}}),? )?{_CLOCK}"),
]
_EPOCH = re.compile(r'(?:^|"(?:ts|time|timestamp)": ?)(1\d{9})(?:\d{3})?(?:\.\d+)?(?!\d)')


def time_in(text: str, usual_year: int = 1970) -> datetime | None:
    opening = text[:300]
    for spelling in _SPELLINGS:
        if found := spelling.search(opening):
            parts = found.groupdict()
            return _moment(parts["year"] or usual_year, parts["month"], parts["day"], parts["clock"], parts.get("zone"))
    return datetime.fromtimestamp(int(epoch[1]), UTC) if (epoch := _EPOCH.search(opening)) else None


@lru_cache(4096)
def _moment(year: str | int, month: str, day: str, clock: str | None, zone: str | None) -> datetime | None:
    with suppress(ValueError):
        number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        return datetime.fromisoformat(f"{year}-{number:02}-{int(day):02}T{clock or '00:00'}{zone or 'Z'}").astimezone(
            UTC
        )
    return None
