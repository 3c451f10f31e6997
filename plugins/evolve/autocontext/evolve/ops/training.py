"""`export-training-data`."""

import json
from collections.abc import Iterator
from pathlib import Path

import attrs

from autocontext.artifacts import Artifacts
from autocontext.errors import InputError
from autocontext.evolve.ops.exporting import require_free
from autocontext.evolve.ops.replay import timeline_of
from autocontext.evolve.runs import Run, Runs
from autocontext.knowledge import Library
from autocontext.operations import Call, Result, param
from autocontext.records import Json
from autocontext.text import count

MOST_RUNS = 100_000


@attrs.frozen(kw_only=True)
class Which:
    run_id: str = param("One run.", "", metavar="ID")
    scenario: str = param("Or a scenario, for its latest run.", "", metavar="NAME")
    all_runs: bool = param("All of that scenario's runs.", False)
    include_matches: bool = param("Add a record for each match or episode that was kept.", False)
    kept_only: bool = param("Only the generations that were adopted.", False)
    output: Path | None = param("Write to this file, not to stdout.", None, flags=("-o", "--output"), local_only=True)
    force: bool = param("Replace that file.", False, local_only=True)


@attrs.frozen
class Records(Result):
    records: tuple[Json, ...]
    """Empty if they went to a file."""
    count: int
    path: Path | None

    def render(self) -> str:
        return f"Wrote {self.path}" if self.path else "\n".join(map(json.dumps, self.records))


async def export_training_data(params: Which, call: Call) -> Records:
    """A record for each generation that raced a challenger. It holds outputs for search rows, and no sealed row."""
    runs = Runs(call.app.store)
    if bool(params.run_id) == bool(params.scenario):
        raise InputError("Give either --run-id or --scenario.")
    named = runs.find(params.run_id or params.scenario)
    records: list[Json] = []
    alike = (run for run in reversed(runs.latest(named.scenario, MOST_RUNS)) if run.environment == named.environment)
    for run in alike if params.all_runs else [named]:
        records += _records(run, params, call)
        call.listener.say(f"Exported {run.id}: {count(len(records), 'record')} so far.")
    if params.output is None:
        return Records(tuple(records), len(records), None)
    path, lines = require_free(params.output, force=params.force), "".join(json.dumps(one) + "\n" for one in records)
    return Records((), len(records), Artifacts(path.parent, call.app.bus).write(path.name, lines))


def _records(run: Run, params: Which, call: Call) -> Iterator[Json]:
    runs, library = Runs(call.app.store), Library(call.app, run.scenario, run.environment)
    job, knowledge = runs.job(run), {"playbook": library.playbook.text, "hints": library.read("hints.md")}
    seeds, trajectory = {case.key: case.line for case in job.split.search}, list[Json]()
    for generation in (generation for generation in runs.generations(run) if generation.samples):
        step = {"generation_index": generation.number, "gate_decision": generation.gate_decision}
        trajectory.append(step | {"best_score": generation.score})
        if params.kept_only and not generation.adopted:
            continue
        yield step | {
            "run_id": run.id,
            "scenario": run.scenario,
            "strategy": generation.samples[0].output or "",
            "score": generation.score,
            "context": knowledge | {"trajectory": list(trajectory)},
            "evaluator_epoch": generation.code if job.task.has_program else None,
        }
        for outcome in generation.samples if params.include_matches and job.task.kind and job.split.sealed else ():
            events = timeline_of(outcome)
            yield {
                "run_id": run.id,
                "generation_index": generation.number,
                "seed": seeds[outcome.row],
                "score": outcome.score,
                "passed_validation": not outcome.error,
                "validation_errors": json.dumps([outcome.error] if outcome.error else []),
                "winner": events[-1].get("winner") if events else None,
                "strategy": outcome.output or "",
                "replay_json": json.dumps(events),
                "states": [],
            }
