"""Each documented way to install, into an empty environment, used from outside the checkout.

They install the last commit, not the working tree.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.wires import speaking
from tests.world import jsonl, parcels

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
UV = ROOT / "scripts/uv"
NEWEST_PYTHON = "python3.15"


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(kit):
    run("git", "clone", "--quiet", ROOT, "clone")
    return kit.folder / "clone"


@pytest.fixture
def env(kit, request):
    run(getattr(request, "param", NEWEST_PYTHON), "-m", "venv", "env")
    kit.setenv(PIP_COMPILE="false")
    return kit.folder / "env/bin"


def plugins(programs):
    listed = json.loads(run(programs / "autoctx", "plugins", "--json"))["plugins"]
    assert not any(plugin["problems"] for plugin in listed)
    return {plugin["name"] for plugin in listed}


def assert_solves(programs, clone):
    shutil.rmtree(clone)
    data = ROOT / "contrib/examples/tickets/tickets.csv"
    report = run(programs / "autoctx", "solve", "Route.", "--data", data, "--provider", "deterministic", "--json")
    assert json.loads(report)["verdict"] == "promoted"


def test_pip_from_built_wheels(kit, clone, env):
    run(UV, "build", "--all-packages", "--out-dir", kit.folder / "dist", cwd=clone)
    # Named as files, so that no index is ever asked for one of our names.
    run(
        env / "pip",
        "install",
        *(path for path in (kit.folder / "dist").glob("*.whl") if not re.search("local|transformers", path.name)),
    )
    assert_solves(env, clone)
    missing = subprocess.run(
        [env / "autoctx", "apply", "route", "--input", "x", "--provider", "local"], capture_output=True
    )
    assert b'pip install ".[local]"' in missing.stderr


def test_pip_from_a_git_url(clone, env):
    run(env / "pip", "install", f"git+{clone.as_uri()}")
    assert_solves(env, clone)


def test_uv_tool_from_a_git_url(kit, clone):
    kit.setenv(UV_TOOL_DIR=str(kit.folder / "tools"), UV_TOOL_BIN_DIR=str(kit.folder / "bin"))
    run(UV, "tool", "install", "--python", NEWEST_PYTHON, f"git+{clone.as_uri()}")
    assert_solves(kit.folder / "bin", clone)


def test_the_kernel_with_one_plugin(clone, env):
    run(env / "pip", "install", "./kernel", *(f"./plugins/{name}" for name in ("mcp", "doors", "web")), cwd=clone)
    shutil.rmtree(clone)
    assert plugins(env) == {"mcp", "web"}
    assert "solve" not in run(env / "autoctx", "--help")
    assert "MCP tool" in run(env / "autoctx", "mcp-serve", "--help")


@pytest.mark.parametrize("env", [sys.executable], ids=["pinned"], indirect=True)
def test_pip_from_a_checkout_with_an_extra_and_then_a_third_partys_provider_and_hooks(kit, clone, env, server):
    run(env / "pip", "install", ".[local]", cwd=clone)
    run(env / "pip", "install", "./contrib/autoctx-cohere", cwd=clone)
    assert_solves(env, clone)
    assert "local" in plugins(env)

    server.respond = speaking("north")
    hooks = ",".join(map(str, (ROOT / "contrib/hooks").glob("*.py")))
    kit.setenv(CO_API_KEY="key", AUTOCONTEXT_EXTENSIONS=hooks)
    assert json.loads(run(env / "autoctx", "whoami", "--json"))["provider"] == "cohere"
    kit.write("rows.jsonl", jsonl(row | {"input": f"ada@mail.org: {row['input']}"} for row in parcels(40)))
    solve = ("solve", "Route", "--data", "rows.jsonl", "--provider", "cohere", "--base-url", server.url, "--json")
    done = subprocess.run([env / "autoctx", *solve], capture_output=True, text=True)
    assert (json.loads(done.stdout)["cost_usd"] > 0, "\ncompetitor: " in done.stderr) == (True, True)
    assert {("ada@" in sent, "someone@" in sent) for sent in (str(r.body) for r in server.requests)} == {(False, True)}
