"""The gateway beside the LiteLLM proxy, each alone on one core: bench_gateway.py LITELLM"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

UPSTREAM, OURS, THEIRS, TOKEN = 18470, 18471, 18472, "sk-benchmark-0123456789"
ROUNDS, SECONDS, CLIENTS, STREAMS, PIECES = 5, 4, 16, 500, 40
ASKED = [
    {"role": "system", "content": "Route each ticket. " * 40},
    {"role": "user", "content": "Charged twice, a@b.co"},
]
HEAD = {"id": "c", "created": 1, "model": "gpt-5.4-mini"}
REPLY = HEAD | {
    "object": "chat.completion",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "billing"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 200, "completion_tokens": 2, "total_tokens": 202},
}


async def length_of(reader: asyncio.StreamReader) -> tuple[bytes, int]:
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    return head, int(head.partition(b"content-length:")[2].partition(b"\r\n")[0] or 0)


async def upstream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    whole = json.dumps(REPLY).encode()
    with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
        while True:
            if not json.loads(await reader.readexactly((await length_of(reader))[1]) or "{}").get("stream"):
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n")
                writer.write(b"content-length: %d\r\n\r\n%s" % (len(whole), whole))
                continue
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
            for left in reversed(range(PIECES)):
                choice = {"index": 0, "delta": {"content": "word "}, "finish_reason": None if left else "stop"}
                frame = f"data: {json.dumps(HEAD | {'choices': [choice]})}\n\n".encode()
                writer.write(b"%x\r\n%s\r\n" % (len(frame), frame))
                await asyncio.sleep(0.25)
            writer.write(b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")


def request(streamed: bool) -> bytes:
    body = json.dumps({"model": "gpt-5.4-mini", "messages": ASKED, "stream": streamed})
    headers = f"host: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-type: application/json"
    return f"POST /v1/chat/completions HTTP/1.1\r\n{headers}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


async def client(port: int, seconds: float) -> list[float]:
    (reader, writer), sent, waits = await asyncio.open_connection("127.0.0.1", port), request(False), []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline:
        writer.write(sent)
        head, length = await length_of(reader)
        assert b"billing" in await reader.readexactly(length), head
        waits.append(time.perf_counter() - started)
    writer.close()
    return waits


async def measure(port: int) -> tuple[float, float]:
    """Requests a second, and one client's wait in ms."""
    started = time.perf_counter()
    done = sum(map(len, await asyncio.gather(*(client(port, SECONDS) for _ in range(CLIENTS)))))
    return done / (time.perf_counter() - started), 1000 * median(await client(port, 1))


async def stream() -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", OURS)
    writer.write(request(True))
    assert (await reader.readuntil(b"[DONE]")).count(b"word") == PIECES
    writer.close()


@contextmanager
def running(folder: str, *command: object) -> Iterator[psutil.Process]:
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": TOKEN, "LITELLM_LOG": "ERROR"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["taskset", "-c", "0", *map(str, command)], cwd=folder, env=os.environ | variables, **quiet
    ) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


async def main(litellm: str) -> None:
    os.sched_setaffinity(0, {1})
    base, model = f"http://127.0.0.1:{UPSTREAM}/v1", HEAD["model"]
    ours = Path(sys.executable).with_name("autoctx"), "gateway", "--port", OURS, "--token", TOKEN, "--max-cost", 1e9
    served = {"model_name": model, "litellm_params": {"model": f"openai/{model}", "api_base": base, "api_key": "k"}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "peer.yaml").write_text(json.dumps({"model_list": [served]}))
        with (
            running(folder, *ours, "--provider", "openai", "--base-url", base, "--api-key", "k") as gateway,
            running(folder, litellm, "--config", "peer.yaml", "--host", "127.0.0.1", "--port", THEIRS),
        ):
            await asyncio.start_server(upstream, "127.0.0.1", UPSTREAM, backlog=STREAMS)
            for port in (OURS, THEIRS):
                while isinstance((await asyncio.gather(client(port, 3), return_exceptions=True))[0], OSError):
                    await asyncio.sleep(1)
            rounds = [[await measure(port) for port in (UPSTREAM, OURS, THEIRS)] for _ in range(ROUNDS)]
            (_, direct), *sides = (map(median, zip(*side, strict=True)) for side in zip(*rounds, strict=True))
            (rate, wait), (their_rate, their_wait) = sides
            print(f"requests a second: {rate:.0f} and {their_rate:.0f}, ratio {rate / their_rate:.1f}")
            added, their_added = wait - direct, their_wait - direct
            print(f"added ms: {added:.2f} and {their_added:.2f}, ratio {added / their_added:.2f}")
            for wave in range(6):
                print(f"after {wave} waves of {STREAMS} streams: {gateway.memory_info().rss / 1e6:.0f} MB")
                await asyncio.gather(*(stream() for _ in range(STREAMS * (wave < 5))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
