"""One optimiser on one task: it searches, and what it found answers test rows that it has never been shown."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from meter import Meter

from autocontext.text import normalise

SEARCH_CALLS = 400
ANSWER_TOKENS = 64
PATIENCE_SECONDS = 1800

Rows = list[dict[str, str]]
Answerer = Callable[[str], str]


@dataclass(frozen=True)
class Task:
    prompt: str
    train: Rows
    val: Rows


def is_right(answer: str, expected: str) -> bool:
    return normalise(answer) == normalise(expected)


def chat(meter: Meter, messages: list[dict[str, str]], **options: object) -> str:
    body = {"model": meter.model, "messages": messages, "max_tokens": ANSWER_TOKENS, "temperature": 0.0} | options
    return json.loads(meter.complete(json.dumps(body).encode()))["choices"][0]["message"]["content"]


def main(methods: Mapping[str, Callable[[Task, Meter], Answerer]]) -> None:
    """Arguments: TASK_FOLDER BASE_URL RESULTS_FOLDER. A method that has a result there is not run again."""
    folder, upstream, results = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    train, val, test = (_rows(folder / f"{name}.jsonl") for name in ("train", "val", "test"))
    task, meter = Task((folder / "prompt.txt").read_text().strip(), train, val), Meter(upstream, results / "replies")
    for name, method in methods.items():
        if (path := results / f"{folder.name} {name}.json").exists():
            continue
        answer = method(task, meter)
        search = meter.take()
        right = [is_right(answer(row["input"]), row["expected"]) for row in test]
        result = {"task": folder.name, "method": name, "search": search, "serving": meter.take(), "right": right}
        path.write_text(json.dumps(result))
        print(f"{name}: {sum(right)} of {len(right)} right, after {search}", flush=True)


def _rows(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_text().splitlines()]
