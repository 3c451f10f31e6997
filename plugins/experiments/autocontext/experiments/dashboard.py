"""`experiment dashboard`."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import attrs

from autocontext.errors import InputError
from autocontext.experiments.files import Files
from autocontext.experiments.journal import Config, Entry, Journal
from autocontext.operations import Call, Result, param
from autocontext.text import aligned, count, one_line

WIDTH, HEIGHT = 60, 8
_UNITS = {"µs": "µs", "_ms": "ms", "_s": "s", "_sec": "s", "_kb": "kb", "_mb": "mb"}
_MARKS = {"keep": "●", "discard": "○", "checks_failed": "!", "crash": "!"}


@attrs.frozen
class Latest:
    limit: int = param("How many of the latest runs to list.", 50, minimum=1, maximum=1_000_000)
    by: Literal["hand", "loop"] | None = param("Whose runs. If not given, whoever made the latest.", None)


@attrs.frozen
class Dashboard(Result):
    config: Config | None
    segment: int
    branch: str
    """The loop's, if these are its runs."""
    others: tuple[str, ...]
    """Who else has runs in this segment: `hand` or `loop`."""
    counts: dict[str, int]
    baseline: float | None
    best: float | None
    confidence: float | None
    chart: str
    runs: tuple[Entry, ...]

    @classmethod
    def of(cls, journal: Journal, limit: int) -> Dashboard:
        runs = journal.current
        counts = Counter(str(entry.status) for entry in runs)
        return cls(
            journal.config,
            journal.segment,
            journal.branch,
            tuple({_maker(entry.branch) for entry in journal.in_segment} - {_maker(journal.branch)}),
            counts,
            journal.baseline,
            journal.best,
            journal.confidence,
            _chart(runs),
            tuple(runs[-limit:]),
        )

    def render(self) -> str:
        if not self.config:
            return "There is no experiment here."
        unit, runs = self.config.metric_unit, sum(self.counts.values())
        tally = ", ".join(f"{times} {status}" for status, times in self.counts.items())
        aim = f"{self.config.name}: {self.config.metric_name}, {self.config.direction} is better."
        lines = [f"{aim} {count(runs, 'run')}{tally and f' ({tally})'}."]
        if self.baseline is not None and self.best is not None:
            change = f" ({self.best / self.baseline - 1:+.1%})" if self.baseline > 0 else ""
            sureness = "" if self.confidence is None else f", {self.confidence:.1f} times the noise"
            lines.append(f"From {self.baseline:g}{unit} to {self.best:g}{unit}{change}{sureness}.")
        if self.branch:
            lines.append(f"These are the loop's runs, on {one_line(self.branch, 70)}.")
        lines += (f"For the other runs, add --by {maker}." for maker in self.others)
        rows = (
            (str(e.run), e.commit, figure, e.status, _secondary(e.metrics), one_line(e.description, 70))
            for e in self.runs
            for figure in ["-" if e.metric is None else f"{e.metric:g}{unit}"]
        )
        return "\n\n".join(filter(None, ("\n".join(lines), self.chart, aligned(rows))))


async def show(params: Latest, call: Call) -> Dashboard:
    """The current segment: the runs made by hand, or those of the latest loop."""
    journal = Journal.read(Files.nearest(call.app.settings.cwd).path("log"))
    branches = [entry.branch for entry in journal.in_segment if params.by in (None, _maker(entry.branch))]
    if params.by == "loop" and not branches:
        raise InputError("No loop has run in this segment.")
    journal.branch = branches[-1] if branches else ""
    return Dashboard.of(journal, params.limit)


def _maker(branch: str) -> str:
    return "loop" if branch else "hand"


def _secondary(metrics: dict[str, float]) -> str:
    def unit(name: str) -> str:
        return next((unit for ending, unit in _UNITS.items() if name.endswith(ending)), "")

    return " ".join(f"{name}={value:g}{unit(name)}" for name, value in metrics.items())


def _chart(runs: Sequence[Entry]) -> str:
    """Runs from left to right. Where several share a place, one that was kept shows."""
    measured = [(entry.metric, entry.status) for entry in runs if entry.metric is not None and entry.status != "crash"]
    if len(measured) < 2:
        return ""
    low, high = min(measured)[0], max(measured)[0]
    width, grid = min(WIDTH, 3 * len(measured)), [[" "] * WIDTH for _ in range(HEIGHT)]
    for position, (figure, status) in sorted(enumerate(measured), key=lambda placed: placed[1][1] == "keep"):
        row = round((high - figure) / (high - low or 1) * (HEIGHT - 1))
        grid[row][position * width // len(measured)] = _MARKS[status]
    labels = [f"{high:.4g}", *[""] * (HEIGHT - 2), f"{low:.4g}"]
    plot = (f"{label:>9} │ {''.join(row)}".rstrip() for label, row in zip(labels, grid, strict=True))
    return "\n".join([*plot, f"{'':>9} └{'─' * width} ● kept, ○ discarded, ! failed its checks"])
