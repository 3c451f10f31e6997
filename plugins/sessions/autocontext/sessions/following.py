"""What has happened since a reader last looked."""

import asyncio
import time

import attrs

from autocontext.operations import Call, Result, param
from autocontext.records import Json, unstructure
from autocontext.sessions.journal import Envelope, Journal
from autocontext.sessions.log import SessionLog

POLL_SECONDS, BATCH = 0.1, 200


@attrs.frozen
class Since:
    after: int | None = param(
        "The `next` of the last call. If not given, it only says what that is now.", None, minimum=0
    )
    wait_seconds: float = param("How long to wait, if there is nothing yet.", 0.0, minimum=0, maximum=60)


@attrs.frozen
class Events(Result):
    events: tuple[Envelope, ...]
    next: int


async def events(params: Since, call: Call) -> Events:
    store, journal, deadline = call.app.store, Journal(call.app.store), time.monotonic() + params.wait_seconds
    if params.after is None:
        return Events((), journal.latest)
    while not (found := journal.after(params.after, BATCH)) and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    summaries: dict[str, Json | None] = {}
    whole = []
    for envelope in found:
        if envelope.channel == "runtime_session":
            log = SessionLog(store, envelope.payload["session_id"])
            if not (event := log.event(envelope.payload["sequence"])):
                continue
            summaries[log.id] = summaries.get(log.id) or unstructure(log.summary())
            envelope = attrs.evolve(envelope, payload={**(summaries[log.id] or {}), "event": event})
        whole.append(envelope)
    return Events(tuple(whole), found[-1].seq if found else params.after)
