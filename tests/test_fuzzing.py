"""Each reader of users' files, given a damaged one, gives a result or a clear error. FUZZ=1000 tries more."""

import json
import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from autocontext.simulate.specs import EXAMPLE
from tests.repositories import commit
from tests.traffic import trace
from tests.world import jsonl, parcels

ROWS = parcels(12)
CHAT = [{"role": "system", "content": "Route."}, {"role": "user", "content": "{input}"}]
STAND_IN = "--provider", "deterministic"
SOLVE = "solve", "Route", "--dry-run", *STAND_IN
READERS = {
    "rows.csv": (
        "input,expected\n" + "".join(f'"{r["input"]}",{r["expected"]}\n' for r in ROWS),
        (*SOLVE, "--data", "rows.csv"),
    ),
    "rows.jsonl": (jsonl(ROWS), (*SOLVE, "--data", "rows.jsonl")),
    "chats.json": (
        json.dumps([{"messages": [*CHAT, {"role": "assistant", "content": "a"}]}] * 3),
        (*SOLVE, "--data", "chats.json"),
    ),
    "prompt.json": (json.dumps(CHAT), (*SOLVE, "--data", "good.jsonl", "--prompt", "prompt.json")),
    "spec.yaml": (EXAMPLE.read_text(), ("simulate", "--spec", "spec.yaml", "--runs", 2, "--max-steps", 5)),
    "traces.jsonl": (jsonl([trace()]), ("traces", "ingest", "traces.jsonl")),
    "trace.json": (json.dumps(trace()), ("trace-findings", "--trace", "trace.json")),
    "reviews.csv": ("trace_id,thumbs,rating\nabc,up,5\n", ("traces", "feedback", "--file", "reviews.csv")),
    "notes.md": (
        "# Rules\n\n- Never 1.\n\n```\ncode\n```\nAlways 2. Then 3.\n",
        ("compress", "--input", "notes.md", "--budget", 8),
    ),
    "autoresearch.jsonl": (
        jsonl([{"type": "config", "name": "n", "metricName": "m"}, {"run": 1, "metric": 2.5, "status": "keep"}]),
        ("experiment", "dashboard"),
    ),
    "autoresearch.md": (
        "## Files in scope\n- `a`, `b/*`: slow\n  - more\n- **a** - bare\n\n| File |\n|---|\n| `c` |\n\n## Notes\n",
        ("experiment", "init", "--name", "n", "--metric-name", "m"),
    ),
    "columns.json": ('{"input": ["a", "b"], "label": {"0": "x", "1": "y"}}', (*SOLVE, "--data", "columns.json")),
    ".config/presets.yaml": (
        "provider_presets:\n  a: {provider: deterministic, timeout: 3, price: {input: 1, output: 2}}\n",
        ("whoami", "--provider", "a"),
    ),
    ".autoctx.json": (
        '{"provider": "deterministic", "gens": 2, "runs_dir": "r"}',
        ("solve", "Route", "--data", "good.jsonl", "--dry-run"),
    ),
    "made.bundle.json": ("", ("apply", "made.bundle.json", "--input", "eggs", *STAND_IN)),
    "made.package.json": ("", ("import-package", "--file", "made.package.json")),
    "knowledge/route/playbook.md": ("", ("run", "route", "--dry-run", *STAND_IN)),
}
SPLINTERS = st.sampled_from(
    [
        *(bytes([byte]) for byte in b"\"'{}[]:,;\n\\#*&!-\0\xff"),
        b"null",
        b"true",
        b"[]",
        b"{}",
        b"-1",
        b"1e999",
        b"NaN",
        b"\\ud800",
        b"9" * 5000,
        b"[" * 5000,
    ]
)
VALUES = st.sampled_from(
    [b"null", b"true", b"[]", b"{}", b"-1", b"1e999", b'""', b'"\\ud800"', b'["a"]', b'{"a": 1}', b"9" * 30]
)


@st.composite
def damaged(draw, content):
    """At any byte, or with one value for another."""
    values = [match.span() for match in re.finditer(rb'(?<=: )("[^"]*"|[\w.]+)', content)]
    if values and draw(st.booleans()):
        start, stop = draw(st.sampled_from(values))
        return content[:start] + draw(VALUES) + content[stop:]
    start = draw(st.integers(0, len(content)))
    return content[:start] + draw(SPLINTERS) + content[start + draw(st.sampled_from([0, 1, 5, 10**6])) :]


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_never_crashes_its_reader(kit, name):
    text, command = READERS[name]
    kit.write("good.jsonl", jsonl(ROWS))
    if name.startswith("autoresearch."):
        commit(kit, {"a": ""})
    if not text:
        kit.json(
            "solve",
            "Route",
            "--data",
            "good.jsonl",
            "--iterations",
            1,
            "--provider",
            kit.model(lambda request: "west") and "scripted",
        )
        for kind in ("bundle", "package"):
            kit.json("export", "route", "--format", kind, "--output", f"made.{kind}.json")
        text = (kit.folder / name).read_text()

    @settings(max_examples=int(os.environ.get("FUZZ", 25)), suppress_health_check=list(HealthCheck))
    @given(damaged(text.encode()))
    def check(content):
        kit.write(name, content)
        done = kit.run(*command)
        assert done.exit_code in (0, 1) or (done.exit_code in (2, 3) and "Error: " in done.stderr)

    check()
