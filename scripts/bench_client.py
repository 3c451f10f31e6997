"""CPU per call of our client and of LiteLLM's, against one loopback mock: bench_client.py PYTHON_WITH_LITELLM"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

CALLS, ROUNDS, IN_FLIGHT = 300, 5, 16
MODELS = {"openai": "gpt-4o-mini", "anthropic": "claude-sonnet-5-6"}
MESSAGES = [{"role": "system", "content": "Answer well. " * 100}, {"role": "user", "content": "Hello there. " * 20}]
NO_DOWNLOADS = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
Ways = dict[str, Callable[[], object] | Callable[[], Awaitable[object]]]


def ours(provider: str, url: str) -> Ways:
    from autocontext.calls import create_provider

    client = create_provider(provider, model=MODELS[provider], base_url=url, api_key="key")
    return {
        "blocking": lambda: client.complete(MESSAGES, max_tokens=100),
        "streamed": lambda: list(client.stream(MESSAGES, max_tokens=100)),
        "async": lambda: client.ask(MESSAGES, max_tokens=100),
    }


def theirs(provider: str, url: str) -> Ways:
    import litellm

    call = {"model": f"{provider}/{MODELS[provider]}", "api_base": url, "api_key": "key", "max_tokens": 100}
    return {
        "blocking": lambda: litellm.completion(messages=MESSAGES, **call),
        "streamed": lambda: list(litellm.completion(messages=MESSAGES, stream=True, **call)),
        "async": lambda: litellm.acompletion(messages=MESSAGES, **call),
    }


def milliseconds(way: str, call: Callable) -> float:
    """Of the whole process, so that work left to other threads counts."""

    async def together(count: int) -> None:
        for _ in range(count // IN_FLIGHT):
            await asyncio.gather(*(call() for _ in range(IN_FLIGHT)))

    with asyncio.Runner() as runner:
        for count in (2 * IN_FLIGHT, CALLS // IN_FLIGHT * IN_FLIGHT):
            started = time.process_time()
            runner.run(together(count)) if way == "async" else [call() for _ in range(count)]
            runner.run(asyncio.sleep(0.2))
    return 1000 * (time.process_time() - started) / count


def measure(side: str, url: str) -> None:
    make = {"ours": ours, "theirs": theirs}[side]
    ways = ((f"{name}, {way}", way, call) for name in MODELS for way, call in make(name, url).items())
    print(json.dumps({label: milliseconds(way, call) for label, way, call in ways}))


def compare(their_python: str) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.server import Server
    from tests.wires import speaking

    runs: dict[str, list[dict[str, float]]] = {"ours": [], "theirs": []}
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        server.respond = speaking("A reply of ordinary length. " * 10)
        environment = os.environ | NO_DOWNLOADS | {"AUTOCONTEXT_CONFIG_DIR": folder}
        for side, python in (("ours", sys.executable), ("theirs", their_python)) * ROUNDS:
            command = [python, Path(__file__).absolute(), side, server.url]
            done = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE)
            runs[side].append(json.loads(done.stdout.splitlines()[-1]))
    print("| Call | autoctx, ms | LiteLLM, ms | Ratio |")
    for label in runs["ours"][0]:
        mine, other = (median(run[label] for run in side) for side in runs.values())
        print(f"| {label} | {mine:.2f} | {other:.2f} | {mine / other:.2f} |")


if __name__ == "__main__":
    measure(*sys.argv[1:]) if len(sys.argv) == 3 else compare(*sys.argv[1:])
