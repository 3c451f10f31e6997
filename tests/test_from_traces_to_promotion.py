"""The walk through docs/production.md, with an app on each official SDK and a scripted model on loopback."""

import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.repositories import commit
from tests.wires import speaking
from tests.world import learns_from_lessons, parcels

APP = (Path(__file__).parents[1] / "contrib/examples/depots/app.py").read_text()
ON_ANTHROPIC = (
    APP.replace("from openai import OpenAI", "from anthropic import Anthropic as OpenAI")
    .replace(
        'chat.completions.create(model="small", messages=messages)',
        "messages.create(model='small', max_tokens=9, system=messages[0]['content'], messages=messages[1:])",
    )
    .replace("choices[0].message.content", "content[0].text")
)


@pytest.mark.parametrize("app", [APP, pytest.param(ON_ANTHROPIC, marks=pytest.mark.slow)], ids=["openai", "anthropic"])
def test_instrument_correct_solve_promote_and_roll_back(kit, server, app):
    def respond(request, ids=count()):  # noqa: B008
        said = [{"content": request.body["system"]}] if "system" in request.body else []
        messages = [SimpleNamespace(**message) for message in (*said, *request.body["messages"])]
        return speaking(learns_from_lessons(SimpleNamespace(messages=messages)))(request) | {"id": f"r{next(ids)}"}

    def traffic(rows):
        lines = "".join(f"user{n // 2}\t{row['input']}, says u{n}@example.com\n" for n, row in enumerate(rows))
        done = subprocess.run([sys.executable, "app.py"], input=lines, capture_output=True, text=True, check=True)
        return [(*line.split("\t"), row["expected"]) for line, row in zip(done.stdout.splitlines(), rows, strict=True)]

    def accuracy():
        return sum(said == right for _, said, right in traffic(parcels(12, 1000))) / 12

    server.respond = respond
    kit.setenv(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="k", ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="k")
    commit(kit, {"app.py": app})
    assert kit.json("instrument", "--apply", "--branch", "autoctx/instrument")["clients"] == 1

    replies = traffic(parcels(240))
    assert kit.json("traces", "ingest")["redacted"] == 240
    table = "".join(f"{id},up,\n" if said == right else f"{id},,{right}\n" for id, said, right in replies)
    kit.json("traces", "feedback", "--file", kit.write("reviewed.csv", f"trace_id,thumbs,correction\n{table}"))
    made = kit.json("traces", "dataset", "--output", "cases.jsonl")
    assert (made["rows"], made["corrected"], made["groups"]) == (240, 200, 120)

    kit.model(learns_from_lessons)
    assert kit.json("solve", "Route parcels", "--name", "depots", "--data", "cases.jsonl")["verdict"] == "promoted"
    [finalist] = (row["id"] for row in kit.json("candidate", "list", "--state", "active")["candidates"])
    assert kit.json("promotion", "decide", finalist)["decision"]["pass"]
    assert accuracy() == 1
    assert "Parcel p" not in str(server.requests[-1].body["messages"][:-1]) + server.requests[-1].body.get("system", "")

    kit.json("candidate", "rollback", finalist, "--reason", "a drill")
    assert accuracy() < 0.2
    assert kit.json("promotion", "apply", finalist, "--to", "active")["proven"]
