"""The log of what agents were asked and did."""

from typing import TYPE_CHECKING

from autocontext import Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.sessions.api import *
else:
    __getattr__ = lazy_exports("autocontext.sessions.api")


@hookimpl
def operations() -> list[Op]:
    ops = f"{__name__}.ops"
    return [
        Op(
            "runtime-sessions list",
            "List agents' session logs.",
            f"{ops}:list_sessions",
            tool="list_runtime_sessions",
            family="runs",
        ),
        Op(
            "runtime-sessions show",
            "Show a session's events.",
            f"{ops}:show",
            tool="get_runtime_session",
            family="runs",
        ),
        Op(
            "runtime-sessions timeline",
            "Pair its prompts, calls and results.",
            f"{ops}:timeline",
            tool="get_runtime_session_timeline",
            family="runs",
        ),
        Op(
            "events",
            "Give the events of runs, missions and sessions since a point.",
            f"{__name__}.following:events",
            tool="list_events",
            family="runs",
            command=False,
        ),
    ]
