"""Compares the outputs of ours.py and rival.py: compare.py OURS RIVAL [PLOT.svg]"""

import json
import math
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from world import REGIMES, SEED_PROMPT, World

RIVAL_BUDGETS = range(250, 2001, 125)
SHOWN = (500, 1000, 2000)
BASE = World("easy", 0).true_score(SEED_PROMPT)


class Point(NamedTuple):
    """The mean over seeds at one budget. Gains are in points."""

    gain: float
    error: float
    calls: float
    tokens: float
    seconds: float

    @classmethod
    def of(cls, runs: list[dict]) -> Point:
        gains = [100 * (run["score"] - BASE) for run in runs]
        costs = (fmean(run[cost] for run in runs) for cost in cls._fields[2:])
        return cls(fmean(gains), stdev(gains) / math.sqrt(len(gains)), *costs)


def read(path: str, regime: str) -> list[dict]:
    return [run for run in map(json.loads, Path(path).read_text().splitlines()) if run["regime"] == regime]


def our_curves(runs: list[dict]) -> dict[str, dict[int, Point]]:
    shipped = [run if run["promoted"] else run | {"score": BASE} for run in runs]
    budgets = sorted({run["budget"] for run in runs})
    return {
        name: {budget: Point.of([run for run in counted if run["budget"] == budget]) for budget in budgets}
        for name, counted in (("autoctx, finalist", runs), ("autoctx, only if promoted", shipped))
    }


def rival_curves(points: list[dict]) -> dict[str, dict[int, Point]]:
    """A run is read at the end of the step in which it reached each budget."""
    runs = defaultdict(lambda: defaultdict(list))
    for point in points:
        runs[point["method"]][point["seed"]].append(point)
    return {
        method: {
            budget: Point.of([next(point for point in run if point["calls"] >= budget) for run in seeds.values()])
            for budget in RIVAL_BUDGETS
        }
        for method, seeds in runs.items()
    }


def share_to_reach(curve: dict[int, Point], target: Point) -> str:
    """What a curve has spent on reaching the target's gain, as shares of what the target spent."""
    for before, after in pairwise([Point(0, 0, 0, 0, 0), *curve.values()]):
        if after.gain >= target.gain:
            part = (target.gain - before.gain) / (after.gain - before.gain)
            spent = (low + part * (high - low) for low, high in zip(before[2:], after[2:], strict=True))
            return " | ".join(f"{ours / theirs:.2f}" for ours, theirs in zip(spent, target[2:], strict=True))
    return "never | never | never"


def plot(curves: dict[str, dict[str, dict[int, Point]]], path: str) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False})
    figure, panels = pyplot.subplots(1, len(curves), figsize=(11, 3.8), layout="constrained")
    for panel, (regime, methods) in zip(panels, curves.items(), strict=True):
        for method, curve in methods.items():
            gain, error, calls, *_ = zip(*curve.values(), strict=True)
            panel.errorbar(calls, gain, error, label=method, elinewidth=0.5)
        panel.set(title=f"{regime} (simulated)", xlabel="model calls", xlim=(0, None), ylim=(0, None))
    panels[0].set_ylabel("true gain, points")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path)


def main(ours: str, rival: str, picture: str = "") -> None:
    curves, shares = {}, []
    print(f"| Regime | Method | {' | '.join(map(str, SHOWN))} |")
    for regime in REGIMES:
        mine, theirs = our_curves(read(ours, regime)), rival_curves(read(rival, regime))
        curves[regime] = mine | theirs
        for method, curve in curves[regime].items():
            gains = (f"{curve[budget].gain:.1f} ± {curve[budget].error:.1f}" for budget in SHOWN if budget in curve)
            print(f"| {regime} | {method} | {' | '.join(gains)} |")
        best = max(theirs, key=lambda method: theirs[method][2000].gain)
        shares += [
            f"| {regime} | {best} | {name} | {share_to_reach(mine[name], theirs[best][2000])} |" for name in mine
        ]
    print("\n| Regime | Best rival | Ours | Calls | Tokens | Time |", *shares, sep="\n")
    if picture:
        plot(curves, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
