"""A terminal interface to autoctx."""

from autocontext import Offer, hookimpl


@hookimpl
def commands() -> list[Offer]:
    return [Offer("tui", "Follow runs and run commands in the terminal.", f"{__name__}.command:tui")]
