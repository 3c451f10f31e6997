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
    metric: float
    metrics: dict[str, float]
    status: Outcome
    description: str
    segment: int


@attrs.define
class Journal:
    path: Path
    config: Config | None = None
    segment: int = 0
    entries: list[Entry] = attrs.Factory(list)

    @classmethod
    def read(cls, path: Path) -> Journal:
        journal = cls(path)
        for line in json_lines(path):
            journal._take(line)
        return journal

    @property
    def current(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.segment == self.segment]

    @property
    def baseline(self) -> Entry | None:
        return next((entry for entry in self.current if entry.status == "keep"), None)

    @property
    def best(self) -> Entry | None:
        choose = max if self.config and self.config.direction == "higher" else min
        return choose((e for e in self.current if e.status == "keep"), key=lambda entry: entry.metric, default=None)

    @property
    def confidence(self) -> float | None:
        """The gain in median absolute deviations. It only advises."""
        figures, best = [entry.metric for entry in self.current if entry.metric > 0], self.best
        if len(figures) < 3 or not (best and (baseline := self.baseline)) or best.metric == baseline.metric:
            return None
        middle = median(figures)
        deviation = median(abs(figure - middle) for figure in figures)
        return abs(best.metric - baseline.metric) / deviation if deviation else None

    def configure(self, config: Config) -> None:
        """After any run, this opens a new segment."""
        names = {"metricName": config.metric_name, "metricUnit": config.metric_unit, "bestDirection": config.direction}
        self._take(line := {"type": "config", "name": config.name, **names})
        self._write(line)

    def add(
        self,
        commit: str,
        metric: float,
        metrics: dict[str, float],
        status: Outcome,
        description: str,
        asi: Json | None = None,
    ) -> Entry:
        number = max((entry.run for entry in self.entries), default=0) + 1
        self.entries.append(entry := Entry(number, commit[:7], metric, metrics, status, description, self.segment))
        later = {"timestamp": int(1000 * time.time()), "confidence": self.confidence, **({"asi": asi} if asi else {})}
        self._write(attrs.asdict(entry) | later)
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
            status: Any = line.get("status")
            self.config = self.config or Config()
            self.entries.append(
                Entry(
                    int(line["run"]),
                    str(line.get("commit") or ""),
                    float(line["metric"]) if _is_number(line.get("metric")) else 0.0,
                    {name: float(value) for name, value in others.items() if _is_number(value)},
                    status if status in get_args(Outcome) else "keep",
                    str(line.get("description") or ""),
                    self.segment,
                )
            )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300
