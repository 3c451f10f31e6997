"""The agent runtime: tools, policy, sessions and handlers."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.agents.api import *
else:
    __getattr__ = lazy_exports("autocontext.agents.api")


@hookimpl
def operations() -> list[Op]:
    ops, acts = f"{__name__}.ops", Effect.SPENDS | Effect.EXECUTES | Effect.WRITES
    return [
        Op("agent list", "List the handlers in .autoctx/agents.", f"{ops}:list_handlers", tool="list_agent_handlers"),
        Op("agent run", "Invoke one of them.", f"{ops}:run", acts, local_only=True),
    ]


@hookimpl
def commands() -> list[Offer]:
    return [
        Offer("agent dev", "Serve them on loopback.", f"{__name__}.servers:dev"),
        Offer("agent memory", "Serve a memory file to other processes.", f"{__name__}.servers:memory"),
    ]
