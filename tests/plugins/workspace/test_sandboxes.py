"""Bubblewrap and sshd are the real ones. Docker, macOS, E2B and Vercel are fakes."""

import asyncio
import getpass
import json
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import create_autospec

import psutil
import pytest

from autocontext.workspace import (
    DockerSandbox,
    E2BSandbox,
    Limits,
    LocalSandbox,
    SandboxError,
    SshSandbox,
    VercelSandbox,
    local_workspace,
    remote_workspace,
)
from tests.servers import free_port
from tests.stage import call, calls


def run(workspace, command, seconds=20):
    return asyncio.run(workspace.exec(command, Limits(seconds)))


@pytest.fixture
def folder(kit):
    for name in ("work/.env", "work/deep/er/key.pem", "work/.autoctx/agents/.env", "outside.txt"):
        kit.write(name, "CANARY")
    kit.write("work/.git/config", "Original.")
    kit.setenv(HOST_VARIABLE="CANARY")
    return kit.folder / "work"


@pytest.mark.slow
class TestBubblewrap:
    def test_a_shell_changes_its_workspace_and_nothing_else(self, folder):
        attempts = "echo x > ../made; echo x > .git/config; mv .git moved; touch /usr/made .autoctx/agents/a.py; "
        attempts += "echo x > made; cat made"
        assert run(local_workspace(folder), attempts).stdout == "x\n"
        assert (folder / ".git/config").read_text() == "Original."
        assert not any(
            path.exists() for path in (folder.parent / "made", folder / ".autoctx/agents/a.py", Path("/usr/made"))
        )

    def test_it_sees_no_secret_of_the_host(self, folder):
        attempts = "env; cat /proc/*/environ ../outside.txt .env; mv deep other; cp .env copy; grep -r CAN .; echo ran"
        seen = run(local_workspace(folder), attempts).stdout
        assert ("ran" in seen, "CANARY" in seen) == (True, False)

    @pytest.mark.parametrize("network", [False, True])
    def test_it_has_a_network_only_if_given_one(self, folder, server, network):
        workspace = local_workspace(folder, sandbox=LocalSandbox(network=network))
        assert (run(workspace, f"bash -c ': < /dev/tcp/127.0.0.1/{server.server_port}'").status == 0) == network

    def test_nothing_outlives_its_time(self, folder):
        assert run(local_workspace(folder), "setsid sleep 987 & sleep 987", seconds=1).exceeded == "time"
        assert not any(p.info["cmdline"] == ["sleep", "987"] for p in psutil.process_iter(["cmdline"]))


@pytest.mark.parametrize("sandbox", [LocalSandbox(), DockerSandbox("image")], ids=["local", "docker"])
def test_without_its_sandbox_a_command_is_refused(stage, kit, folder, sandbox):
    kit.setenv(PATH="")
    with pytest.raises(SandboxError):
        stage.agent(workspace=folder, sandbox=sandbox)
    assert "no command is run" in stage.result_of(call("shell", command="echo x > made"), workspace=folder)
    assert not (folder / "made").exists()


@pytest.fixture
def sshd(kit):
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", key], check=True)
    if getpass.getuser() == "root":
        Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    settings = {"ListenAddress": f"127.0.0.1:{port}", "HostKey": kit.folder / "host", "PidFile": "none"}
    settings |= {"AuthorizedKeysFile": kit.folder / "user.pub", "StrictModes": "no", "UsePAM": "yes"}
    kit.write("known", f"[127.0.0.1]:{port} {(kit.folder / 'host.pub').read_text()}")
    program = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
    command = [program, "-De", "-f", "/dev/null", *(f"-o{name}={value}" for name, value in settings.items())]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "listening" in process.stderr.readline()
        options = ["-F", "/dev/null", "-p", str(port), "-i", str(kit.folder / "user")]
        yield SshSandbox(
            "127.0.0.1", str(kit.folder / "far away"), [*options, f"-oUserKnownHostsFile={kit.folder}/known"]
        )
        process.terminate()


