"""A sweep of 1,000 points by 100 runs of 20 steps, beside the same model in SimPy; and a search of a large log.

scripts/uv run --with simpy python scripts/bench_simulate.py
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, median

ROUNDS, RUNS, STEPS = 5, 100, 20
SPEC = {
    "description": "A shop reorders when its stock runs low.",
    "max_steps": STEPS,
    "variables": {"reorder_at": 5, "batch": 10, "reliability": 0.8},
    "state": {"stock": 10, "demand": 0, "lost": 0, "held": 0},
    "events": [
        {
            "set": {
                "demand": "exponential(3)",
                "lost": "lost + max(0, demand - stock)",
                "stock": "max(0, stock - demand)",
            }
        },
        {"when": "stock <= reorder_at and chance(reliability)", "set": {"stock": "stock + batch"}},
        {"set": {"held": "held + stock"}},
    ],
    "outcomes": {"lost": "lost", "held": "held"},
}
SWEEP = "reorder_at=1:10:1,batch=2:20:2,reliability=0.1:1:0.1"


def in_simpy() -> None:
    import simpy

    def shop(env, random, reorder_at, batch, reliability, results):
        stock, lost, held = 10, 0, 0
        for _ in range(STEPS):
            yield env.timeout(1)
            demand = random.expovariate(1 / 3)
            lost, stock = lost + max(0, demand - stock), max(0, stock - demand)
            if stock <= reorder_at and random.random() < reliability:
                stock += batch
            held += stock
        results.append((lost, held))

    random, means = Random(0), []
    for point in product(range(1, 11), range(2, 21, 2), (tenths / 10 for tenths in range(1, 11))):
        results = []
        for _ in range(RUNS):
            env = simpy.Environment()
            env.process(shop(env, random, *point, results))
            env.run()
        means.append(fmean(lost for lost, _ in results))
    print(fmean(means))


def timed(command: list[object], folder: str) -> tuple[float, str]:
    compiled = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/cache"}
    started = time.perf_counter()
    output = subprocess.check_output(list(map(str, command)), cwd=folder, text=True, env=compiled)
    return time.perf_counter() - started, output


def sweep(folder: str) -> None:
    Path(folder, "shop.json").write_text(json.dumps(SPEC))
    ours = [sys.executable, "-m", "autocontext", "simulate", "--spec", "shop.json", "--sweep", SWEEP, "--json"]
    rounds = [
        [timed(side, folder) for side in (ours, [sys.executable, Path(__file__).absolute(), "simpy"])]
        for _ in range(ROUNDS)
    ]
    mine, theirs = (median(sides[side][0] for sides in rounds) for side in (0, 1))
    lost = fmean(point["outcomes"]["lost"]["mean"] for point in json.loads(rounds[0][0][1])["sweep"]["results"])
    print(f"ours {mine:.2f} s, SimPy {theirs:.2f} s, ratio {mine / theirs:.2f}")
    print(f"mean loss: ours {lost:.1f}, SimPy {float(rounds[0][1][1]):.1f}")


def large_log(folder: str) -> None:
    from autocontext.investigate.desk import Desk
    from autocontext.investigate.sources import Source

    random = Random(0)
    lines = "".join(
        f"2026-04-14T@@:00:00Z INFO GET /items/{random.getrandbits(30)} status=200 took {n % 300}ms\n"
        for n in range(15_500)
    )
    with (path := Path(folder, "app.log")).open("w") as file:
        for part in range(1000):
            file.write(lines.replace("@@", f"{part // 50:02}"))
    desk = Desk([Source("app.log", path)], Path(folder), [])
    for name, work in {
        "search for words": lambda: desk.search("pool exhausted"),
        "search for a pattern": lambda: desk.search(r"status=5\d\d"),
        "compare": lambda: desk.compare("app.log", "2026-04-14 10:00"),
    }.items():
        started = time.perf_counter()
        work()
        print(f"{name}, {path.stat().st_size / 1e9:.1f} GB: {time.perf_counter() - started:.1f} s")
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        in_simpy()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sweep(scratch)
            large_log(scratch)
