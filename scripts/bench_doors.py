"""MCP's cold start beside PyPI's autocontext, and a page's cost as runs pile up: bench_doors.py PEER_AUTOCTX"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import httpx

ROUNDS, REQUESTS = 11, 101
OURS = Path(sys.executable).with_name("autoctx")
TICKETS = Path(__file__).parents[1] / "contrib/examples/tickets/tickets.csv"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
PAGES = {
    "the list of runs": ("list_runs", {"limit": 31}),
    "an older page of it": ("list_runs", {"limit": 31, "before": "copy-50"}),
    "one run": ("get_run_details", {"run_id": "first"}),
    "the candidates": ("list_candidates", {"limit": 100}),
}


def cold_start(program: Path, folder: str) -> tuple[float, int]:
    compiled = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    pipes, started = (
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL},
        time.perf_counter(),
    )
    with subprocess.Popen([program, "mcp-serve"], cwd=folder, env=compiled, text=True, **pipes) as server:
        for message in (
            {"id": 1, "method": "initialize", "params": HELLO},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/list"},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            answer = server.stdout.readline() if "id" in message else ""
        return time.perf_counter() - started, len(json.loads(answer)["result"]["tools"])


def multiply(database: Path, numbers: range) -> None:
    """Copies of one real run, with its ledger, generations and finalist."""
    tables = {"evolve_runs": "id", "evolve_jobs": "run_id", "evolve_generations": "run_id", "calls_ledger": "account"}
    with closing(sqlite3.connect(database)) as db, db:
        [(finalist,)] = db.execute("SELECT finalist FROM evolve_runs WHERE id = 'first'")
        for table, key in (tables | {"promotion_candidates": "id"}).items():
            special = {
                key: "?1",
                **{"calls_ledger": {"id": "NULL"}, "promotion_candidates": {"state": "'deprecated'"}}.get(table, {}),
            }
            columns = ", ".join(special.get(name, name) for _, name, *_ in db.execute(f"PRAGMA table_info({table})"))
            sql = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE {key} IN ('first', ?2)"
            db.executemany(sql, ((f"copy-{number}", finalist) for number in numbers))


def pages(folder: str) -> None:
    options = "--provider", "deterministic", "--iterations", "2", "--run-id", "first"
    subprocess.run([OURS, "solve", "Route", "--data", TICKETS, *options], cwd=folder, check=True, capture_output=True)
    costs = []
    with subprocess.Popen([OURS, "serve", "--port", "0", "--json"], cwd=folder, stdout=subprocess.PIPE) as server:
        said = json.loads(server.stdout.readline())
        with httpx.Client(base_url=said["url"], headers={"authorization": f"Bearer {said['token']}"}) as http:
            for numbers in (range(1, 100), range(100, 10_000)):
                multiply(Path(folder, "runs/autocontext.sqlite3"), numbers)
                costs.append(
                    [
                        median(
                            http.post(f"/api/tools/{tool}", json=given).raise_for_status().elapsed.total_seconds()
                            for _ in range(REQUESTS)
                        )
                        for tool, given in PAGES.values()
                    ]
                )
        server.terminate()
    for name, few, many in zip(PAGES, *costs, strict=True):
        print(f"{name}: {few * 1000:.1f} ms with 100 runs, {many * 1000:.1f} ms with 10,000, ratio {many / few:.2f}")


def main(peer: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The first round compiles bytecode, and is dropped.
        _, *rounds = ([cold_start(program, folder) for program in (OURS, Path(peer))] for _ in range(ROUNDS + 1))
        (ours, tools), (theirs, their_tools) = (sorted(side)[ROUNDS // 2] for side in zip(*rounds, strict=True))
        print(
            f"ours {ours:.2f} s ({tools} tools), peer {theirs:.2f} s ({their_tools} tools), ratio {ours / theirs:.2f}"
        )
        pages(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
