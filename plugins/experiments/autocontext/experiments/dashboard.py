"""`experiment dashboard`."""

from collections import Counter
from collections.abc import Sequence

import attrs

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


@attrs.frozen
class Dashboard(Result):
    config: Config | None
    segment: int
    counts: dict[str, int]
    baseline: float | None
    best: float | None
    confidence: float | None
    chart: str
    runs: tuple[Entry, ...]

    @classmethod
    def of(cls, journal: Journal, limit: int) -> Dashboard:
        runs, best = journal.current, journal.best
        counts = Counter(str(entry.status) for entry in runs)
        baseline = journal.baseline.metric if journal.baseline else None
        return cls(
            journal.config,
            journal.segment,
            counts,
            baseline,
            best.metric if best else None,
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
        rows = (
            (str(e.run), e.commit, f"{e.metric:g}{unit}", e.status, _secondary(e.metrics), one_line(e.description, 70))
            for e in self.runs
        )
        return "\n\n".join(filter(None, ("\n".join(lines), self.chart, aligned(rows))))


async def show(params: Latest, call: Call) -> Dashboard:
    """The current segment."""
    return Dashboard.of(Journal.read(Files.around(call.app.settings.cwd).path("log")), params.limit)


def _secondary(metrics: dict[str, float]) -> str:
    def unit(name: str) -> str:
        return next((unit for ending, unit in _UNITS.items() if name.endswith(ending)), "")

    return " ".join(f"{name}={value:g}{unit(name)}" for name, value in metrics.items())


def _chart(runs: Sequence[Entry]) -> str:
    """Runs from left to right. Where several share a place, one that was kept shows."""
    measured = [entry for entry in runs if entry.status != "crash" and (entry.metric or entry.status == "keep")]
    if len(measured) < 2:
        return ""
    low, high = min(entry.metric for entry in measured), max(entry.metric for entry in measured)
    width, grid = min(WIDTH, 3 * len(measured)), [[" "] * WIDTH for _ in range(HEIGHT)]
    for position, entry in sorted(enumerate(measured), key=lambda placed: placed[1].status == "keep"):
        row = round((high - entry.metric) / (high - low or 1) * (HEIGHT - 1))
        grid[row][position * width // len(measured)] = _MARKS[entry.status]
    labels = [f"{high:.4g}", *[""] * (HEIGHT - 2), f"{low:.4g}"]
    plot = (f"{label:>9} │ {''.join(row)}".rstrip() for label, row in zip(labels, grid, strict=True))
    return "\n".join([*plot, f"{'':>9} └{'─' * width} ● kept, ○ discarded, ! failed its checks"])
