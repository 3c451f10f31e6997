"""Times the features through each door, at a usual size and ten times that, with no model: bench_all.py [SEED]"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from random import Random

import attrs
import httpx
from mcp import Client, StdioServerParameters

from autocontext import Op
from autocontext.app import App
from autocontext.operations import Call
from autocontext.production_traces import build_trace
from autocontext.simulate.specs import EXAMPLE

AUTOCTX = sys.executable, "-m", "autocontext"
Door = Callable[[Op, dict], Awaitable[object]]


def features(scale: int) -> dict[str, dict]:
    rows = {"name": "s", "data": "rows.jsonl", "max_calls": 10**6}
    return {
        "solve": {"goal": "Sort", "run_id": "r", "iterations": 4} | rows,
        "apply": rows,
        "check": rows,
        "show": {"run_id": "r"},
        "lineage": {"run_id": "r"},
        "export": {"scenario": "s", "format": "bundle"},
        "train": {"scenario": "s", "dry_run": True},
        "run": {"name": "grid_ctf", "iterations": 10 * scale, "no_model": True},
        "benchmark": {"name": "othello", "runs": scale, "iterations": 3, "no_model": True},
        "list": {},
        "archive": {},
        "candidate list": {},
        "judge": {"prompt": "Task", "output": "An answer. " * 100 * scale, "rubric": "Good."},
        "improve": {"prompt": "A task. " * 100 * scale, "rubric": "Good."},
        "compress": {"text": Path("notes.txt").read_text(), "ratio": 0.3},
        "traces ingest": {"path": "traces.jsonl"},
        "traces list": {"containing": "zzz"},
        "traces stats": {},
        "simulate": {"spec": "spec.yaml", "sweep": [f"max_escalations=1:{20 * scale}"], "name": "m"},
        "analyze": {"id": "m"},
        "investigate": {"description": "Why?", "evidence": ["traces.jsonl"]},
        "mission create": {"goal": "Write."},
        "queue add": {"spec_name": "othello"},
        "queue status": {},
    }


def write_inputs(scale: int, random: Random) -> None:
    words = ["".join(random.choices("abcdefghijklmnop", k=random.randint(3, 9))) for _ in range(3000)]

    def sentence(topic: int) -> str:
        return " ".join([*random.choices(words[topic * 20 : topic * 20 + 20], k=3), *random.choices(words, k=9)]) + "."

    def trace() -> dict:
        at = "2026-01-01T00:00:00Z"
        said = [{"role": role, "content": sentence(0), "timestamp": at} for role in ("user", "assistant")]
        facts = {"timing": {"startedAt": at, "endedAt": at, "latencyMs": 1}, "usage": {"tokensIn": 1, "tokensOut": 1}}
        return build_trace(
            provider="openai", model="m", messages=said, env={"environmentTag": "e", "appId": "a"}, **facts
        )

    rows = ({"input": sentence(n % 12), "expected": words[n % 12]} for n in range(300 * scale))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("traces.jsonl").write_text("".join(json.dumps(trace()) + "\n" for _ in range(2000 * scale)))
    Path("notes.txt").write_text(" ".join(sentence(n % 50) for n in range(120 * scale)))
    Path("spec.yaml").write_text(EXAMPLE.read_text())


@asynccontextmanager
async def command_line(app: App) -> AsyncIterator[Door]:
    async def call(op: Op, arguments: dict) -> None:
        words = [*op.name.split(), "--json"]
        for field in (field for field in attrs.fields(app.operation(op.name).params) if field.name in arguments):
            flag, value = (field.metadata["flags"] or [f"--{field.name.replace('_', '-')}"])[-1], arguments[field.name]
            words += [flag] * (not field.metadata["positional"])
            words += [] if value is True else value if isinstance(value, list) else [str(value)]
        done = subprocess.run([*AUTOCTX, *words], capture_output=True)
        assert done.returncode < 2, (op.name, done.stderr)

    yield call


@asynccontextmanager
async def python(app: App) -> AsyncIterator[Door]:
    yield lambda op, arguments: app.operation(op.name).perform(arguments, Call(app))


@asynccontextmanager
async def mcp(app: App) -> AsyncIterator[Door]:
    async def call(op: Op, arguments: dict) -> None:
        assert not (found := await client.call_tool(op.tool or op.name, arguments)).is_error, found.content

    async with Client(
        StdioServerParameters(
            command=AUTOCTX[0], args=[*AUTOCTX[1:], "mcp-serve", "--wait", "600"], env=dict(os.environ)
        )
    ) as client:
        await client.list_tools()
        yield call


@asynccontextmanager
async def http(app: App) -> AsyncIterator[Door]:
    async def call(op: Op, arguments: dict) -> None:
        client.post(f"/api/tools/{op.tool or op.name}", json=arguments).raise_for_status()

    with subprocess.Popen([*AUTOCTX, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        said = json.loads(server.stdout.readline())
        try:
            with httpx.Client(
                base_url=said["url"], headers={"authorization": f"Bearer {said['token']}"}, timeout=600
            ) as client:
                client.get("/openapi.json")
                yield call
        finally:
            server.terminate()


async def main(seed: str = "0") -> None:
    os.environ.update(AUTOCONTEXT_AGENT_PROVIDER="deterministic", AUTOCONTEXT_EMBEDDING_MODEL="none")
    doors, seconds = {"CLI": command_line, "Python": python, "MCP": mcp, "HTTP": http}, {}
    for label, opened in doors.items():
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder, chdir(folder), App() as app:
                write_inputs(scale, Random(seed))
                async with opened(app) as door:
                    for name, arguments in features(scale).items():
                        op, started = app.operation(name).op, time.perf_counter()
                        await door(op, arguments)
                        seconds.setdefault(name, {}).setdefault(label, []).append(time.perf_counter() - started)
    print(f"| Feature | {' | '.join(doors)} |\n|{'---|' * (len(doors) + 1)}")
    for name, found in seconds.items():
        print(f"| `{name}` |", " | ".join(f"{usual:.2f} / {large:.2f}" for usual, large in found.values()), "|")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
