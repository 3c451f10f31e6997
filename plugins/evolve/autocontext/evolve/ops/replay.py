"""`replay`."""

import json

import attrs

from autocontext.errors import InputError
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.runs import Runs
from autocontext.operations import Call, Result, param
from autocontext.records import Json, unstructure


@attrs.frozen(kw_only=True)
class Which:
    run_id: str = param("A run, or a scenario for its latest run.", metavar="ID")
    generation: int | None = param("If not given, the last that raced.", None, minimum=1)


@attrs.frozen
class Replay(Result):
    scenario: str
    generation: int
    gate_decision: str
    change: str
    seed: int | None
    """Of a match or an episode."""
    inputs: dict[str, str]
    output: str | None
    score: float | None
    narrative: str
    timeline: tuple[Json, ...]

    def render(self) -> str:
        return json.dumps(unstructure(self), indent=2, ensure_ascii=False)


async def replay(params: Which, call: Call) -> Replay:
    """The first case on which that generation's challenger was raced, as it was recorded. Always JSON."""
    runs = Runs(call.app.store)
    run = runs.find(params.run_id)
    raced = {generation.number: generation for generation in runs.generations(run) if generation.samples}
    available = ", ".join(map(str, raced)) or "none"
    if (number := params.generation or max(raced, default=1)) not in raced:
        raise InputError(f"Generation {number} of {run.id} raced nothing. Available generations: {available}.")
    call.listener.say(f"Replaying generation {number}. Available generations: {available}.")
    generation, job = raced[number], runs.job(run)
    outcome = generation.samples[0]
    case = next(case for case in job.split.search if case.key == outcome.row)
    return Replay(
        scenario=run.scenario,
        generation=number,
        gate_decision=generation.gate_decision,
        change=" ".join(edit.summary for edit in generation.edits),
        seed=case.line if job.task.kind else None,
        inputs=case.inputs,
        output=outcome.output,
        score=outcome.score,
        narrative=outcome.feedback or outcome.error,
        timeline=timeline_of(outcome),
    )


def timeline_of(outcome: Outcome) -> tuple[Json, ...]:
    """A trace that is a JSON list of objects is one already."""
    try:
        found = json.loads(outcome.trace)
    except ValueError, RecursionError:
        found = None
    if isinstance(found, list) and all(isinstance(event, dict) for event in found):
        return tuple(found)
    return tuple({"event": "trace", "text": line} for line in outcome.trace.splitlines())
