"""The log of runs, which pi-autoresearch reads and writes too."""

import json
import time
from pathlib import Path
from statistics import median
from typing import Any, Literal, get_args

import attrs

from autocontext.files import append_line, json_lines
from autocontext.missions import Measure
from autocontext.records import Json
from autocontext.redaction import without_secrets

Outcome = Literal["keep", "discard", "crash", "checks_failed"]


@attrs.frozen
class Config:
    name: str = ""
    metric_name: str = "metric"
    metric_unit: str = ""
    direction: Literal["lower", "higher"] = "lower"

    def measure(self, command: str) -> Measure:
        return Measure(command, self.metric_name, self.metric_unit, self.direction)


@attrs.frozen
class Entry:
    run: int
    commit: str
    metric: float | None
    metrics: dict[str, float]
    status: Outcome
    description: str
    segment: int
    branch: str
    """That of the loop which made it. One made by hand has none."""


@attrs.define
class Journal:
    path: Path
    config: Config | None = None
    segment: int = 0
    entries: list[Entry] = attrs.Factory(list)
    branch: str = ""
    """Whose runs count. A loop's gains are not in the user's files, so neither is measured against the other."""

    @classmethod
    def read(cls, path: Path) -> Journal:
        journal = cls(path)
        for line in json_lines(path):
            journal._take(line)
        return journal

    @property
    def in_segment(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.segment == self.segment]

    @property
    def current(self) -> list[Entry]:
        return [entry for entry in self.in_segment if entry.branch == self.branch]

    @property
    def baseline(self) -> float | None:
        return next(iter(self._kept), None)

    @property
    def best(self) -> float | None:
        choose = max if self.config and self.config.direction == "higher" else min
        return choose(self._kept, default=None)

    @property
    def _kept(self) -> list[float]:
        return [entry.metric for entry in self.current if entry.status == "keep" and entry.metric is not None]

    @property
    def confidence(self) -> float | None:
        """The gain in median absolute deviations. It only advises."""
        figures = [entry.metric for entry in self.current if entry.metric and entry.metric > 0]
        if len(figures) < 3 or (best := self.best) is None or (baseline := self.baseline) is None or best == baseline:
            return None
        middle = median(figures)
        deviation = median(abs(figure - middle) for figure in figures)
        return abs(best - baseline) / deviation if deviation else None

    def configure(self, config: Config) -> None:
        """After any run, this opens a new segment."""
        names = {"metricName": config.metric_name, "metricUnit": config.metric_unit, "bestDirection": config.direction}
        self._take(line := {"type": "config", "name": config.name, **names})
        self._write(line)

    def add(
        self,
        commit: str,
        metric: float | None,
        metrics: dict[str, float],
        status: Outcome,
        description: str,
        asi: Json | None = None,
    ) -> Entry:
        number = max((entry.run for entry in self.entries), default=0) + 1
        entry = Entry(number, commit[:7], metric, metrics, status, description, self.segment, self.branch)
        self.entries.append(entry)
        # pi writes 0 for no figure, so a true 0 is marked.
        line = attrs.asdict(entry) | {"metric": metric or 0.0, "timestamp": int(1000 * time.time())}
        optional = {"branch": line.pop("branch"), "measured": metric == 0, "asi": asi}
        self._write(line | {"confidence": self.confidence} | {key: value for key, value in optional.items() if value})
        return entry

    def _write(self, line: Json) -> None:
        append_line(self.path, without_secrets(json.dumps(line, separators=(",", ":"))))

    def _take(self, line: Json) -> None:
        if line.get("type") == "config":
            self.segment += bool(self.entries)
            name, metric, unit = (str(line.get(key) or "") for key in ("name", "metricName", "metricUnit"))
            self.config = Config(
                name, metric or "metric", unit, "higher" if line.get("bestDirection") == "higher" else "lower"
            )
        elif _is_number(line.get("run")):
            others = line["metrics"] if isinstance(line.get("metrics"), dict) else {}
            status: Any = line["status"] if line.get("status") in get_args(Outcome) else "keep"
            figure: Any = line.get("metric")
            measured = _is_number(figure) and (figure or status == "keep" or line.get("measured"))
            self.config = self.config or Config()
            self.entries.append(
                Entry(
                    int(line["run"]),
                    str(line.get("commit") or ""),
                    float(figure) if measured else None,
                    {name: float(value) for name, value in others.items() if _is_number(value)},
                    status,
                    str(line.get("description") or ""),
                    self.segment,
                    str(line.get("branch") or ""),
                )
            )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300
