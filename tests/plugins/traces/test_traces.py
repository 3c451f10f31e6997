import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from autocontext.production_traces import FileSink, hash_user_id, install_salt, validate_trace, write_jsonl
from autocontext.traces import Redactor, Traces, add_feedback, reading
from tests.traffic import NOON, lines_of, trace
from tests.world import jsonl

THREE = [trace(f"Où est {number} ?") for number in range(3)]


def stored(kit, *traces):
    write_jsonl(traces)
    kit.json("traces", "ingest")
    return [one["traceId"] for one in traces]


def everything_stored(kit):
    return b"".join(path.read_bytes() for path in kit.folder.glob("runs/*.sqlite3*") if path.is_file())


def test_ingesting_again_adds_only_what_is_new(kit):
    path = kit.write("in/a.jsonl", jsonl([*THREE[:2], THREE[0]]))
    counts = []
    for more in ([], [], THREE[2:]):
        if more:
            path.write_text(path.read_text() + jsonl(more))
        result = kit.json("traces", "ingest", "in")
        counts.append((result["added"], result["known"]))
    assert counts == [(2, 1), (0, 3), (1, 3)]


def test_bad_lines_are_reported_by_number_and_the_rest_are_kept(kit, monkeypatch):
    monkeypatch.setattr(reading, "LONGEST_VALUE", 300_000)
    bad = ["{", json.dumps(THREE[0] | {"model": ""}), "7", "", "[" * 99_999, "x" * 700_000, '{"schemaVersion": "2.0"}']
    kit.write("a.jsonl", "\n".join([*bad, ""]).encode() + b'{"a": "\xe9"}\n' + jsonl(THREE).encode())
    done = kit.run("traces", "ingest", "a.jsonl", "--json")
    result = json.loads(done.stdout)
    problems = {fault["line"]: fault["problem"] for fault in result["faults"]}
    assert (done.exit_code, result["added"], list(problems)) == (1, 3, [1, 2, 3, 5, 6, 7, 8])
    for line, word in {2: "model", 5: "nested", 6: "limit", 7: "version", 8: "UTF-8"}.items():
        assert word in problems[line]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", ("\n" + jsonl(THREE)).replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("a.txt", jsonl(THREE).encode("utf-16")),
        ("a.json", json.dumps(THREE)),
        ("a.json", json.dumps(THREE, indent=2)),
        ("a.json", "".join(json.dumps(one, indent=4) + "\n" for one in THREE)),
        ("a.jsonl.gz", gzip.compress(jsonl(THREE).encode())),
    ],
    ids=range(6),
)
def test_files_as_people_save_them(kit, name, content):
    kit.json("traces", "ingest", kit.write(name, content))
    kit.json("traces", "export", "--output", "out.jsonl")
    assert lines_of(Path("out.jsonl")) == THREE


PRIVATE = {
    "email": ["ada.l+shop@example.co.uk", "zoë@example.com", "bob%40example.com"],
    "phone": ["+44 20 7946 0958", "(415) 555-0132", "415-555-0132", "020 7946 0958", "06 12 34 56 78"],
    "card": ["4111 1111 1111 1111", "378282246310005", "4111\xa01111\xa01111\xa01111"],
    "ssn": ["078-05-1120"],
    "iban": ["GB82 WEST 1234 5698 7654 32", "de89 3704 0044 0532 0130 00", "BE68539007547034"],
    "ip": ["203.0.113.7", "2001:db8::8a2e:370:7334"],
    "secret": ["sk-" + "a1" * 12, "ghp_" + "b2" * 18, "AKIA" + "C3" * 8, "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln"],
}


@pytest.mark.parametrize(("category", "text"), [(kind, text) for kind, texts in PRIVATE.items() for text in texts])
def test_what_is_redacted(category, text):
    assert Redactor().text(f"Mine: {text}. Thanks") == f"Mine: [{category}]. Thanks"


