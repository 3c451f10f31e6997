"""Throughput over HTTP, and growth with rows and generations, against a loopback mock: bench_scale.py"""

import asyncio
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from random import Random
from typing import NamedTuple

IN_FLIGHT, LATENCY = 64, 0.2


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    result: dict


def serve(listener: socket.socket) -> None:
    """Answers at random, so that a search always has something to try. The model's name is the delay."""

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while not reader.at_eof():
            try:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
            except asyncio.IncompleteReadError:
                return
            raw = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            request, luck = json.loads(raw), zlib.crc32(raw)
            await asyncio.sleep(float(request["model"]))
            text = "yes" if luck % 2 else "no"
            if schema := request.get("response_format"):
                fields = schema["json_schema"]["schema"]["properties"]
                text = json.dumps({name: [] if name == "groups" else f"Try approach {luck}." for name in fields})
            usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": 1}
            body = json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}).encode()
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))

    async def main() -> None:
        await (await asyncio.start_server(converse, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(main())


def rows(folder: str, count: int) -> Path:
    random, path = Random(count), Path(folder, f"{count}.csv")
    texts = (" ".join(f"w{word}" for word in random.choices(range(5000), k=25)) for _ in range(count))
    path.write_text("text,label\n" + "".join(f"{text},{random.choice(['yes', 'no'])}\n" for text in texts))
    return path


def autoctx(folder: str, *arguments: object) -> Cost:
    started = time.monotonic()
    command = [sys.executable, "-m", "autocontext", *map(str, arguments), "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        result = json.loads(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, result)


def solve(folder: str, count: int, generations: int, *options: object) -> Cost:
    data, name = rows(folder, count), f"s{count}-{generations}"
    return autoctx(
        folder,
        "solve",
        name,
        "--name",
        name,
        "--data",
        data,
        "--iterations",
        generations,
        "--max-calls",
        10**6,
        *options,
    )


def measure(folder: str) -> None:
    slow = ("--model", LATENCY, "--concurrency", IN_FLIGHT)
    searched = solve(folder, 2000, 20, *slow)
    applied = autoctx(folder, "apply", "s2000-20", "--data", rows(folder, 6400), "--max-calls", 6400, *slow)
    for name, cost in (("apply, 6,400 rows", applied), ("solve, 20 generations", searched)):
        rate = cost.result["calls"] / cost.seconds
        print(f"{name}: {rate:.0f} calls/s with start-up, {rate * LATENCY / IN_FLIGHT:.0%} of the ideal")
    for count, generations in ((1000, 10), (10_000, 10), (100_000, 10), (100_000, 100), (100_000, 1000)):
        cost = solve(folder, count, generations, "--model", 0)
        spent = f"{cost.result['calls']:,} | {cost.cpu:.1f} s | {cost.megabytes:.0f} MB"
        print(f"| {count:,} | {cost.result['generations']:,} | {spent} |", flush=True)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as port, tempfile.TemporaryDirectory() as project:
        multiprocessing.Process(target=serve, args=(port,), daemon=True).start()
        os.environ["AUTOCONTEXT_EMBEDDING_MODEL"] = "none"
        os.environ["AUTOCONTEXT_AGENT_BASE_URL"] = f"http://127.0.0.1:{port.getsockname()[1]}"
        measure(project)
