"""What a solved scenario saves the next one, on the simulated model: transfer.py FIRST_SEED-LAST_SEED

The second scenario has other rows. In a `related` one the first's rules work as they did, and in a `misleading` one,
whose goal reads just as alike, they only do harm.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean

import ours
from world import World

BUDGETS = (250, 500, 1000)
FIRST_BUDGET = 1500


@dataclass(frozen=True)
class Sibling(World):
    def _random(self, *purpose: object) -> Random:
        return Random(repr((self.seed, *purpose, *(() if purpose[0] == "effect" else ("sibling",)))))


@dataclass(frozen=True)
class Stranger(World):
    inherited: str = ""

    def _random(self, *purpose: object) -> Random:
        return Random(repr((self.seed, *purpose, "stranger")))

    def skills(self, context: str) -> tuple[float, ...]:
        for line in self.inherited.splitlines():
            context = context.replace(line, line.partition(" for kinds")[0] + " for kinds 99: nothing.")
        return super().skills(context)


def trial(regime: str, seed: int) -> dict[tuple[str, int], dict]:
    plugins, found = ours.installed(), {}
    for budget in BUDGETS:
        found["alone", budget] = ours.run(Sibling(regime, seed), budget, plugins)
    with tempfile.TemporaryDirectory() as first:
        ours.solve(World(regime, seed), FIRST_BUDGET, plugins, Path(first), "first")
        rules = [
            line[2:]
            for line in Path(first, "knowledge/first/playbook.md").read_text().splitlines()
            if line[:6] == "- Rule"
        ]
        worlds = {"related": Sibling(regime, seed), "misleading": Stranger(regime, seed, "\n".join(rules))}
        for name, world in worlds.items():
            for budget in BUDGETS:
                found[name, budget] = ours.run(world, budget, plugins, after=first)
    return found


if __name__ == "__main__":
    start, end = map(int, sys.argv[1].split("-"))
    for regime in ("easy", "harsh"):
        trials = [trial(regime, seed) for seed in range(start, end + 1)]
        for key in trials[0]:
            runs = [one[key] for one in trials]
            gain = fmean(100 * (run["score"] - 0.6) * run["promoted"] for run in runs)
            calls = fmean(run["calls"] for run in runs)
            print(f"{regime}, {key[0]}, budget {key[1]}: gain {gain:.1f} in {calls:.0f} calls")
