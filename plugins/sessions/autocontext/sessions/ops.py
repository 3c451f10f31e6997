"""`runtime-sessions list`, `show` and `timeline`."""

import attrs

from autocontext.errors import InputError
from autocontext.operations import Call, Result, param
from autocontext.records import Json, structure
from autocontext.sessions.log import SessionLog, Summary, run_session_id, summaries
from autocontext.text import aligned, one_line

_GISTS = ("error", "prompt", "text", "result", "command", "summary", "childSessionId")
_OPENINGS = {"prompt_submitted": "prompt", "child_task_started": "child_task"}


@attrs.frozen
class Latest:
    limit: int = param("How many to show.", 50, minimum=1, maximum=100_000)


@attrs.frozen
class Which:
    session_id: str = param("A session.", "", positional=True)
    run_id: str = param("A run, for its session.", "", metavar="ID")


@attrs.frozen
class Sessions(Result):
    sessions: tuple[Summary, ...]

    def render(self) -> str:
        rows = [(found.session_id, found.updated_at[:19].replace("T", " "), found.counts) for found in self.sessions]
        return (
            aligned([("SESSION", "UPDATED (UTC)", "EVENTS"), *rows]) if rows else "No session has been recorded here."
        )


@attrs.frozen
class Log(Result):
    sessionId: str
    parentSessionId: str
    taskId: str
    workerId: str
    metadata: Json
    createdAt: str
    updatedAt: str
    events: tuple[Json, ...]

    def render(self) -> str:
        return aligned(
            (str(e["sequence"]), e["timestamp"][11:23], e["eventType"], _gist(e["payload"])) for e in self.events
        )


@attrs.frozen
class Step:
    kind: str
    """`prompt`, `child_task`, `shell_command`, `tool_call` or `compaction`."""
    status: str
    """`completed`, `failed`, or `in_flight` if it has no end on record."""
    started_at: str
    ended_at: str
    role: str
    request: str
    response: str
    child_session_id: str


@attrs.frozen
class Timeline(Result):
    summary: Summary
    items: tuple[Step, ...]

    def render(self) -> str:
        return aligned(
            (
                step.started_at[11:19],
                step.kind,
                step.status,
                one_line(step.request, 60),
                "->",
                one_line(step.response, 60),
            )
            for step in self.items
        )


async def list_sessions(params: Latest, call: Call) -> Sessions:
    return Sessions(tuple(summaries(call.app.store, params.limit)))


async def show(params: Which, call: Call) -> Log:
    return structure(_read(params, call), Log)


async def timeline(params: Which, call: Call) -> Timeline:
    found = _read(params, call)
    steps: dict[str, Step] = {}
    for event in found["events"]:
        payload, time = event["payload"], event["timestamp"]
        key = payload.get("requestId") or payload.get("callId") or payload.get("childSessionId") or event["eventId"]
        if opening := steps.get(key):
            status = (
                "failed" if payload.get("error") or payload.get("isError") or payload.get("exitCode") else "completed"
            )
            response = next(filter(None, map(payload.get, ("error", "text", "result", "stdout"))), "")
            steps[key] = attrs.evolve(opening, status=status, ended_at=time, response=response)
        else:
            kind = _OPENINGS.get(event["eventType"], event["eventType"])
            status = "completed" if kind == "compaction" else "in_flight"
            steps[key] = Step(
                kind,
                status,
                time,
                "",
                payload.get("role", ""),
                _gist(payload, 4000),
                "",
                payload.get("childSessionId", ""),
            )
    [summary] = summaries(call.app.store, 1, found["sessionId"])
    return Timeline(summary, tuple(steps.values()))


def _read(params: Which, call: Call) -> Json:
    if bool(params.session_id) == bool(params.run_id):
        raise InputError("Give either a session's id or --run-id.")
    session_id = params.session_id or run_session_id(params.run_id)
    if not (found := SessionLog(call.app.store, session_id).read()):
        raise InputError(f"There is no session {session_id!r}. A run has one only if it used an agent's command line.")
    return found


def _gist(payload: Json, length: int = 100) -> str:
    called = f"{payload['toolName']} {payload['argsSummary']}" if "toolName" in payload else ""
    return one_line(next(filter(None, (*map(payload.get, _GISTS), called)), ""), length)
