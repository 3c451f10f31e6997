import json

import pytest

from autocontext.calls import breaker, create_provider
from autocontext.calls.ledger import SCHEMA
from autocontext.errors import CallError, InputError
from tests.server import Server, completion, failure
from tests.wires import events
from tests.world import jsonl, parcels


@pytest.fixture
def spare():
    with Server() as running:
        yield running


def profile(server, name):
    return {"backend": "openai-api", "base_url": server.url, "api_key": f"key-of-{name}", "model": name}


@pytest.fixture
def presets(kit, server, spare):
    named = {"first": profile(server, "a"), "second": profile(spare, "b")}
    kit.write(".config/presets.yaml", json.dumps({"provider_presets": named}))
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="anthropic,first,second", AUTOCONTEXT_ATTEMPTS="1")


def test_profiles_of_one_protocol_keep_their_own_host_key_and_model(kit, server, spare):
    server.replies(failure(401))
    with create_provider(["anthropic", profile(server, "a"), profile(spare, "b")]) as client:
        assert (client.model, client.complete("Hi").model) == ("openai/a", "openai/b")
    sent = [(request.headers["authorization"], request.body["model"]) for request in server.requests + spare.requests]
    assert sent == [("Bearer key-of-a", "a"), ("Bearer key-of-b", "b")]


def test_a_failing_provider_is_rested_and_then_tried_again(kit, server, spare, monkeypatch):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(breaker, "time", clock)
    server.replies(failure(429, retry_after="60"))
    with create_provider([profile(server, "a"), profile(spare, "b")]) as client:
        assert {client.complete("Hi").model for _ in range(6)} == {"openai/b"}
        assert len(server.requests) == 3
        server.replies(completion("back"))
        clock.now = 31
        assert [client.complete("Hi").text for _ in range(2)] == ["back", "back"]


def test_a_stream_that_has_begun_is_not_spliced_onto_another(kit, server, spare):
    server.replies(events({"choices": [{"delta": {"content": "Half"}}]}))
    with (
        create_provider([profile(server, "a"), profile(spare, "b")]) as client,
        pytest.raises(CallError, match="broke"),
    ):
        list(client.stream("Hi"))
    assert (len(server.requests), spare.requests) == (1, [])


def test_with_none_ready_each_says_why(kit):
    with pytest.raises(InputError, match=r"(?s)ANTHROPIC_API_KEY.*GROQ_API_KEY"):
        create_provider(["anthropic", "groq"])


def test_what_is_measured_never_falls_back_and_what_is_served_says_when_it_did(kit, server, spare, presets):
    kit.write("rows.jsonl", jsonl(parcels(30)))
    server.respond = lambda request: failure(503) if "response_format" in request.body else completion("north")
    report = kit.json("solve", "Route", "--data", "rows.jsonl", "--iterations", 3, "--static")
    calls = kit.app().store.open(SCHEMA).execute("SELECT DISTINCT role = 'competitor', model FROM calls_ledger")
    assert (report["model"], set(calls)) == ("openai/a", {(True, "openai/a"), (False, "openai/b")})

    server.replies(failure(503))
    spare.requests.clear()
    assert (kit.run("check", "route", "--data", "rows.jsonl").exit_code, spare.requests) == (3, [])
    served = kit.json("apply", "route", "--input", "A new parcel")
    assert (served["answered_by"], served["notes"][-1]) == (["openai/b"], "1 row fell back to openai/b.")


def test_an_entry_that_is_skipped_is_named(kit, server, spare, presets):
    assert "Skipping anthropic" in kit.run("judge", "-p", "task", "-o", "output", "-r", "rubric").stderr
    spare.replies(failure(401, "A bad key"))
    checked = kit.run("doctor", "--call")
    assert (checked.exit_code, "Skipping anthropic" in checked.stdout, "A bad key" in checked.stdout) == (1, True, True)


def test_an_unpriced_spare_leaves_the_default_ceiling_in_place(kit, server, spare):
    named = {"dear": profile(server, "a") | {"price": {"input": 1e5, "output": 0}}, "unpriced": profile(spare, "b")}
    kit.write(".config/presets.yaml", json.dumps({"provider_presets": named}))
    kit.write("rows.jsonl", jsonl(parcels(30)))
    result = kit.run("solve", "Route", "--data", "rows.jsonl", "--provider", "dear,unpriced")
    assert ("the ceiling is $10" in result.stderr, server.requests) == (True, [])


def test_data_goes_where_the_context_was_measured_or_nowhere(kit, server, spare):
    kit.write(".config/presets.yaml", json.dumps({"provider_presets": {"work": profile(server, "a")}}))
    kit.write("rows.jsonl", jsonl(parcels(30)))
    kit.setenv(OPENAI_API_KEY="personal", AUTOCONTEXT_OFFLINE="true")
    solve = ("solve", "Route", "--data", "rows.jsonl", "--iterations", 1, "--name")
    kit.json(*solve, "by-preset", "--provider", "work")
    kit.json(*solve, "by-flag", "--provider", "openai", "--base-url", spare.url)
    assert kit.json("apply", "by-preset", "--input", "A new parcel")["outputs"] == ["ok"]
    assert "A new parcel" in json.dumps(server.requests[-1].body)
    for command in (("apply", "by-flag", "--input", "A new parcel"), ("run", "by-flag")):
        assert "Say where the data may go" in kit.run(*command).stderr
