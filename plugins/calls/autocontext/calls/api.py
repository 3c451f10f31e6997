from autocontext.calls.budget import DEFAULT_MAX_CALLS, DEFAULT_MAX_COST, Budget, Ceiling
from autocontext.calls.credentials import Credentials, Login
from autocontext.calls.crew import Crew, current_crew
from autocontext.calls.discovery import NoProviderError, stages
from autocontext.calls.fanout import fan_out
from autocontext.calls.ledger import Bill, Charge, Ledger, SqliteLedger, Tally, total_cost
from autocontext.calls.library import Choice, Client, Streamed, complete, create_provider, route_to
from autocontext.calls.model import RoleModel
from autocontext.calls.options import BatchOptions, ModelOptions
from autocontext.calls.presets import Preset
from autocontext.calls.prompting import request_of
from autocontext.calls.roles import Roles
from autocontext.calls.routes import Directory, ModelRef, Route, checked_key, checked_url
from autocontext.calls.session import Session
from autocontext.calls.structured import LONGEST_BOUND, ask_for, ask_json, decoded, was_cut

__all__ = [
    "DEFAULT_MAX_CALLS",
    "DEFAULT_MAX_COST",
    "LONGEST_BOUND",
    "BatchOptions",
    "Bill",
    "Budget",
    "Ceiling",
    "Charge",
    "Choice",
    "Client",
    "Credentials",
    "Crew",
    "Directory",
    "Ledger",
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
    "Streamed",
    "Tally",
    "ask_for",
    "ask_json",
    "checked_key",
    "checked_url",
    "complete",
    "create_provider",
    "current_crew",
    "decoded",
    "fan_out",
    "request_of",
    "route_to",
    "stages",
    "total_cost",
    "was_cut",
]
