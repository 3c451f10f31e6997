"""Recording an app, solving it as a black box, serving the winner, and canaries."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pytest

from autocontext.evolve import Overheard
from autocontext.evolve.probing import originals_in
from autocontext.gateway.swapping import swapped
from autocontext.gateway.wires import WIRES
from autocontext.knowledge import Original
from autocontext.models import Reply
from tests.gateways import KEY, PROMPT, eventually, said
from tests.server import failure
from tests.servers import ROOT
from tests.wires import speaking
from tests.world import learns_from_lessons, parcels

APP = f"""
import http.client, json, os, sys
host, key = os.environ["OPENAI_BASE_URL"].split("/")[2], os.environ["OPENAI_API_KEY"]
messages = [dict(role="system", content={PROMPT!r}), dict(role="user", content=sys.stdin.read().strip())]
line = http.client.HTTPConnection(host)
line.request("POST", "/v1/chat/completions", json.dumps(dict(model="small", messages=messages)), {{"api-key": key}})
print(json.load(line.getresponse()).get("choices", [dict(message=dict(content="Sorry."))])[0]["message"]["content"])
"""
LESSONS = "Guidelines:"


def apply(kit, candidate, state):
    return kit.json("promotion", "apply", candidate, "--to", state, "--env", "live")["artifact"]["id"]


def winner(kit):
    [found] = (row["id"] for row in kit.json("candidate", "list", "--state", "active")["candidates"])
    return found


def context_of(response):
    return response.headers["x-autoctx-context"]


@pytest.fixture
def solved(kit, gateways):
    """A plain prompt, whose winner is in production and not yet live."""
    gateways.route_parcels()
    kit.model(learns_from_lessons)
    data = kit.write("rows.json", json.dumps(parcels(240)))
    report = kit.json("solve", "Route", "--name", "depots", "--data", data, "--prompt-text", PROMPT, "--static")
    assert report["verdict"] == "promoted"
    return winner(kit)


@pytest.fixture
def app(kit, gateways, server):
    gateways.route_parcels()
    kit.model(learns_from_lessons)
    kit.setenv(AUTOCONTEXT_APP_PROVIDER="openai", OPENAI_BASE_URL=server.url, OPENAI_API_KEY=KEY)
    kit.write("app.py", APP)
    kit.write("rows.json", json.dumps(parcels(100)))
    return "solve", "Route", "--name", "depots", "--data", "rows.json", "--app", f"{sys.executable} -S app.py"


@pytest.mark.parametrize(("provider", "streamed"), [("openai", False), ("openai", True), ("anthropic", True)])
def test_a_call_is_recorded_redacted_and_takes_feedback(kit, gateways, provider, streamed):
    front = gateways.open(provider)
    answer = front.chat("I am ada@example.com", user="ada", stream=streamed)
    trace = answer.headers["x-autoctx-trace"]
    assert front.http.post("/v1/feedback", json={"id": trace, "correction": "Call 4111 1111 1111 1111"}).is_success
    [row] = kit.json("traces", "list", "--user", "ada", "--with-feedback")["traces"]
    stored = json.dumps(kit.json("traces", "show", trace))
    assert all(part in stored for part in (PROMPT, "I am [email]", "Hello there.", '"tokensIn": 30', '"success"'))
    assert not any(part in stored + str(row) for part in ('"ada"', "4111", KEY, front.token))


def test_half_a_character_costs_no_trace(gateways):
    front = gateways.open()
    for text in ("One", "cut \ud83d", "Three"):
        front.http.post("/v1/chat/completions", content=json.dumps({"messages": [{"role": "user", "content": text}]}))
    eventually(lambda: front.status["recorded"] == 3)


def test_feedback_that_cannot_be_used_is_refused(gateways):
    front = gateways.open()
    trace = front.chat().headers["x-autoctx-trace"]
    bodies = (
        {"id": "none", "rating": 1},
        {"id": trace, "rating": 9},
        {"id": trace},
        {"id": trace, "file": "/etc/passwd"},
    )
    assert [front.http.post("/v1/feedback", json=body).status_code for body in bodies] == [404, 400, 400, 400]


def test_a_fault_in_the_database_fails_no_request(kit, gateways, solved, capsys):
    front = gateways.open()
    live = apply(kit, solved, "active")
    eventually(lambda: live in context_of(front.chat()) and front.status["recorded"])
    with closing(sqlite3.connect(kit.folder / "runs/autocontext.sqlite3")) as db:
        db.executescript("DROP TABLE traces_traces; DROP TABLE promotion_history")
    eventually(lambda: front.chat().is_success and front.status["unrecorded"])
    assert live in context_of(front.chat())
    front.gateway.close()
    assert all(f"Could not {doing}" in told for told in [capsys.readouterr().err] for doing in ("record", "look up"))

    kit.write("corrupt.db", "not a database" * 100)
    kit.setenv(AUTOCONTEXT_DB_PATH="corrupt.db")
    assert gateways.open(scenarios=["depots"]).chat().is_success


def test_only_what_is_applied_is_served_and_only_to_the_prompt_it_was_measured_on(
    kit, gateways, server, solved, capsys
):
    front, [row] = gateways.open(), parcels(1, 1001)
    assert (context_of(answer := front.chat(row["input"])), said(answer) == row["expected"]) == ("none", False)

    live = apply(kit, solved, "active")
    eventually(lambda: context_of(front.chat()) == f"depots/{live}")
    assert (said(front.chat(row["input"], novelty=1)), server.requests[-1].body["novelty"]) == (row["expected"], 1)
    assert (
        front.anthropic.messages.create(
            model="m", max_tokens=5, system=PROMPT, messages=[{"role": "user", "content": row["input"]}]
        )
        .content[0]
        .text
        == row["expected"]
    )

    changed = f"{PROMPT} Ask ada@example.com."
    assert [context_of(front.chat(system=changed)) for _ in range(2)] == ["unmatched"] * 2
    assert server.requests[-1].body["messages"][0]["content"] == changed
    told = capsys.readouterr().err
    assert (told.count("passed through untouched"), "ada@" in told, front.status["unmatched"]) == (1, False, 2)

    kit.json("candidate", "rollback", live)
    eventually(lambda: said(front.chat(row["input"])) != row["expected"])


def test_a_context_that_constrains_the_reply_still_gives_the_app_plain_text(kit, gateways, server):
    def model(request):
        answer = "odd" if request.messages[-1].content[-1] in "13579" else "even"
        return json.dumps({"answer": answer}) if request.schema else "Let me think."

    kit.model(model)
    rows = [{"input": str(n), "expected": "odd" if n % 2 else "even"} for n in range(100)]
    kit.json("solve", PROMPT, "--data", kit.write("rows.json", json.dumps(rows)), "--iterations", 8)
    apply(kit, winner(kit), "active")
    server.respond = speaking('{"answer": "odd"}')
    assert said(gateways.open().chat("7", max_tokens=1)) == "odd"
    assert server.requests[-1].body["max_completion_tokens"] > 100
    assert (server.requests[-1].body["model"], "response_format" in server.requests[-1].body) == ("small", True)


@pytest.mark.parametrize(("liked", "state"), [(True, "active"), (False, "candidate")])
def test_feedback_decides_a_canary(kit, gateways, solved, liked, state):
    live, front = apply(kit, solved, "canary"), gateways.open(canary_share=0.5)

    def is_canary(user):
        return context_of(front.chat(f"Parcel {user}", user=user)).endswith("; canary")

    sides = [is_canary(f"u{n}") for n in range(40)]
    assert (8 < sum(sides) < 32, sides) == (True, [is_canary(f"u{n}") for n in range(40)])

    def rate(user):
        answer = front.chat(user=user)
        good = context_of(answer).endswith("; canary") == liked
        return front.http.post("/v1/feedback", json={"id": answer.json()["id"], "thumbs": "up" if good else "down"})

    for n in range(16):
        rate(f"u{sides.index(n % 2 == 0)}")
    front.gateway.close()
    front = gateways.open(canary_share=0.5)
    eventually(lambda: front.status["contexts"]["depots"]["feedback"]["canary"] == {"users": 1, "score": liked})

    with ThreadPoolExecutor(16) as pool:
        assert all(answer.is_success for answer in pool.map(rate, (f"v{n}" for n in range(200))))
    eventually(lambda: not front.status["contexts"]["depots"]["canary"])
    last = kit.json("promotion", "history", live)["history"][-1]
    assert (last["to"], "as a canary" in last["reason"], "evidence" in last) == (state, True, liked)
    assert (live in context_of(front.chat())) == liked
    assert liked or kit.run("promotion", "apply", live, "--to", "active").exit_code


def test_an_app_is_solved_as_a_black_box(kit, gateways, server, app):
    assert (kit.json(*app, "--dry-run")["rows"], server.requests) == (100, [])
    front = gateways.open()
    report = kit.json(*app, "--iterations", 4)
    assert (report["verdict"], report["tokens_in"] > 30 * 100) == ("promoted", True)
    assert ({one.body["model"] for one in server.requests}, context_of(front.chat())) == ({"small"}, "none")
    kit.json(*report["next_command"].replace("canary", "active").split()[1:])
    eventually(lambda: context_of(front.chat()) != "none")
    assert LESSONS in server.requests[-1].body["messages"][0]["content"]

    kit.write("app.py", APP.replace("depot", "warehouse"))
    assert "another --name" in kit.run(*app).stderr
    assert "no longer sends" in kit.run("run", "depots").stderr


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("echo hello", "OPENAI_BASE_URL"),
        ("sh -c 'echo {input}'", "whole argument"),
        ("echo {nothing}", "{input}"),
        ("false", "Exit status 1"),
    ],
)
def test_an_app_that_cannot_be_improved_is_told_why(kit, app, command, complaint):
    assert complaint in kit.run(*app[:-1], command).stderr


def test_an_app_is_not_scored_on_its_providers_failure(kit, server, app):
    server.replies(failure(401, "bad key"))
    assert "bad key" in kit.run(*app).stderr


def test_the_steady_parts_of_prompts_and_tools_are_found():
    def case(n):
        prompts = (
            f"Today is {date.today()}. You advise on parcels.\nBe brief. The customer is number {n}. Bye.",
            "Check the advice.",
            f"Notes on {n}",
        )
        return [Overheard(text, {"scales": "Weighs.", "own": f"For {n}"}, "", False, Reply("")) for text in prompts]

    dated, *_ = found = originals_in(list(map(case, range(3))))
    assert [(one.component, one.text) for one in found] == [
        ("prompt", "You advise on parcels.\nBe brief."),
        ("prompt-2", "Check the advice."),
        ("tool-scales", "Weighs."),
    ]
    later = "Today is 2099. You advise on parcels.\nBe brief. The customer is Ada. Bye."
    changed = f"You are a pirate. {later}", later.replace("Bye", "Rhyme"), later.replace("brief", "long")
    assert [dated.is_in(text) for text in (later, *changed)] == [True, False, False, False]
    assert "- A lesson.\n\nThe customer" in dated.replaced_in(later, f"{dated.text}\n\nGuidelines:\n- A lesson.")


@pytest.mark.parametrize("kind", WIRES)
def test_a_prompt_and_a_tool_are_swapped_together_or_not_at_all(kind):
    def body(prompt, description):
        tool = {"name": "scales", "description": description}
        system = [{"type": "text", "text": f"It is noon. {prompt} Bye.", "cache_control": {}}]
        chat = {"messages": [{"role": "developer", "content": system}], "tools": [{"function": tool}]}
        return kind(
            chat
            if kind is WIRES[0]
            else {"system": system, "instructions": system[0]["text"] * (kind is WIRES[1]), "tools": [tool]}
        )

    def texts(wire):
        wire = swapped(wire, originals, {"prompt": "Better.", "tool-scales": "Weighs in kg."})
        return wire.system().text, wire.descriptions()["scales"].text

    originals = Original("prompt", "Advise.", frame=("Advise.",)), Original("tool-scales", "Weighs.", tool="scales")
    assert texts(body("Advise.", "Weighs.")) == ("It is noon. Better. Bye.", "Weighs in kg.")
    assert texts(body("Advise.", "Counts.")) == ("It is noon. Advise. Bye.", "Counts.")
    assert texts(body("Sell.", "Weighs.")) == ("It is noon. Sell. Bye.", "Weighs.")


@pytest.mark.slow
def test_an_unchanged_node_script_through_all_four_steps(kit, gateways, server, app):
    script = ROOT / "contrib/examples/gateway/depots.cjs"
    found = subprocess.run(
        [ROOT / "scripts/npm-tool", "sh", "-c", "command -v node; echo $NODE_PATH"],
        capture_output=True,
        text=True,
        check=True,
    )
    node, modules = found.stdout.split()
    kit.setenv(NODE_PATH=modules)
    front = gateways.open(canary_share=0.5)

    def customer(row):
        """Uses the app, and says whether it was right."""
        variables = {"OPENAI_BASE_URL": f"{front.url}/v1", "OPENAI_API_KEY": front.token, "CUSTOMER": row["input"]}
        done = subprocess.run(
            [node, script, row["input"]], env=os.environ | variables, capture_output=True, text=True, check=True
        )
        right = done.stdout.strip() == row["expected"]
        verdict = {"thumbs": "up"} if right else {"correction": row["expected"]}
        front.http.post("/v1/feedback", json={"id": done.stderr.split()[-1], **verdict}).raise_for_status()
        return right

    def accuracy(rows):
        with ThreadPoolExecutor(3) as pool:
            return sum(pool.map(customer, rows)) / len(rows)

    assert accuracy(parcels(70)) < 0.3
    assert kit.json("traces", "dataset", "--output", "cases.jsonl")["rows"] == 70
    report = kit.json(
        "solve",
        "Route",
        "--name",
        "depots",
        "--data",
        "cases.jsonl",
        "--app",
        f"{node} {script} {{input}}",
        "--iterations",
        4,
    )
    assert server.requests[-1].body["messages"][-1]["content"].startswith("Parcel")
    assert (report["verdict"], accuracy(parcels(6, 500)) < 0.4) == ("promoted", True)

    live = kit.json(*report["next_command"].split()[1:])["artifact"]["id"]
    eventually(lambda: front.status["contexts"])
    for start in range(1000, 1400, 20):
        if front.status["contexts"]["depots"]["canary"]:
            accuracy(parcels(20, start))
    assert (front.status["contexts"]["depots"]["active"], accuracy(parcels(6, 2000)) > 0.8) == (live, True)
