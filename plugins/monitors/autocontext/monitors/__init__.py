"""Conditions on runs, missions, jobs and feedback, with webhooks, and `wait`."""

from autocontext import Effect, Op, hookimpl


@hookimpl
def operations() -> list[Op]:
    ops, writes = f"{__name__}.ops", Effect.WRITES
    return [
        Op("monitor add", "Set a condition to be told of, or to act on.", f"{ops}:add", writes, "add_monitor"),
        Op("monitor list", "List the monitors.", f"{ops}:list_monitors", tool="list_monitors"),
        Op("monitor remove", "Delete a monitor.", f"{ops}:remove", writes | Effect.UNDOES, "remove_monitor"),
        Op("monitor alerts", "List what the monitors have found.", f"{ops}:alerts", tool="list_alerts"),
        Op("monitor check", "Check the monitors, once or all along.", f"{ops}:check", writes, local_only=True),
        Op("wait", "Wait for a job, a run, a mission or a monitor.", f"{__name__}.waiting:wait", local_only=True),
    ]