@pytest.mark.parametrize(
    "text",
    [
        "password: hunter2",
        "my password is hunter2",
        "db://me:hunter2@host",
        "API_TOKEN=hunter2",
        "**Password:** hunter2",
        "/reset?token=hunter2",
    ],
)
def test_a_secret_is_known_by_what_comes_before_it(text):
    assert Redactor().text(text) == text.replace("hunter2", "[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111112 of 2026-04-17 12:30:45 cost 1,299.00, version 3.11.7",
        "My password is wrong, and the task-management-software-suite needs max_tokens: 1000",
        "Reset password: click the link. npm i react@18.2.0, logo@2x.png, SKU 100-200-3000, +1 234 567.89 EUR",
        "card_arrival, see std::vector, ref 1234567890, @ada",
    ],
)
def test_what_is_left_alone(text):
    assert Redactor().text(text) == text


@given(st.lists(st.sampled_from([*(t for texts in PRIVATE.values() for t in texts), "password:", "é", "12"])))
def test_a_redacted_trace_is_valid_and_redacting_it_again_changes_nothing(words):
    once = Redactor().trace(trace(f"Hi {'; '.join(words)}", metadata={word: word for word in words}))
    validate_trace(once)
    assert Redactor().trace(once) == once


def test_nothing_private_is_stored_wherever_it_stands(kit):
    kit.write(".autoctx.json", json.dumps({"redact_patterns": ["ACME-\\d+"]}))
    call = {"toolName": "find", "args": {"password": "hunter2", "ada@example.com": [1]}, "result": {"phone": 5550132}}
    error = {"error": {"type": "x", "message": "for ada@example.com"}}
    [name] = stored(kit, trace("I am ada@example.com, ACME-77", tool_calls=[call], outcome=error))
    add_feedback(name, correction="Write to ada@example.com")
    assert [text for text in (b"ada@", b"hunter2", b"5550132", b"ACME-77") if text in everything_stored(kit)] == []
    notes = kit.json("traces", "show", name)["trace"]["redactions"]
    assert (notes[0]["path"], notes[0]["reason"]) == ("messages[0].content", "pii-email")


def test_text_without_spaces_and_json_within_text():
    assert Redactor().text("電話は090-1234-5678、メールはtaro@example.jpです") == "電話は[phone]、メールは[email]です"
    assert Redactor().text("BE68 5390 0754 7034 EUR, my PIN is 4821") == "[iban] EUR, my PIN is [secret]"
    said = Redactor().trace(trace(json.dumps({"first_name": "Zoë", "card": 4111111111111111, "items": 2})))["messages"][
        0
    ]
    assert json.loads(said["content"]) == {"first_name": "[name]", "card": "[card]", "items": 2}


def test_what_was_stored_raw_is_still_redacted_on_the_way_out(kit):
    kit.json("traces", "ingest", kit.write("a.jsonl", jsonl([trace("ada@example.com")])), "--no-redact")
    kit.json("traces", "export", "-o", "out.jsonl")
    assert (b"ada@" in everything_stored(kit), "ada@" in Path("out.jsonl").read_text()) == (True, False)
    assert "--force" in kit.run("traces", "export", "-o", "out.jsonl").stderr


SPAN = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "small",
    "gen_ai.usage.input_tokens": 12,
    "user.id": "ada",
}
SAID = {
    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
    "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}]),
    "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Hi"}]}]),
}
FLAT = {
    "gen_ai.prompt.1.content": "Hello",
    "gen_ai.prompt.0.role": "system",
    "gen_ai.prompt.0.content": "Be brief.",
    "gen_ai.completion.0.content": "Hi",
}


def from_the_sdk(attributes):
    provider, out = TracerProvider(resource=Resource({"service.name": "My Shop"})), io.StringIO()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out)))
    with provider.get_tracer("t").start_as_current_span("GET /"):
        provider.get_tracer("t").start_span("chat", attributes=attributes).end()
    return out.getvalue()


