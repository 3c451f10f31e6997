"""`autoctx worker`: it keeps its seats filled, and the project's monitors checked."""

import asyncio
import multiprocessing
import secrets
import signal
import socket
import time
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

import attrs
import click

from autocontext import Op
from autocontext.app import App
from autocontext.calls import ModelOptions, Roles
from autocontext.commands import given_in, options_of, reporting_errors
from autocontext.errors import AutoctxError
from autocontext.operations import Call, parameters
from autocontext.plugins import Plugins
from autocontext.queue.records import Shift
from autocontext.terminal import Terminal
from autocontext.text import count

CHECK_SECONDS = 2


@click.command("worker", params=options_of(Shift))
@click.pass_obj
def worker(plugins: Plugins, /, **given: Any) -> None:
    """Do queued jobs, with this machine's keys and models. On SIGTERM or Ctrl-C it takes no more and finishes those it
    has; on a second, it leaves them to other workers."""
    from autocontext.queue.database import Database

    with reporting_errors(), App(plugins) as app:
        shift, call = parameters(given_in(given), Shift), Call(app, Terminal())
        if shift.concurrency > 1 and asyncio.run(_is_stateful(app)):
            call.listener.say("The provider keeps a state between calls, so one job runs at a time.")
            shift = attrs.evolve(shift, concurrency=1)
        with Database(app) as db:
            call.listener.say(f"Taking {count(shift.concurrency, 'job')} at a time from {db.url!r}.")
        _supervise(call, shift)


def _supervise(call: Call, shift: Shift) -> None:
    seats, stopping = list[BaseProcess](), list[int]()

    def stop(number: int, _: object) -> None:
        stopping.append(number)
        for seat in seats:
            seat.terminate()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    seats += (_seated(shift, "") for _ in range(shift.concurrency))
    while seats:
        wait([seat.sentinel for seat in seats], CHECK_SECONDS)
        for seat in [seat for seat in seats if not seat.is_alive()]:
            seats.remove(seat)
            if seat.exitcode and not stopping:
                call.listener.say(f"{seat.name} ended with status {seat.exitcode}, so another takes its place.")
                time.sleep(0.5)
                seats += [] if stopping else [_seated(shift, seat.name)]
        _check_monitors(call)


def _seated(shift: Shift, predecessor: str) -> BaseProcess:
    name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    seat = multiprocessing.get_context("spawn").Process(target=_sit, args=(name, shift, predecessor), name=name)
    seat.start()
    return seat


def _sit(name: str, shift: Shift, predecessor: str) -> None:
    from autocontext.queue.seat import sit

    with reporting_errors():
        sit(name, shift, predecessor)


def _check_monitors(call: Call) -> None:
    if call.app.store.path.exists() and "monitor check" in call.app.plugins.offers("operations", Op):
        try:
            asyncio.run(call.app.operation("monitor check").perform({}, call))
        except AutoctxError as error:
            call.listener.say(f"Could not check the monitors: {error}")


async def _is_stateful(app: App) -> bool:
    with suppress(AutoctxError):
        provider = (await Roles(app, ModelOptions()).route("competitor")).open(app)
        await provider.close()
        return provider.stateful
    return False
