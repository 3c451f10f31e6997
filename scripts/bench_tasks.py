"""Solves tasks with the configured model and scores the result on their test rows: bench_tasks.py FOLDER...

A task's folder holds prompt.txt, train.jsonl to search on, val.jsonl to seal, and test.jsonl.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def autoctx(project: str, *arguments: object) -> Any:
    command = [sys.executable, "-m", "autocontext", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, cwd=project, check=True, stdout=subprocess.PIPE).stdout)


def measure(task: Path) -> str:
    prompt, train, val, test = (task / name for name in ("prompt.txt", "train.jsonl", "val.jsonl", "test.jsonl"))
    goal = prompt.read_text().splitlines()[0]
    with tempfile.TemporaryDirectory() as project:
        started = time.monotonic()
        report = autoctx(project, "solve", goal, "--name", "task", "--prompt", prompt, "--data", train, "--sealed", val)
        seconds = time.monotonic() - started
        score = autoctx(project, "apply", "task", "--data", test)["score"]
    return (
        f"| {task.name} | {report['verdict']} | {report['baseline_score']:.1%} | {report['best_score']:.1%} "
        f"| {report['rows_measured']} | {report['calls']} | {seconds:.0f} s | {score:.1%} |"
    )


if __name__ == "__main__":
    print("| Task | Verdict | Before | After | Sealed rows | Calls | Time | Test rows |")
    for folder in sys.argv[1:]:
        print(measure(Path(folder).resolve()), flush=True)
