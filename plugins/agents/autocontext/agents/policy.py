"""What an agent may do unasked, what it must ask for, and what it may not do."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Literal, get_args

import attrs

from autocontext.agents.actions import Action, ActionCall
from autocontext.errors import InputError
from autocontext.redaction import protect

Profile = Literal["read-only", "supervised", "workspace", "trusted"]
"""From the strictest."""
_HARMLESS = ("read", "delegate")
"""A child task is held to the policy itself, tool by tool."""
_ALIASES = {"local-sandboxed": "workspace"}


def _profile(name: str) -> str:
    if (known := _ALIASES.get(name, name)) not in get_args(Profile):
        raise InputError(f"There is no profile {name!r}. There are: {', '.join(get_args(Profile))}.")
    return known


def _names(given: object) -> tuple[str, ...]:
    """One or several: texts, paths, or tools. A None, as from a variable that is not set, is nothing."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = (getattr(one, "__name__", None) or (one.name if isinstance(one, Action) else one) for one in several)
    return tuple(str(name) for name in names if name)


@attrs.frozen
class Policy:
    profile: str = attrs.field(default="workspace", converter=_profile)
    ask: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    """With `deny`, tools by name."""
    deny: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    deny_paths: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    tenant_argument: str = attrs.field(default="", kw_only=True)
    """An argument that must be the task's tenant, wherever it appears."""
    secrets: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True, repr=False)

    @property
    def leaves_agents_alone(self) -> bool:
        """Whether it asks nothing that an agent's own program could not be held to."""
        return self.profile in ("workspace", "trusted") and not (self.ask or self.deny or self.deny_paths)

    def offers(self, action: Action) -> bool:
        return action.name not in self.deny and (action.effect in _HARMLESS or self.profile != "read-only")

    def asks_for(self, action: Action) -> bool:
        supervised = self.profile == "supervised" and action.effect not in _HARMLESS
        return action.needs_approval or supervised or action.name in self.ask

    def objection(self, action: Action, call: ActionCall) -> str:
        name = self.tenant_argument
        # Left out, it would take the function's default, which is no tenant's own.
        given = list(_values(call.arguments, name)) or [None] * (name in action.parameters.get("properties", ()))
        foreign = any(not call.tenant or value is None or str(value) != call.tenant for value in given)
        return f"Refused: {name} must be that of the current tenant." if name and foreign else ""

    def require_spelt_rightly(self, tools: Collection[str]) -> None:
        """A name may be that of a tool which comes later, as a child's does. One that is nearly a tool's is a slip."""
        for name in {*self.ask, *self.deny}.difference(tools):
            for meant in get_close_matches(name, tools, 1, cutoff=0.85):
                raise InputError(f"The policy names {name!r}, but the tool is called {meant!r}.")

    def within(self, outer: Policy) -> Policy:
        """No child may do what its parent may not."""
        if outer.tenant_argument and self.tenant_argument not in ("", outer.tenant_argument):
            raise InputError(f"A child's tenant_argument must be its parent's, {outer.tenant_argument!r}.")
        return Policy(
            min(self.profile, outer.profile, key=get_args(Profile).index),
            ask=self.ask + outer.ask,
            deny=self.deny + outer.deny,
            deny_paths=self.deny_paths + outer.deny_paths,
            tenant_argument=self.tenant_argument or outer.tenant_argument,
        )


def _values(data: object, name: str) -> list[object]:
    if isinstance(data, dict):
        return [*([data[name]] if name in data else []), *_values(list(data.values()), name)]
    return [value for part in data for value in _values(part, name)] if isinstance(data, list) else []


@attrs.frozen
class Approval:
    """A call that waits for a yes or a no."""

    id: str
    session: str
    tool: str
    arguments: str
    """As JSON."""
    tenant: str = ""


def protect_if_secret(name: str, value: str) -> None:
    """By the name of its variable or header. KEYWORDS and AUTHOR are no secrets."""
    if re.search(r"(?i:auth$|authorization|key|token|secret|password)[sS]?(?![a-z])(?!(?<=[A-Z])[A-Z])", name):
        protect(value.removeprefix("Bearer "))
