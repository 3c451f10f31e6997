"""What tracing costs, beside PyPI's autocontext: bench_traces.py PEER_PYTHON. With a number, it ingests so many.

Both sides need the same version of openai. The client's transport is in memory, so only the work is timed.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

from autocontext.production_traces import build_trace

ROUNDS, CALLS = 7, 500
AT = "2026-04-17T12:00:00.000Z"
SYSTEM = "You answer for a shop. Be brief and kind, and never promise a refund. " * 8


def built(asked: str) -> dict:
    said = {"system": SYSTEM, "user": asked, "assistant": "It left the depot today, and should be with you tomorrow."}
    return build_trace(
        provider="openai",
        model="small",
        messages=[{"role": role, "content": text, "timestamp": AT} for role, text in said.items()],
        timing={"startedAt": AT, "endedAt": AT, "latencyMs": 900},
        usage={"tokensIn": 160, "tokensOut": 14},
        env={"environmentTag": "production", "appId": "shop"},
    )


def one_side() -> None:
    import httpx2
    from openai import OpenAI

    from autocontext.integrations.openai import FileSink, instrument_client

    choice = {"index": 0, "message": {"role": "assistant", "content": "Tomorrow."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 160, "completion_tokens": 2, "total_tokens": 162}
    reply = {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply))
    plain, sink = OpenAI(api_key="k", http_client=httpx2.Client(transport=transport)), FileSink("traces.jsonl")
    traced = instrument_client(plain, sink=sink, app_id="shop")
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Where is my order?"}]
    works = [lambda c=client: c.chat.completions.create(model="m", messages=messages) for client in (plain, traced)]
    seconds = [0.0, 0.0, 0.0]
    for call in range(-50, CALLS):
        for place, work in enumerate([*works, lambda: built("Where is my order?")]):
            for _ in range(repeats := 10 if place == 2 else 1):
                started = time.perf_counter()
                work()
                seconds[place] += (time.perf_counter() - started) / repeats * (call >= 0)
    sink.close()
    assert len(Path("traces.jsonl").read_text().splitlines()) == CALLS + 50
    print(json.dumps([seconds[2] / CALLS, (seconds[1] - seconds[0]) / CALLS]))


def compare(peer: str) -> None:
    def run(python: str) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            return json.loads(subprocess.check_output([python, Path(__file__).absolute()], cwd=folder))

    rounds = [[run(python) for python in (sys.executable, peer)] for _ in range(ROUNDS)]
    for place, name in enumerate(("build_trace", "added to a call")):
        ours, theirs = (median(sides[side][place] for sides in rounds) for side in (0, 1))
        print(f"{name}: ours {ours * 1e6:.0f} µs, peer {theirs * 1e6:.0f} µs, ratio {ours / theirs:.2f}")


def ingest(number: int) -> None:
    random = Random(0)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "traces.jsonl").open("w") as file:
            for _ in range(number):
                address = f" Write to u{random.getrandbits(24)}@example.com" * (random.random() < 0.1)
                print(json.dumps(built(f"Where is order {random.getrandbits(20)}?{address}")), file=file)
        started, command = (
            time.perf_counter(),
            [sys.executable, "-m", "autocontext", "traces", "ingest", "traces.jsonl"],
        )
        subprocess.run(command, cwd=folder, check=True, env={"PATH": os.environ["PATH"]})
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{seconds:.1f} s, {seconds / number * 1e6:.0f} µs a trace, {peak / 1024:.0f} MB")


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            one_side()
        case [given] if given.isdecimal():
            ingest(int(given))
        case [peer]:
            compare(peer)
