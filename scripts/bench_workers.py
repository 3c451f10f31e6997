"""One evaluation that waits on its model, with one worker and with four. It needs PostgreSQL: bench_workers.py"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.server import Server, completion
from tests.workers import postgres
from tests.world import jsonl, parcels

ROWS, SECONDS, CONCURRENCY = 2048, 0.5, 8
AUTOCTX = sys.executable, "-m", "autocontext"


def autoctx(*words: object) -> dict:
    return json.loads(subprocess.run([*AUTOCTX, *map(str, words), "--json"], capture_output=True, check=True).stdout)


def timed(count: int) -> float:
    """From the start of `queue` to the end of `wait`."""
    command = [*AUTOCTX, "worker", "--poll-interval", "0.2"]
    workers = [
        subprocess.Popen(command, cwd=tempfile.mkdtemp(dir=Path.cwd()), stderr=subprocess.DEVNULL) for _ in range(count)
    ]
    try:
        while autoctx("status")["workers"] < count:
            time.sleep(1)
        started = time.monotonic()
        job = autoctx(
            "queue",
            "apply",
            "depots",
            "--data",
            "many.jsonl",
            "--fresh",
            "--concurrency",
            CONCURRENCY,
            "--max-calls",
            ROWS,
        )
        assert autoctx("wait", job["task_id"])["result"]["calls"] == ROWS
        return time.monotonic() - started
    finally:
        for worker in workers:
            worker.terminate()
            worker.wait()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, postgres() as database, Server() as model:
        os.chdir(folder)
        os.environ.update(
            AUTOCONTEXT_QUEUE_URL=database.url,
            AUTOCONTEXT_AGENT_BASE_URL=model.url,
            AUTOCONTEXT_AGENT_DEFAULT_MODEL="m",
        )
        Path("few.jsonl").write_text(jsonl(parcels(40)))
        Path("many.jsonl").write_text(jsonl(parcels(ROWS, 1000)))
        autoctx("solve", "Route", "--name", "depots", "--data", "few.jsonl", "--iterations", 1, "--static")
        model.respond = lambda request: time.sleep(SECONDS) or completion("north")
        one, four = timed(1), timed(4)
        print(f"one worker {one:.1f} s, four {four:.1f} s: {one / four:.2f} times as fast")


if __name__ == "__main__":
    main()
