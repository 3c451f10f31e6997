"""A benchmark's figure, and whether one version's is really better than another's."""

import math
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

import attrs

from autocontext.promotion import RepeatTest
from autocontext.redaction import without_secrets
from autocontext.workspace import Finished

TAIL = 4000
_METRIC = re.compile(r"^METRIC[ \t]+([A-Za-z0-9_.µ-]+)=(\S+)[ \t\r]*$", re.MULTILINE)
_RESERVED = ("__proto__", "constructor", "prototype")
_PER_SECOND = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e3, "µs": 1e6, "us": 1e6, "min": 1 / 60}
Run = Callable[[str], Awaitable[Finished]]


@attrs.frozen
class Reading:
    metric: float | None
    """None if the command failed or gave no figure."""
    metrics: dict[str, float]
    """The others that it printed."""
    seconds: float
    output: str
    timed: bool = False
    """Whether the figure is our own clock's."""


@attrs.frozen
class Measure:
    command: str
    name: str = ""
    """Of its METRIC line. With none, the first that it prints."""
    unit: str = ""
    direction: Literal["lower", "higher"] = "lower"

    async def take(self, run: Run) -> Reading:
        """A command that prints no METRIC line at all is timed, if a time is what is wanted."""
        started = time.perf_counter()
        ended = await run(self.command)
        seconds, found = time.perf_counter() - started, metrics_in(ended.stdout)
        timed = self.unit in _PER_SECOND or (not self.unit and re.search(r"^$|time|duration|sec", self.name))
        clock = (
            round(seconds * _PER_SECOND.get(self.unit, 1), 6)
            if timed and self.direction == "lower" and not re.search(r"(?m)^\s?METRIC\b", ended.stdout)
            else None
        )
        metric = found.pop(self.name or next(iter(found), ""), clock)
        lack = f"\nIt printed no line such as: METRIC {self.name or 'name'}=1.5 (that name, and a bare number)"
        return Reading(
            None if failed(ended) else metric, found, seconds, told(ended) + lack * (metric is None), clock is not None
        )


def metrics_in(output: str) -> dict[str, float]:
    found = {}
    for name, text in _METRIC.findall(output):
        with suppress(ValueError):
            if math.isfinite(value := float(text)) and name not in _RESERVED:
                found[name] = value
    return found


def failed(ended: Finished) -> bool:
    return bool(ended.status or ended.exceeded)


def could_not_start(ended: Finished) -> bool:
    """As the shell and Python say it."""
    return ended.status == 127 or bool(re.fullmatch(r"\S*python[\d.]*: No module named \S+\s*", ended.stderr))


def told(ended: Finished) -> str:
    """The end of its output, where a failure is summed up."""
    status = f"It was killed at its limit on {ended.exceeded}." if ended.exceeded else f"Exit status {ended.status}."
    parts = (without_secrets(text).strip()[-TAIL:] for text in (ended.stdout, ended.stderr))
    return "\n".join(filter(None, (*parts, status * failed(ended))))


async def compare(measure: Measure, take: Callable[[bool], Awaitable[Reading]]) -> tuple[bool, str]:
    """Whether the challenger is better, and why. `take(True)` measures it, and `take(False)` the incumbent.

    No earlier figure counts, since it was either lucky to be kept or lucky to be offered.
    """
    test = RepeatTest(measure.direction == "lower")
    while not test.finished:
        figures, timed = {}, set()
        # The order changes from pair to pair, so that neither side always runs warm.
        for challenger in (False, True) if len(test.pairs) % 2 else (True, False):
            if (reading := await take(challenger)).metric is None:
                return (
                    False,
                    f"The {'change' if challenger else 'incumbent'} failed when measured again. {reading.output}",
                )
            figures[challenger] = reading.metric
            timed.add(reading.timed)
        if len(timed) > 1:
            return False, "Only one of the change and the incumbent prints a METRIC line, so they cannot be compared."
        test.pairs.append((figures[False], figures[True]))
    return test.better, f"{'Better' if test.better else 'Not shown better'}: {test}."
