from autocontext.calls.budget import Budget, Ceiling, estimate_tokens
from autocontext.calls.credentials import Credentials, Login
from autocontext.calls.discovery import NoProviderError, stages
from autocontext.calls.fanout import fan_out
from autocontext.calls.ledger import Bill, SqliteLedger, Tally, total_cost
from autocontext.calls.library import Client, complete, create_provider
from autocontext.calls.model import RoleModel
from autocontext.calls.options import BatchOptions, ModelOptions
from autocontext.calls.presets import Preset
from autocontext.calls.roles import Roles
from autocontext.calls.routes import Directory, ModelRef, Route, checked_key, checked_url
from autocontext.calls.session import Session
from autocontext.calls.structured import ask_for, ask_json

__all__ = [
    "BatchOptions",
    "Bill",
    "Budget",
    "Ceiling",
    "Client",
    "Credentials",
    "Directory",
    "Login",
    "ModelOptions",
    "ModelRef",
    "NoProviderError",
    "Preset",
    "RoleModel",
    "Roles",
    "Route",
    "Session",
    "SqliteLedger",
    "Tally",
    "ask_for",
    "ask_json",
    "checked_key",
    "checked_url",
    "complete",
    "create_provider",
    "estimate_tokens",
    "fan_out",
    "stages",
    "total_cost",
]
