"""Games, compression and the archive, beside their peers: bench_knowledge.py BIN_WITH_AUTOCONTEXT_AND_HYPERCONTEXT"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

from autocontext.app import App
from autocontext.knowledge import Archive, Entry
from autocontext.text import estimate_tokens

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.playbooks import RULES, playbook

OURS = Path(sys.executable).with_name("autoctx")
BUDGET = 2800
THEIR_COMPACTION = """
from autocontext.knowledge.compaction import compact_prompt_component
print(compact_prompt_component("playbook", open("playbook.md").read()))"""


class Timing(NamedTuple):
    cpu: float
    wall: float
    stdout: str


def timed(*command: object, times: int = 1, folder: str = "") -> Timing:
    """The median. With no folder, each time is in an empty one."""
    timings = []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as empty:
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            done = subprocess.run(
                list(map(str, command)), cwd=folder or empty, check=True, capture_output=True, text=True
            )
            wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
            timings.append(Timing(sum(after[:2]) - sum(before[:2]), wall, done.stdout))
    return Timing(median(one.cpu for one in timings), median(one.wall for one in timings), timings[0].stdout)


def games(peers: Path) -> None:
    theirs = timed(peers / "autoctx", "run", "grid_ctf", "--iterations", 100, "--json")
    print(f"run grid_ctf, autocontext, 100: {theirs.cpu:.2f} s")
    for generations in (1, 100, 1000):
        cpu = timed(OURS, "run", "grid_ctf", "--iterations", generations, "--json", times=3).cpu
        print(f"run grid_ctf, autoctx, {generations:,}: {cpu:.2f} s")


def compression(peers: Path, folder: str) -> None:
    Path(folder, "playbook.md").write_text(playbook(1_000_000, seed=7))
    commands = {
        "autoctx": (OURS, "compress", "--input", "playbook.md", "--budget", BUDGET),
        "hypercontext": (peers / "python", "-m", "hypercontext", "compress", "playbook.md", "--budget", BUDGET),
        "autocontext": (peers / "python", "-c", THEIR_COMPACTION),
    }
    for name, command in commands.items():
        _, wall, text = timed(*command, times=3, folder=folder)
        kept = sum(rule in text for rule in RULES)
        print(f"compress, {name}: {kept} rules, {estimate_tokens(text):,} tokens, {wall:.2f} s")


def archive(folder: str) -> None:
    random, words = Random(0), " ".join(RULES).split()
    timed(OURS, "run", "othello", "--iterations", 3, folder=folder)
    with App(cwd=Path(folder)) as app:
        Archive(app.store).add(
            Entry(
                f"gen_{n}",
                "",
                f"task-{n % 50}",
                "run",
                n,
                random.random(),
                False,
                False,
                " ".join(random.sample(words, 20)),
            )
            for n in range(100_000)
        )
    listing = timed(OURS, "list", times=7, folder=folder).cpu
    for query in ("task:task-7 fitness:>0.8", "parcel fitness:>0.5", "the", "run:absent"):
        cpu = timed(OURS, "archive", "--query", query, times=7, folder=folder).cpu
        print(f"archive --query {query!r}: {cpu:.2f} s, {cpu / listing:.2f} of `list`")


if __name__ == "__main__":
    os.environ["AUTOCONTEXT_AGENT_PROVIDER"] = "deterministic"
    with tempfile.TemporaryDirectory() as project:
        compression(Path(sys.argv[1]).absolute(), project)
        archive(project)
    games(Path(sys.argv[1]).absolute())
