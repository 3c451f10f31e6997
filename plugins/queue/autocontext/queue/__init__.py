"""A durable queue of operations, for workers on one machine or many."""

from autocontext import Effect, Offer, Op, hookimpl


@hookimpl
def operations() -> list[Op]:
    ops, writes = f"{__name__}.ops", Effect.WRITES
    works = writes | Effect.SPENDS | Effect.EXECUTES
    return [
        Op("queue add", "Queue a task, or any long operation, for a worker.", f"{ops}:add", works, "queue_task"),
        Op("queue status", "Count the queue's jobs and workers.", f"{ops}:status", tool="get_queue_status"),
        Op("queue list", "List jobs, or those that have failed.", f"{ops}:list_jobs", tool="list_queued_tasks"),
        Op("queue result", "Give a job's state and its result.", f"{ops}:result", tool="get_task_result"),
        Op("queue cancel", "Stop a job.", f"{ops}:cancel", writes | Effect.UNDOES, "cancel_task"),
        Op("queue retry", "Queue a failed or cancelled job again.", f"{ops}:retry", works, "retry_task"),
        Op("queue prune", "Delete jobs that ended long ago.", f"{ops}:prune", writes, local_only=True),
    ]


@hookimpl
def commands() -> list[Offer]:
    return [
        Offer("queue", "Queue a saved task or a command, for a worker.", f"{__name__}.command:queue"),
        Offer("worker", "Do queued jobs.", f"{__name__}.worker:worker"),
        Offer("status", "Say how far the queue, or a run, has come.", f"{__name__}.command:status"),
        Offer("trigger-distillation", "Queue a scenario's export, training and gate.", f"{__name__}.command:distil"),
    ]
