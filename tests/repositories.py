"""Real git repositories."""

import subprocess
from pathlib import Path

BROKEN = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "check.py": "import calc\nassert calc.add(2, 3) == 5, 'not five'\n",
}
FIXED = "def add(a, b):\n    return a + b\n"
SLOW, FAST = "import time\ntime.sleep(0.4)\nprint('done')\n", "print('done')\n"


def git(*arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


def commit(kit, files):
    for name, text in files.items():
        kit.write(name, text)
    for command in (["init"], ["add", *files], ["commit", "-m", "First"]):
        git(*command)


def make_dirty(kit):
    """Work that is staged, unstaged, untracked and ignored. Returns a function that says how all of it stands."""
    commit(kit, {"notes/staged.txt": "1", "notes/edited.txt": "1", "notes/gone.txt": "1", ".gitignore": "*.log\n"})
    kit.write("notes/staged.txt", "2")
    git("add", "notes/staged.txt")
    for name in ("staged.txt", "edited.txt", "new ünï.bin", "ignored.log"):
        kit.write(f"notes/{name}", b"\xff3\r\n")
    (kit.folder / "notes/gone.txt").unlink()
    return lambda: (
        {p.name: p.read_bytes() for p in Path("notes").iterdir()},
        git("ls-files", "--stage", "notes"),
        git("ls-tree", "-r", "HEAD", "notes"),
    )