@pytest.mark.slow
def test_an_agent_works_over_ssh(stage, kit, folder, sshd):
    name, text = "it's $(here).txt", "Ünï 'quoted'\n" * 9000
    stage.script(
        calls(("write_file", {"path": name, "content": text}), ("shell", {"command": "env; cat *.txt | wc -l"}))
    )
    said = stage.agent(sandbox=sshd).send("Go.").text
    assert ("9000" in said, "CANARY" in said) == (True, False)
    workspace = remote_workspace(sshd)
    assert (workspace.read(name), (kit.folder / "far away" / name).read_text()) == (text, text)
    assert run(workspace, "sleep 30", seconds=1).exceeded == "time"
    kit.write("known", "")
    with pytest.raises(SandboxError, match="Host key"):
        run(workspace, "true")


def fake_program(kit, name, then=""):
    """It notes its arguments, a line of JSON for each run."""
    note = f"print(json.dumps(sys.argv[1:]), file=open({str(kit.folder / 'noted')!r}, 'a'), flush=True)"
    kit.write(f"bin/{name}", f"#!{sys.executable}\nimport json, sys, time\n{note}\n{then}").chmod(0o755)
    kit.setenv(PATH=str(kit.folder / "bin"))
    return lambda: list(map(json.loads, (kit.folder / "noted").read_text().splitlines()))


def test_docker_is_told_the_rules_and_to_kill_a_late_container(kit, folder):
    noted = fake_program(kit, "docker", "time.sleep(30 * (sys.argv[1] == 'run'))")
    assert run(local_workspace(folder, sandbox=DockerSandbox("alpine")), "make", seconds=2).exceeded == "time"
    started, (verb, name) = noted()
    assert (started[-3:], verb) == (["alpine", "-c", "make"], "kill")
    hidden = f'--mount="type=bind","source=/dev/null","target={folder}/.env","readonly"'
    assert {"--network=none", f"--name={name}", hidden} <= set(started)


def test_macos_is_given_a_profile_that_denies_by_default(kit, folder, monkeypatch):
    noted = fake_program(kit, "sandbox-exec")
    monkeypatch.setattr("autocontext.workspace.sandboxes.sys", SimpleNamespace(platform="darwin"))
    run(local_workspace(folder), "make")
    [(_, profile, *command)] = noted()
    assert (command, "network" in profile) == (["/bin/sh", "-c", "make"], False)
    assert all(rule in profile for rule in ("(deny default)", f'(deny file-read* (subpath "{folder}/.env"))'))


def test_e2b_is_called_as_its_sdk_declares(stage, monkeypatch):
    import e2b
    from e2b.sandbox_async.commands.command import Commands

    commands, made = create_autospec(Commands, instance=True), create_autospec(e2b.AsyncSandbox)
    commands.run.side_effect = e2b.CommandExitException(stderr="No rule.", stdout="", exit_code=2, error=None)
    machine = made.create.return_value = create_autospec(e2b.AsyncSandbox, instance=True)
    machine.commands, killed = commands, []

    async def kill():
        killed.append(True)

    machine.kill = kill
    monkeypatch.setattr(e2b, "AsyncSandbox", made)
    assert stage.result_of(call("shell", command="make"), sandbox=E2BSandbox()) == "No rule.\n[exit status 2]"
    stage.close()
    assert (made.create.call_count, made.create.call_args.kwargs["allow_internet_access"], killed) == (1, False, [True])


def test_vercel_is_called_as_its_sdk_declares(stage, monkeypatch):
    from vercel import sandbox

    machine, states = create_autospec(sandbox.Sandbox, instance=True), []
    machine.run_process.return_value = SimpleNamespace(returncode=0, stdout="Built.", stderr="")

    @asynccontextmanager
    async def created(**options):
        states.append(options["network_policy"])
        yield machine
        states.append("destroyed")

    monkeypatch.setattr(sandbox, "create_sandbox", create_autospec(sandbox.create_sandbox, side_effect=created))
    assert stage.result_of(call("shell", command="make"), sandbox=VercelSandbox()) == "Built.\n[exit status 0]"
    stage.close()
    assert states == [sandbox.NetworkPolicy.deny_all(), "destroyed"]
