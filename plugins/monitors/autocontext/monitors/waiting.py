"""`wait`."""

import asyncio
import math
import time
from typing import Literal

import attrs

from autocontext.errors import AutoctxError, InputError
from autocontext.monitors.records import Monitors
from autocontext.operations import Call, Result, param
from autocontext.records import Json, unstructure

POLL_SECONDS = 0.2
TIMED_OUT = 124
"""As for `timeout`."""


@attrs.frozen
class Wait:
    target: str = param("A job, a run, a mission or a monitor.", positional=True)
    timeout: float | None = param("Give up after so long.", None, minimum=0, metavar="S")


@attrs.frozen
class Waited(Result):
    target: str
    outcome: Literal["succeeded", "failed", "timed_out"]
    status: str
    text: str
    result: Json | None = None

    def render(self) -> str:
        return self.text

    @property
    def exit_code(self) -> int:
        return {"succeeded": 0, "failed": 1, "timed_out": TIMED_OUT}[self.outcome]


async def wait(params: Wait, call: Call) -> Waited:
    """Exits with 0 if the work has completed or the monitor has an alert, 1 if it ended any other way or with bad news,
    and 124 if the time ran out."""
    name, deadline = params.target, time.monotonic() + (math.inf if params.timeout is None else params.timeout)
    look = _alert if Monitors(call.app.store).get(name) else _job if name.startswith("task-") else _work
    found, trouble = await look(call, name), ""
    while found.outcome == "timed_out" and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(POLL_SECONDS, left))
        try:
            found = await look(call, name)
        except InputError:
            raise
        except AutoctxError as error:
            if not trouble:
                call.listener.say(f"{(trouble := str(error))} Waiting for it to come back.")
    return found


async def _job(call: Call, name: str) -> Waited:
    task = await call.app.operation("queue result").perform({"task_id": name}, call)
    found = unstructure(task)
    if (status := found["status"]) in ("pending", "running"):
        return _still(name, status)
    good = status == "completed" and not found["result_exit_code"]
    return Waited(name, "succeeded" if good else "failed", status, task.render(), found["result"])


async def _work(call: Call, name: str) -> Waited:
    from autocontext.monitors.checking import take_jobs_in
    from autocontext.monitors.standing import UNDER_WAY, Standing

    await take_jobs_in(call)
    if not (found := Standing.of(call.app, name)):
        raise InputError(f"There is no job, run, mission or monitor called {name!r}.")
    if found.state in UNDER_WAY:
        return _still(name, found.state)
    text = f"{name} is {found.state}. {found.said}".strip()
    return Waited(name, "succeeded" if found.state == "completed" else "failed", found.state, text)


async def _alert(call: Call, name: str) -> Waited:
    from autocontext.monitors.checking import check_all

    await check_all(call)
    for alert in Monitors(call.app.store).alerts(name, 1):
        return Waited(name, "succeeded", "fired", alert.message, unstructure(alert))
    return _still(name, "quiet")


def _still(name: str, status: str) -> Waited:
    return Waited(name, "timed_out", status, f"{name} is still {status}.")
