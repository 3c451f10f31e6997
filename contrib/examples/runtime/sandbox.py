import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from autocontext.agents import create_coding_agent
from autocontext.workspace import LocalSandbox

with TemporaryDirectory() as repository:
    (script := Path(repository, "greet.sh")).write_text("echo Helo\n")
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m1"],
    ):
        subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True)

    with create_coding_agent(repository, sandbox=LocalSandbox(network=False)) as agent:
        result = agent.send("Fix the spelling in greet.sh, and run it.", worktree="spelling")

    print(result)
    print("Yours:", script.read_text())
    if result.worktree:
        print("The agent's:", Path(result.worktree, script.name).read_text())
