"""Registers candidates, weighs their evidence, and moves them between states."""

from typing import TYPE_CHECKING

from autocontext import Effect, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.control.api import *
else:
    __getattr__ = lazy_exports("autocontext.control.api")


@hookimpl
def operations() -> list[Op]:
    modules = "candidates", "evaluations", "promotions", "proposals"
    candidates, evaluations, promotions, proposals = (f"{__name__}.{module}" for module in modules)
    writes, harness = Effect.WRITES, "harness proposal"
    return [
        Op(
            "candidate register", "Record a change that may go live.", f"{candidates}:register", writes, local_only=True
        ),
        Op("candidate list", "List candidates.", f"{candidates}:list_all", tool="list_candidates"),
        Op("candidate show", "Show one, with its identity.", f"{candidates}:show", tool="get_candidate"),
        Op(
            "candidate rollback",
            "Go back to what it replaced.",
            f"{promotions}:rollback",
            writes | Effect.UNDOES,
            "rollback_candidate",
        ),
        Op("eval attach", "Add a measurement to a candidate.", f"{evaluations}:attach", writes, local_only=True),
        Op("eval list", "List a candidate's measurements.", f"{evaluations}:list_all", tool="list_eval_runs"),
        Op("promotion decide", "Say whether the evidence suffices.", f"{promotions}:decide", tool="decide_promotion"),
        Op(
            "promotion apply",
            "Change a candidate's state.",
            f"{promotions}:apply",
            writes | Effect.UNDOES,
            "apply_promotion",
        ),
        Op("promotion history", "List its changes of state.", f"{promotions}:history", tool="promotion_history"),
        Op(f"{harness} create", "Record a proposed change.", f"{proposals}:create", writes, local_only=True),
        Op(f"{harness} decide", "Accept or reject it on evidence.", f"{proposals}:decide", writes, "decide_proposal"),
        Op(f"{harness} list", "List proposals.", f"{proposals}:list_all", tool="list_proposals"),
        Op(f"{harness} show", "Show one.", f"{proposals}:show", tool="get_proposal"),
    ]