def as_otlp(attributes):
    def pairs(given):
        return [{"key": k, "value": {"intValue" if v == 12 else "stringValue": str(v)}} for k, v in given.items()]

    span = {"traceId": "ab" * 16, "startTimeUnixNano": "1776427200000000000", "endTimeUnixNano": 1776427201000000000}
    spans = [span | {"spanId": "01" * 8}, span | {"spanId": "02" * 8, "attributes": pairs(attributes)}]
    resource = {"attributes": pairs({"service.name": "My Shop"})}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})


@pytest.mark.parametrize("said", [SAID, FLAT], ids=["current", "flat"])
@pytest.mark.parametrize("written", [from_the_sdk, as_otlp])
def test_opentelemetry_spans(kit, written, said):
    content = written(SPAN | said)
    results = [kit.json("traces", "ingest", kit.write(name, content)) for name in ("a.json", "b.json")]
    assert [(result["added"], result["other_spans"]) for result in results] == [(1, 1), (0, 1)]
    found = kit.json("traces", "show", kit.json("traces", "list")["traces"][0]["trace_id"])["trace"]
    assert [said["content"] for said in found["messages"]] == ["Be brief.", "Hello", "Hi"]
    assert (found["env"]["appId"], found["usage"]["tokensIn"]) == ("my-shop", 12)
    assert found["session"] == {"userIdHash": hash_user_id("ada", install_salt())}


def test_listing_and_totals(kit):
    late = trace("Refund \x1b[2J", at="2026-05-01T01:00:00+02:00", outcome={"label": "failure"}, model="large")
    stored(kit, *THREE, late)

    def listed(*flags):
        return [one["trace_id"] for one in kit.json("traces", "list", *flags)["traces"]]

    for flags in (["--limit", 1], ["--since", "2026-04-30"], ["--outcome", "failure"], ["--containing", "refund"]):
        assert listed(*flags) == [late["traceId"]]
    assert listed("--since", "2026-05-01") == []
    totals = [(t["model"], t["traces"], t["failures"], t["cost_usd"]) for t in kit.json("traces", "stats")["models"]]
    assert totals == [("small", 3, 0, None), ("large", 1, 1, None)]
    for command in (["list"], ["stats"], ["show", late["traceId"]]):
        shown = kit.run("traces", *command)
        assert (shown.exit_code, "\x1b" in shown.stdout) == (0, False)


def test_what_is_pruned_is_gone_and_stays_gone(kit):
    kit.setenv(AUTOCONTEXT_INSTALL_SALT="salt")
    both = [trace("Zebra crossing", user="ada"), trace(user="bob")]
    stored(kit, *both)
    assert (
        kit.run("traces", "prune").exit_code
        == kit.run("traces", "prune", "--user", "", "--older-than", 0).exit_code
        == 2
    )
    first = kit.json("traces", "prune", "--user", "ada")
    assert (first["traces"], first["files_left"], b"Zebra" in everything_stored(kit)) == (1, [], False)
    assert [lines_of(file) for file in kit.folder.glob(".autocontext/**/*.jsonl")] == [both[1:]]
    assert kit.json("traces", "ingest", kit.write("copy.jsonl", jsonl(both)))["added"] == 0
    assert kit.json("traces", "prune", "--older-than", 0)["files_deleted"] == 1


def test_a_prune_names_the_copies_that_it_leaves(kit):
    kit.setenv(AUTOCONTEXT_INSTALL_SALT="salt")
    ada = trace("Zebra", user="ada", feedback_refs=[given_feedback("thumbs", score=1)])
    FileSink().add(ada)
    kit.json("traces", "ingest", kit.write("own.jsonl", jsonl([ada, trace(user="bob")])))
    for command, name, user in (("dataset", "cases", "ada"), ("export", "hers", "ada"), ("export", "his", "bob")):
        kit.json("traces", command, "-o", f"{name}.jsonl", "--user", user)
    left = kit.json("traces", "prune", "--user", "ada")
    assert [Path(file).stem for file in left["copies_left"]] == ["cases", "hers", "own"]
    assert [lines_of(Path(file)) for file in left["files_left"]] == [[ada]]
    Path("hers.jsonl").unlink()
    again = kit.run("traces", "prune", "--user", "ada").stdout
    assert [name in again for name in ("cases.jsonl", "hers.jsonl", "autocontext.sqlite3")] == [True, False, True]


