"""What is different after a moment than before it, in a log or a table. The clearest changes come first."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from autocontext.errors import InputError
from autocontext.investigate.sources import BLOCK, Source, decoded, hidden
from autocontext.investigate.tables import Table, Tables
from autocontext.investigate.times import time_in, without_time
from autocontext.text import clip

SHOWN, CLEAR = 12, 3.0
"""With so many kinds of line or of row to choose from, a change of under 3 standard errors is likely chance."""
BLOCKS_READ = 160
MOST_SEGMENTS = 50
_VARYING = re.compile(r"""((?i:status|code|http/[\d.]+)["':= ]{1,4}[1-5]\d\d\b)|(?<![\w-])[\w-]*?\d[\w-]*""")
_NO_CHANGE = "Nothing differs by more than chance."


def in_log(source: Source, moment: datetime) -> str:
    """A large one is sampled evenly."""
    size = source.path.stat().st_size * (10 if source.path.suffix == ".gz" else 1)
    stride, sides = math.ceil(size / BLOCK / BLOCKS_READ), (Counter[str](), Counter[str]())
    places: dict[tuple[str, bool], tuple[int, str]] = {}
    for index, (first, content) in enumerate(source.blocks()):
        when = None
        for number, line in enumerate(content.split(b"\n")[:-1] if index % stride == 0 else (), first):
            if when := time_in(text := decoded(line[:300]), moment.year) or when:
                kind, after = _VARYING.sub(lambda found: found[1] or "#", without_time(text)), when >= moment
                sides[after][kind] += 1
                places.setdefault((kind, after), (number, text))
    before, later = (side.total() for side in sides)
    _require_both(before, later)
    scores = {kind: _shift(sides[0][kind], before, sides[1][kind], later) for kind in sides[0] | sides[1]}
    # A line that is said once, such as that of a restart, may be the cause of all the rest.
    rare = [kind for kind in scores if sides[0][kind] + sides[1][kind] <= 2 and abs(scores[kind]) < CLEAR]
    rare.sort(
        key=lambda kind: abs(
            (time_in(_example(places, kind)[1], moment.year) or datetime.max.replace(tzinfo=moment.tzinfo)) - moment
        )
    )
    clear = sorted((kind for kind in scores if abs(scores[kind]) >= CLEAR), key=lambda kind: -abs(scores[kind]))

    def told(kind: str) -> str:
        number, text = _example(places, kind)
        return f"{sides[0][kind]:,} before, {sides[1][kind]:,} after, like {source.name}:{number}: {hidden(text)}"

    sampled = f" That is a sample of one part in {stride}; search for exact counts." * (stride > 1)
    seldom = ["Rare lines, the nearest in time first:", *map(told, rare[:4])] if rare else []
    return "\n".join(
        [
            f"{before:,} lines before, {later:,} after.{sampled}",
            *(list(map(told, clear[:SHOWN])) or [_NO_CHANGE]),
            *seldom,
        ]
    )


def _example(places: dict[tuple[str, bool], tuple[int, str]], kind: str) -> tuple[int, str]:
    return places.get((kind, True)) or places[kind, False]


def in_table(tables: Tables, table: Table, moment: datetime, clock: str = "") -> str:
    if not (clocks := [name for name, kind in table.columns.items() if kind == "time"]):
        raise InputError(f"{table.name} has no column of times like 2026-04-17 12:00. Use sql.")
    if (clock := clocks[0] if len(clocks) == 1 else clock) not in clocks:
        raise InputError(f"Name the column of times to go by: {', '.join(clocks)}.")
    numbers = [
        name for name, kind in table.columns.items() if kind == "number" and not re.search("(^|_)(id|line)$", name)
    ]

    def grouped(segment: str, column: str) -> dict[Any, dict[int, tuple[int, float, float]]]:
        sql = f"""
            SELECT {segment}, "{clock}" >= ?, count(x), avg(x), avg(x * x)
            FROM (SELECT *, 1.0 * {column} AS x FROM "{table.name}") WHERE "{clock}" IS NOT NULL GROUP BY 1, 2"""
        found: dict[Any, dict[int, tuple[int, float, float]]] = {}
        for value, after, *moments in tables.query(sql, [f"{moment:%Y-%m-%d %H:%M:%S}"])[1]:
            found.setdefault(value, {})[after] = (moments[0], moments[1], moments[2])
        return found

    before, later = (grouped("NULL", "1").get(None, {}).get(side, (0,))[0] for side in (0, 1))
    _require_both(before, later)
    variety = {
        name: tables.query(f'SELECT count(DISTINCT "{name}") FROM "{table.name}"')[1][0][0] for name in table.columns
    }
    segments = [
        n
        for n, kind in table.columns.items()
        if 1 < variety[n] <= (MOST_SEGMENTS if kind == "text" else 5) and kind != "time"
    ]

    def changes() -> Iterator[tuple[float, str]]:
        for segment in segments:
            for value, sides in grouped(f'"{segment}"', "1").items():
                was, now = (sides.get(side, (0,))[0] for side in (0, 1))
                shares = f"{was / before:.1%} of rows before, {now / later:.1%} after"
                yield abs(_shift(was, before, now, later)), f"{segment} = {clip(str(value), 80)}: {shares}"
        for column in numbers:
            for segment in ("", *(segment for segment in segments if segment != column)):
                for value, sides in grouped(f'"{segment}"' if segment else "NULL", f'"{column}"').items():
                    if len(sides) == 2 and min(side[0] for side in sides.values()) > 1:
                        (rows, old, _), (new_rows, new, _) = sides[0], sides[1]
                        error = math.sqrt(sum(max(square - mean**2, 0) / (n - 1) for n, mean, square in sides.values()))
                        where = f" where {segment} = {clip(str(value), 80)}" if segment else ""
                        told = (
                            f"mean {column}{where}: {old:.4g} before, {new:.4g} after ({rows:,} and {new_rows:,} rows)"
                        )
                        yield abs(new - old) / max(error, 1e-6 * abs(old), 1e-12), told

    clear = [told for score, told in sorted(changes(), reverse=True)[:SHOWN] if score >= CLEAR]
    return hidden("\n".join([f"{before:,} rows before, {later:,} after.", *(clear or [_NO_CHANGE])]))


def _require_both(before: int, later: int) -> None:
    if not (before and later):
        raise InputError(f"{before:,} of its lines have a time before that, and {later:,} after. Both are needed.")


def _shift(old: int, before: int, new: int, later: int) -> float:
    """The change in a share, in standard errors."""
    pooled = (old + new) / (before + later)
    return (new / later - old / before) / (math.sqrt(pooled * (1 - pooled) * (1 / before + 1 / later)) or 1)
