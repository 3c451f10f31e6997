"""Serves autoctx's operations over HTTP, with live events and a dashboard."""

from autocontext import Offer, hookimpl


@hookimpl
def commands() -> list[Offer]:
    return [Offer("serve", "Open the dashboard and the HTTP API.", f"{__name__}.command:serve")]
