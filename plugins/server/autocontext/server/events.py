"""`/ws/events`. Each client reads the journal at its own pace, so a slow one holds up nobody and misses nothing."""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any, Literal

import attrs
from starlette.websockets import WebSocket, WebSocketDisconnect

from autocontext.doors import Door
from autocontext.errors import AutoctxError, InputError
from autocontext.operations import parameters
from autocontext.records import Json, unstructure
from autocontext.redaction import redact
from autocontext.store import now

STARTING_SECONDS = 0.05
MOST_CLIENTS = 48
_TOOLS = {
    "start_run": "run_scenario",
    "start_solve": "solve_scenario",
    "pause": "pause_run",
    "resume": "resume_run",
    "cancel": "cancel_run",
    "inject_hint": "add_hint",
}


@attrs.frozen
class _Order:
    type: Literal["start_run", "start_solve", "pause", "resume", "cancel", "inject_hint"]
    arguments: Json = attrs.Factory(dict)
    id: Any = None


class Events:
    def __init__(self, door: Door) -> None:
        self._door, self._reader, self._clients = door, Door(door.app, ["list_events"]), 0

    async def serve(self, socket: WebSocket) -> None:
        after = socket.query_params.get("after", "")
        crowded = self._clients >= MOST_CLIENTS
        if crowded or not re.fullmatch("[0-9]{0,17}", after):
            await socket.accept()
            await _send(socket, "error", {"error": "Too many sockets are open." if crowded else "`after` is a seq."})
            await socket.close(1008)
            return
        self._clients += 1
        try:
            await socket.accept()
            cursor = int(after) if after else (await self._reader.perform("list_events", {}))["next"]
            await _send(socket, "hello", {"seq": cursor})
            tasks = [asyncio.create_task(work) for work in (self._relay(socket, cursor), self._obey(socket))]
            try:
                ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                ended.pop().result()
            finally:
                for task in tasks:
                    task.cancel()
        except WebSocketDisconnect, RuntimeError, OSError:
            pass  # It has hung up.
        finally:
            self._clients -= 1

    async def _relay(self, socket: WebSocket, cursor: int) -> None:
        while True:
            found = await self._reader.perform("list_events", {"after": cursor, "wait_seconds": 30})
            for envelope in found["events"]:
                await socket.send_text(json.dumps(envelope))
            cursor = found["next"]

    async def _obey(self, socket: WebSocket) -> None:
        while (message := await socket.receive())["type"] == "websocket.receive":
            given: Json = {}
            with suppress(ValueError, RecursionError):
                given = (
                    found
                    if isinstance(found := json.loads(message.get("text") or message.get("bytes") or ""), dict)
                    else {}
                )
            try:
                if not given:
                    raise InputError("Send a JSON object with a `type`.")
                await _send(socket, "ack", {"id": given.get("id"), **await self._started(parameters(given, _Order))})
            except AutoctxError as error:
                await _send(socket, "error", {"id": given.get("id"), "error": redact(str(error))})

    async def _started(self, order: _Order) -> Json:
        """Its job, once that has a run to follow or is over. So a mistake is answered as one."""
        job = self._door.start(_TOOLS[order.type], order.arguments)
        while not (job.over or job.view().subject):
            await job.wait(STARTING_SECONDS)
        if job.error:
            raise job.error
        return dict(unstructure(job.view()))


async def _send(socket: WebSocket, event: str, payload: Json) -> None:
    await socket.send_text(json.dumps({"v": 1, "ts": now(), "channel": "control", "event": event, "payload": payload}))
