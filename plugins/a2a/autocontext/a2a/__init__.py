"""Agents over the Agent2Agent protocol: a server, a client, and a remote agent as a backend."""

from typing import TYPE_CHECKING

from autocontext import Backend, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.a2a.api import *
else:
    __getattr__ = lazy_exports("autocontext.a2a.api")


@hookimpl
def providers() -> list[Backend]:
    summary = "A remote agent that speaks A2A."
    return [Backend("a2a", summary, f"{__name__}.client:Remote", "agent", url_variables=("A2A_BASE_URL",))]
