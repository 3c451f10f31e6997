"""Starts real servers for tests."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[1]
MODELS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "autoctx-local-model")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, health_url, folder, environment=None, *, any_status=False):
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + 900
        while not _is_up(health_url, any_status):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(log.read_text())
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


@contextmanager
def llama_cpp(size, folder, prefix=""):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [ROOT / "scripts/local-model", size, str(port), *(("--api-prefix", prefix) if prefix else ())]
    with serving(command, f"{url}{prefix}/health", folder):
        yield url + prefix


@contextmanager
def announced(*arguments):
    """Run an autoctx command that serves, and give the JSON that it prints first."""
    with subprocess.Popen([sys.executable, "-m", "autocontext", *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()


def _is_up(url, any_status):
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success or any_status
    return False