def test_feedback_finds_a_new_trace_by_the_providers_id(kit):
    write_jsonl(trace(metadata={"responseId": "chatcmpl-1"}))
    kit.json("traces", "feedback", "chatcmpl-1", "--thumbs", "down", "--correction", "Hey")
    assert sorted(kit.json("traces", "list")["traces"][0]["feedback"]) == ["correction Hey", "thumbs down"]


def test_a_table_of_feedback_is_taken_whole_or_not_at_all(kit):
    a, b, c = stored(kit, *THREE)
    table = f"Reviewed in May\n\nTrace ID;Thumbs;Rating\n{a};Yes;\n{b.lower()};;4,5\n{c};;\n"
    assert "line 7" in kit.run("traces", "feedback", "--file", kit.write("a.csv", f"{table}nobody;no;\n")).stderr
    assert (
        "call it that"
        in kit.run("traces", "feedback", "--file", kit.write("a.csv", f"id,corection,thumbs\n{a},x,up")).stderr
    )
    assert kit.json("traces", "list", "--with-feedback")["traces"] == []
    assert kit.json("traces", "feedback", "--file", kit.write("a.csv", table))["traces"] == [a, b]


def given_feedback(kind, minute=1, **said):
    return {"kind": kind, "submittedAt": NOON.replace("12:00", f"12:0{minute}"), "ref": "app", **said}


def test_a_dataset_is_made_of_corrections_and_approvals(kit):
    up, fixed = given_feedback("thumbs", 5, score=1), given_feedback("correction", comment="right")
    stored(
        kit,
        trace("corrected", "wrong", user="ada", feedback_refs=[fixed, given_feedback("thumbs", 2, score=0)]),
        trace("Corrected!", "wrong", user="bob", feedback_refs=[up]),
        trace("liked", "fine", user="ada", feedback_refs=[given_feedback("rating", score=4)]),
        trace("one star", feedback_refs=[given_feedback("rating", score=1)]),
        trace("changed mind", feedback_refs=[up, given_feedback("thumbs", 6, score=0)]),
        trace("cut short", outcome={"label": "partial"}, feedback_refs=[up]),
        trace("no feedback"),
        trace("disputed", feedback_refs=[up]),
        trace("disputed", feedback_refs=[given_feedback("thumbs", 7, score=0)]),
        trace("whom to ask", "ada@example.com", feedback_refs=[up]),
    )
    made = kit.json("traces", "dataset", "--output", "cases.jsonl")
    rows = lines_of(Path("cases.jsonl"))
    assert [(row["messages"][0]["content"], row["expected"]) for row in rows] == [
        ("corrected", "right"),
        ("liked", "fine"),
    ]
    assert (made["groups"], sum(made["left_out"].values()), rows[0]["never_quote"]) == (1, 7, True)


