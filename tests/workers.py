"""Real workers, each in a folder of its own, and a real PostgreSQL."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.servers import free_port


class Workers(ExitStack):
    def __init__(self, kit):
        super().__init__()
        self.kit, self.started = kit, 0

    def start(self, *options, apart=True, **variables):
        self.started += 1
        folder = (
            self.kit.write(f"../{self.kit.folder.name}-{self.started}/.autoctx.json", "{}").parent
            if apart
            else self.kit.folder
        )
        command = [sys.executable, "-m", "autocontext", "worker", "--poll-interval", "0.05", *map(str, options)]
        process = self.enter_context(subprocess.Popen(command, cwd=folder, env=os.environ | variables))
        self.callback(kill, process)
        return process

    def work(self, **options):
        assert self.start("--once", **options).wait(120) == 0

    def queue(self, *words):
        return self.kit.json("queue", *words)["task_id"]

    def result(self, task):
        waited = self.kit.run("wait", task, "--timeout", 100, "--json")
        assert waited.exit_code == 0, waited.output
        return json.loads(waited.stdout)["result"]


def pleased(said):
    return json.dumps({"score": 1, "reasoning": "Fine."}) if "<rubric-" in str(said) else "An answer."


def kill(process):
    """With its seats, as when a machine is lost."""
    if process.poll() is None:
        for one in (whole := psutil.Process(process.pid), *whole.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                one.kill()
    process.wait()


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def control(self, *arguments):
        """It will not run as root."""
        program = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        user = "postgres" if os.geteuid() == 0 else None
        subprocess.run([program, "-s", "-D", self.folder / "data", *arguments], user=user, cwd=self.folder, check=True)

    def start(self):
        self.control("start", "-l", self.folder / "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder}")

    def crash(self):
        self.control("stop", "-m", "immediate")


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        (server := Postgres(Path(folder))).control("init", "-o", "-A trust -U postgres -E UTF8 --no-sync")
        server.start()
        try:
            yield server
        finally:
            server.crash()
