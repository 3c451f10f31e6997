from autocontext.calls.budget import Budget, Ceiling, estimate_tokens
from autocontext.calls.fanout import fan_out
from autocontext.calls.ledger import Bill, SqliteLedger
from autocontext.calls.options import BatchOptions, ModelOptions
from autocontext.calls.routes import ModelRef, NoProviderError, Route, pinned_route, route_for
from autocontext.calls.session import RoleModel, Session
from autocontext.calls.structured import ask_for, ask_json

__all__ = [
    "BatchOptions",
    "Bill",
    "Budget",
    "Ceiling",
    "ModelOptions",
    "ModelRef",
    "NoProviderError",
    "RoleModel",
    "Route",
    "Session",
    "SqliteLedger",
    "ask_for",
    "ask_json",
    "estimate_tokens",
    "fan_out",
    "pinned_route",
    "route_for",
]
