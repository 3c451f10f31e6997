"""The routes that only read, each of which is an operation with its arguments in the URL."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from autocontext.records import Json

ROOT = "/api/cockpit"


def _linked(status: Json) -> Json:
    return status | {"runtime_session_url": f"{ROOT}/runs/{quote(status['run_id'])}/runtime-session"}


def _resumable(status: Json) -> Json:
    return _linked(status) | {"can_resume": status["status"] in ("paused", "interrupted", "failed")}


class View(NamedTuple):
    tool: str
    shape: Callable[[Json], Any] | None = None


VIEWS = {
    "/runs": View("list_runs", shape=lambda found: list(map(_linked, found["runs"]))),
    "/runs/{run_id}": View("get_run_details"),
    "/runs/{run_id}/status": View("get_run_status", shape=_linked),
    "/runs/{run_id}/resume": View("get_run_status", shape=_resumable),
    "/runs/{run_id}/context-selection": View("get_context_selection"),
    "/runs/{run_id}/runtime-session": View("get_runtime_session"),
    "/runs/{run_id}/runtime-session/timeline": View("get_runtime_session_timeline"),
    "/runtime-sessions": View("list_runtime_sessions"),
    "/runtime-sessions/{session_id:path}/timeline": View("get_runtime_session_timeline"),
    "/runtime-sessions/{session_id:path}": View("get_runtime_session"),
}
