"""Tabulates the results of ours.py and rivals.py: compare.py RESULTS_FOLDER"""

import json
import sys
from itertools import groupby
from pathlib import Path

from autocontext.promotion import PairedTest

REFERENCE = "autoctx"


def lead(ours: list[bool], theirs: list[bool]) -> str:
    """In points, with its paired 95% interval."""
    test = PairedTest(len(ours), pass_fail=True, alpha=0.025)
    for mine, other in zip(ours, theirs, strict=True):
        test.add(mine - other)
    result = test.result()
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * value for value in (result.gain, *result.interval)))


def main(folder: str) -> None:
    results = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    results.sort(key=lambda result: (result["task"], -sum(result["right"])))
    for task, group in groupby(results, key=lambda result: result["task"]):
        methods = {result["method"]: result for result in group}
        print(f"\n| {task} | Test score | Lead of {REFERENCE} | Search calls | Search tokens | Prompt tokens a row |")
        print("|---" * 6 + "|")
        for name, result in methods.items():
            right, search = result["right"], result["search"]
            cells = (
                name,
                f"{sum(right) / len(right):.1%}",
                "" if name == REFERENCE else lead(methods[REFERENCE]["right"], right),
                search["calls"],
                f"{search['prompt_tokens'] + search['completion_tokens']:,}",
                round(result["serving"]["prompt_tokens"] / len(right)),
            )
            print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
