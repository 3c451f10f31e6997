"""Wraps the model clients in Python source, so that their calls are traced."""

from typing import NamedTuple

from autocontext import Effect, Op, hookimpl


class Detector(NamedTuple):
    constructors: tuple[str, ...]
    """Dotted names of what makes a client."""
    wrapper: str
    """`module:function`. It takes the client, and returns one that records."""
    clientless: tuple[str, ...] = ()
    """How the names of calls begin that use no client, and so can only be reported."""


@hookimpl
def operations() -> list[Op]:
    summary = "Make a Python project record its model calls."
    return [Op("instrument", summary, f"{__name__}.ops:instrument", Effect.WRITES, local_only=True)]
