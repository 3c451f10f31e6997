"""Which jobs may be attempted again unasked: those whose ceiling counts what earlier attempts have spent."""

from autocontext.errors import AutoctxError
from autocontext.queue.records import Order

GOING_ON = ("resume", "mission run", "mission resume", "campaign run")
_UNDER_ONE_CEILING = (
    *GOING_ON,
    *("solve", "run", "shrink", "meta"),  # Their run or mission is named after the job.
    *("apply", "check", "improve", "repl", "simulate", "judge", "generate_output", "new-scenario"),  # And their bill.
)
UNTIL_A_RUN_BEGINS = ("train",)
"""It goes on from its checkpoints, but its gate would be a new run."""
NOT_AGAIN = (
    "It had begun, and another attempt could pass its ceiling or repeat what it did. "
    "`autoctx queue retry` starts it afresh, with a new ceiling."
)


class BegunError(AutoctxError):
    pass


def starts_over(order: Order) -> bool:
    """A mission's --max-iterations counts from each start."""
    known = order.operation in (*_UNDER_ONE_CEILING, *UNTIL_A_RUN_BEGINS)
    return not known or bool(order.arguments.get("max_iterations"))
