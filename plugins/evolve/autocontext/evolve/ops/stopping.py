"""`pause` and `cancel`, from any process."""

import asyncio
from typing import Literal

import attrs

from autocontext.errors import InputError
from autocontext.evolve.ops.viewing import Status, status_of
from autocontext.evolve.runs import Runs
from autocontext.operations import Call, param
from autocontext.sessions import Journal

POLL_SECONDS, MOST_POLLS = 0.05, 200


@attrs.frozen
class Which:
    run_id: str = param("A run, or a scenario for its latest run.", positional=True)


async def pause(params: Which, call: Call) -> Status:
    """Its process ends, and `resume` goes on with it. Only the calls that were in flight are paid for again."""
    return await _stop(params, call, "paused")


async def cancel(params: Which, call: Call) -> Status:
    return await _stop(params, call, "canceled")


async def _stop(params: Which, call: Call, state: Literal["paused", "canceled"]) -> Status:
    runs = Runs(call.app.store)
    if not params.run_id:
        raise InputError("Name the run.")
    if (run := runs.find(params.run_id)).state in ("completed", "canceled"):
        raise InputError(f"{run.id} is {run.state} already.")
    runs.ask_to_stop(run, state)
    for _ in range(MOST_POLLS):
        if (run := runs.find(run.id)).state != "running":
            break
        await asyncio.sleep(POLL_SECONDS)
    if run.state not in ("running", "completed", state):
        runs.save(run := attrs.evolve(run, state=state))
        Journal(call.app.store).note("generation", f"run_{state}", {"run_id": run.id, "scenario": run.scenario})
    return status_of(call, run)
