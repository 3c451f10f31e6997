import asyncio
import json

import pytest

from autocontext.workspace import CommandGrant, RefusedError, memory_workspace


def run(grant, command):
    events = []
    return asyncio.run(memory_workspace().scope(commands=[grant]).exec(command, log=events.append)), events


def test_a_grant_has_only_its_own_environment_and_shows_none_of_it(monkeypatch):
    monkeypatch.setenv("ALLOWED", "from-the-host")
    ended, events = run(CommandGrant("vars", ["env"], env={"TOKEN": "a-deploy-token"}, inherit_env=["ALLOWED"]), "vars")
    assert sorted(ended.stdout.split()) == ["ALLOWED=[redacted]", "TOKEN=[redacted]"]
    assert [event["phase"] for event in events] == ["start", "end"]
    assert events[-1]["redaction"] == {"envKeys": ["ALLOWED", "TOKEN"], "redacted": True}
    assert "a-deploy-token" not in json.dumps(events)


def test_its_arguments_meet_no_shell():
    assert run(CommandGrant("say", ["echo", "said"]), "say $(id) ';' `id`")[0].stdout == "said $(id) ; `id`\n"


def test_its_failure_is_redacted_too():
    def fail(arguments, env):
        raise ValueError(env["TOKEN"])

    with pytest.raises(RefusedError, match=r"ValueError: \[redacted\]"):
        run(CommandGrant("fail", fail, env={"TOKEN": "a-deploy-token"}), "fail")


def test_what_is_not_granted_is_not_found():
    assert run(CommandGrant("say", ["echo"]), "echo hello")[0].status == 127
