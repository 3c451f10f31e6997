"""Trains on FOLDER/train.jsonl with the defaults, and scores FOLDER/test.jsonl: bench_train.py FOLDER [BACKEND]"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main(folder: str, backend: str = "cpu") -> None:
    data = Path(folder).absolute()
    with tempfile.TemporaryDirectory() as project:

        def autoctx(*words: object) -> dict:
            command = [sys.executable, "-m", "autocontext", *map(str, words), "--json"]
            return json.loads(subprocess.run(command, cwd=project, stdout=subprocess.PIPE, check=True).stdout)

        started = time.monotonic()
        trained = autoctx("train", "--scenario", data.name, "--dataset", data / "train.jsonl", "--backend", backend)
        minutes, model = (
            (time.monotonic() - started) / 60,
            ("--provider", trained["provider"], "--model", trained["model"]),
        )
        autoctx("promotion", "apply", trained["candidate"], "--to", "active")
        found = autoctx("apply", data.name, "--data", data / "test.jsonl", *model)
    print(
        f"{trained['rows']} rows, {trained['epochs']} epochs, {minutes:.1f} minutes: {found['score']:.1%}, with",
        end=" ",
    )
    print(f"{found['tokens_in'] / found['calls']:.0f} prompt tokens a call")


if __name__ == "__main__":
    main(*sys.argv[1:])
