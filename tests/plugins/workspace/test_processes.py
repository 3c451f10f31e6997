import asyncio
import sys
import time
from pathlib import Path

from autocontext.workspace import Limits, run_process


def python(code, stdin="", **limits):
    running = run_process(
        [sys.executable, "-c", code], stdin, cwd=Path(), environment={"ONLY": "this"}, limits=Limits(**limits)
    )
    return asyncio.run(running)


def test_input_output_status_and_environment(monkeypatch):
    monkeypatch.setenv("SECRET", "kept")
    code = "import os, sys; print(len(input()), os.getenv('ONLY'), os.getenv('SECRET')); sys.exit('why')"
    ended = python(code, "x" * 1_000_000)
    assert (ended.stdout, ended.stderr, ended.status, ended.exceeded) == ("1000000 this None\n", "why\n", 1, None)


def test_a_time_out_kills_its_children_too(kit):
    child = "import time; time.sleep(1.5); open('survived', 'w')"
    code = f"import subprocess, sys; child = subprocess.Popen([sys.executable, '-c', {child!r}]); child.wait()"
    assert python(code, seconds=0.5).exceeded == "time"
    time.sleep(1.5)
    assert not (kit.folder / "survived").exists()


def test_endless_output_is_stopped():
    ended = python("while True: print('x' * 1000)", output_bytes=100_000)
    assert (ended.exceeded, len(ended.stdout) < 1_000_000) == ("output", True)