def test_findings(kit):
    said = {"role": "assistant", "timestamp": NOON}
    calls = [{"toolName": "pay", "error": "<b>declined</b> for ada@example.com"}, {"toolName": "ok", "error": " "}]
    public = {
        "schemaVersion": "1.0.0",
        "traceId": "t1",
        "sourceHarness": "shop",
        "messages": [said | {"content": "I can help."}, said | {"content": "i CAN’T do that", "toolCalls": calls}],
        "outcome": {"score": 0.4, "dimensions": {"tone": 0.7, "facts": 0.2}},
    }
    path = kit.write("trace.json", json.dumps(public, indent=2))
    report = kit.json("trace-findings", "--trace", path)
    assert [(found["category"], found["evidenceMessageIndexes"]) for found in report["findings"]] == [
        *(("tool_call_failure", [1]), ("agent_refusal", [1])),
        *(("low_outcome_score", []), ("dimension_inconsistency", [])),
    ]
    assert report["failureMotifs"][0]["category"] == "agent_refusal"
    assert r"\<b\>declined\</b\> for \[email\]" in kit.run("trace-findings", "--trace", path).stdout
    assert (
        "messages"
        in kit.run("trace-findings", "--trace", kit.write("a.json", json.dumps(public | {"messages": []}))).stderr
    )
    assert kit.json("trace-findings", "--trace-id", *stored(kit, trace()))["findings"] == []


def test_indented_json_and_quoted_secrets_are_redacted_whole():
    masked = Redactor().trace(trace(json.dumps([{"last_name": "Zebra"}], indent=2), 'password="Okapi and Zebra"'))
    assert [word for word in ("Zebra", "Okapi") if word in json.dumps(masked)] == []


def test_a_user_is_pruned_from_files_that_were_not_ingested_yet(kit):
    kit.setenv(AUTOCONTEXT_INSTALL_SALT="salt")
    write_jsonl([trace(user="ada"), trace(user="bob")])
    assert kit.run("traces", "prune", "--until", "2020-01-01", "--older-than", 0).exit_code == 2
    assert kit.json("traces", "prune", "--user", "ada")["traces"] == 1
    assert (kit.json("traces", "ingest")["added"], len(kit.json("traces", "list")["traces"])) == (0, 1)


def test_feedback_after_a_prune_is_news_to_whoever_had_read_the_rest(kit):
    traces, disliked = Traces(kit.app().store), [given_feedback("edit", comment="Hey")]
    stored(kit, trace(feedback_refs=disliked))
    read = traces.feedback_mark
    kit.json("traces", "prune", "--older-than", 0)
    stored(kit, trace(feedback_refs=disliked))
    assert [score for _, score in traces.latest_verdicts(read, 9, "")] == [0]


def test_a_reply_that_ran_out_of_tokens_is_no_expected_answer(kit):
    liked = [given_feedback("thumbs", score=1)]
    stored(kit, trace("a", feedback_refs=liked), trace("b", metadata={"finishReason": "length"}, feedback_refs=liked))
    kit.json("traces", "dataset", "--output", "cases.jsonl")
    assert len(lines_of(Path("cases.jsonl"))) == 1


def test_a_file_that_cannot_be_read_holds_up_no_other(kit):
    kit.write("in/a.jsonl.gz", gzip.compress(jsonl([trace()]).encode())[:-20])
    kit.write("in/b.jsonl", jsonl([trace()]))
    done = kit.run("traces", "ingest", "in")
    assert (done.exit_code, "cannot be read" in done.stdout, "Added 1 trace" in done.stdout) == (1, True, True)


def test_a_correction_is_masked_by_its_keys_and_na_is_not_guessed_at(kit):
    first, second = stored(kit, *THREE[:2])
    add_feedback(first, correction='{"first_name": "Annika"}')
    assert b"Annika" not in everything_stored(kit)
    kit.write("said.csv", f"trace_id,correction\n{second},N/A\n")
    assert "line 2: is N/A the right reply?" in kit.run("traces", "feedback", "--file", "said.csv").stderr


@pytest.mark.parametrize("command", ["export", "dataset"])
def test_a_file_is_not_written_under_another_formats_name(kit, command):
    stored(kit, trace(feedback_refs=[given_feedback("thumbs", score=1)]))
    for name in ("out.csv", "out.XLSX", "out.json", "out.jsonl.gz"):
        assert ("ends in .jsonl" in kit.run("traces", command, "-o", name).stderr, Path(name).exists()) == (True, False)
    kit.json("traces", command, "-o", "out.NDJSON")
    assert len(lines_of(Path("out.NDJSON"))) == 1
