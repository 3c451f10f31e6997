"""CPU cost of `autoctx --help`, side by side with another program's: bench_startup.py PEER_AUTOCTX"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

ROUNDS = 21


def cpu_seconds(program: Path, environment: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([program, "--help"], check=True, capture_output=True, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(peer: str) -> None:
    programs = Path(sys.executable).with_name("autoctx"), Path(peer)
    # Interleaved, so that a busy spell hits both. The first round compiles bytecode and is dropped.
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        _, *rounds = ([cpu_seconds(program, environment) for program in programs] for _ in range(ROUNDS + 1))
    ours, theirs = map(median, zip(*rounds, strict=True))
    print(f"ours {ours * 1000:.0f} ms, peer {theirs * 1000:.0f} ms, ratio 1/{theirs / ours:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
