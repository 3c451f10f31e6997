"""The command lines that people's scripts bring from the tools that autoctx replaces, in one project, in order."""

import json
import shlex

import pytest

from tests.repositories import commit
from tests.world import jsonl, parcels

SCRIPT = """
init
capabilities
whoami
providers
models
version
logout
new-scenario --template prompt-optimization --name triage
new-scenario --description "Summarise a ticket"
solve "Answer billing questions kindly" --iterations 3 --json
run triage --iterations 3 --json
run --scenario grid_ctf --iterations 3 --run-id RUN --json
-C . run othello --generations 2 --output-dir ./runs/demo
list --json
status RUN
show RUN --best
watch RUN
lineage RUN
replay --run-id RUN --generation 1
context-selection --run-id RUN --json
runtime-sessions list --limit 10
benchmark --scenario triage --runs 2
export RUN --output pkg.json
import-package --file pkg.json
export-training-data --run-id RUN --output generations.jsonl
train --scenario sorter --dataset rows.jsonl --backend cuda --dry-run
agent run support --id t-1 --payload '{"message": "Hello"}' --env .env.local --json
simulate -d "deploying with rollback" --name sim_a
simulate -d "escalation" --sweep max_escalations=1:5:1 --name sim_b
investigate -d "why did sales drop"
analyze --id sim_a --type simulation
analyze --left sim_a --right sim_b --type simulation
trace-findings --trace trace.json
trace-findings --trace trace.json --json
mission create --name "Ship it" --goal "Write the notes"
mission create --type code --name Mend --goal "Tests pass" --repo-path . --test-command true
judge -p Task -o Answer -r Rubric
judge --scenario triage -o Answer
improve -p Task -r Rubric -n 2
improve -p Task -o Answer -r Rubric
improve --scenario triage -o Answer
queue -s triage --priority 2 --browser-url https://status.example.com
status
compress --input notes.txt --ratio 0.4
archive --list
archive --query "task:grid_ctf fitness:>0.1"
instrument --dry-run
candidate register --scenario shop --actuator prompt-patch --payload notes.txt
harness proposal list --output json
"""
ONLY_PARSED = """
login --provider ollama
runtime-sessions show --run-id RUN --json
runtime-sessions timeline --run-id RUN --json
agent dev --port 3583 --env .env.local
tui --port 8000 --workdir .
serve --port 8000 --json --workdir .
mcp-serve --workdir .
worker --poll-interval 5 --concurrency 2
mission run --id M --max-iterations 3
mission artifacts --id M
repl --scenario triage
investigate -d "checkout fails" --browser-url https://status.example.com
instrument --apply --branch autoctx/instrument
"""
"""They serve, or need a sandbox, a browser or an agent. Their own tests run them."""


def test_each_runs(kit):
    said = [{"role": "user", "content": "Hi", "timestamp": "2026-01-01T00:00:00Z"}]
    trace = {
        "schemaVersion": "1.0.0",
        "traceId": "t",
        "sourceHarness": "h",
        "collectedAt": said[0]["timestamp"],
        "messages": said,
    }
    files = {"trace.json": json.dumps(trace), "rows.jsonl": jsonl(parcels(20)), "notes.txt": "One. Two. Three. " * 9}
    commit(
        kit, files | {".env.local": "A=1", ".autoctx/agents/support.py": "async def handle(ctx): return ctx.payload"}
    )
    kit.setenv(AUTOCONTEXT_AGENT_PROVIDER="deterministic")
    for line in SCRIPT.strip().splitlines():
        done = kit.run(*shlex.split(line))
        assert done.exit_code == 0, (line, done.output)
        assert "--json" not in line or json.loads(done.stdout)


@pytest.mark.parametrize("line", ONLY_PARSED.strip().splitlines())
def test_each_is_understood(kit, line):
    assert kit.run(*shlex.split(line), "--help").exit_code == 0
