"""CPU per step of our tool loop and of pydantic-ai's, against one loopback mock: bench_agent.py PYTHON_WITH_IT"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median

ROUNDS = 5
TASKS = {"1 call": (1, 100), "10 calls": (10, 20), "50 calls": (50, 4)}
"""Tool calls in a task, and tasks timed."""
LONG_SESSION, BLOCK = 1000, 200
INSTRUCTIONS, MODEL = "Answer well. " * 100, "gpt-4o-mini"
stamps: list[float] = []


def look_up(key: str, limit: int = 3) -> str:
    """Look a key up."""
    stamps.append(time.process_time())
    return "A result of ordinary length. " * 10


def ours(url: str, **options: object) -> Callable[[str], object]:
    from autocontext.agents import create_agent

    llm = {"provider": "openai", "model": MODEL, "base_url": url, "api_key": "key"}
    return create_agent(INSTRUCTIONS, llm=llm, actions=[look_up], max_steps=2000, max_calls=2000, **options).send


def stored(url: str) -> Callable[[str], object]:
    return ours(url, storage=True)


def theirs(url: str) -> Callable[[str], object]:
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key="key"))
    agent = Agent(model, instructions=INSTRUCTIONS, tools=[look_up])
    return lambda message: agent.run_sync(message, usage_limits=UsageLimits(request_limit=None))


def measure(side: str, url: str, kind: str) -> None:
    """In milliseconds of the whole process, so that work left to other threads counts."""
    send, found = {"ours": ours, "stored": stored, "theirs": theirs}[side](url), {}
    send("Calls: 5.")
    for label, (calls, tasks) in TASKS.items() if kind == "tasks" else ():
        started = time.process_time()
        for _ in range(tasks):
            send(f"Calls: {calls}.")
        found[label] = 1000 * (time.process_time() - started) / tasks / (calls + 1)
    if kind == "session":
        stamps.clear()
        send(f"Calls: {LONG_SESSION + 1}.")
        found = {n: 1000 * (end - start) / BLOCK for n, (start, end) in enumerate(pairwise(stamps[::BLOCK]))}
    print(json.dumps(found))


def compare(their_python: str) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.server import Server
    from tests.stage import call, spoken

    left = [0]

    def respond(request: object) -> object:
        server.requests.clear()
        last = request.body["messages"][-1]
        if "tools" not in request.body:
            line = "A summary. " * 50
        else:
            left[0] = int(last["content"].split()[1][:-1]) if last["role"] == "user" else left[0] - 1
            line = [call("look_up", key="tea")[0] | {"id": f"call-{left[0]}"}] if left[0] else "Done."
        reply = spoken(request, line) | {"id": "1", "object": "chat.completion", "created": 1, "model": MODEL}
        reply["choices"][0]["index"], reply["usage"]["total_tokens"] = 0, 12
        return 200, reply, {"content-type": "application/json"}

    def run(side: str, kind: str) -> dict[str, float]:
        command = [
            their_python if side == "theirs" else sys.executable,
            Path(__file__).absolute(),
            side,
            server.url,
            kind,
        ]
        return json.loads(
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
        )

    with Server() as server, tempfile.TemporaryDirectory() as folder:
        server.respond = respond
        rounds = [[run(side, "tasks") for side in ("ours", "stored", "theirs")] for _ in range(ROUNDS)]
        print("| Task | autoctx, ms | With storage | pydantic-ai | Ratios |")
        for label in TASKS:
            mine, kept, other = (median(one[label] for one in side) for side in zip(*rounds, strict=True))
            print(f"| {label} | {mine:.2f} | {kept:.2f} | {other:.2f} | {mine / other:.2f}, {kept / other:.2f} |")
        for side in ("ours", "stored"):
            print(f"{side}, ms a step by {BLOCK}s:", *(f"{ms:.2f}" for ms in run(side, "session").values()))


if __name__ == "__main__":
    measure(*sys.argv[1:]) if len(sys.argv) == 4 else compare(*sys.argv[1:])
