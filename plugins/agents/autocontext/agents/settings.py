"""What an agent is made of, and what one task adds."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

import attrs

from autocontext.agents.actions import Action, Middleware
from autocontext.agents.jobs import Listener
from autocontext.agents.mcp import McpServer
from autocontext.agents.policy import Approval, Policy
from autocontext.agents.shapes import require_output
from autocontext.calls import Choice
from autocontext.errors import InputError
from autocontext.models import Message, Tool
from autocontext.retrieval import Memory
from autocontext.workspace import CommandGrant, Sandbox, Workspace, Worktree

StrPath = str | os.PathLike[str]
Actions = Sequence[Action | Callable[..., object]]
WorktreeWish = bool | str | Mapping[str, object] | Worktree | None


class Improved(Protocol):
    """A bundle that `solve` made of an agent."""

    def components(self, input: str) -> dict[str, str]: ...


@attrs.frozen
class Limits:
    max_steps: int = 50
    """Replies of the model in one task."""
    max_calls: int | None = None
    max_cost: float | None = None
    """With `max_calls`, for a task and all that it starts. If not given: 500, and $10 where prices are known."""
    context_tokens: int = 60_000
    tool_seconds: float = 600


@attrs.frozen(kw_only=True)
class Settings:
    llm: Choice | Sequence[Choice] = ""
    instructions: str = ""
    name: str = "agent"
    description: str = ""
    """What a supervisor is told of it."""
    actions: Actions = ()
    middleware: Sequence[Middleware] = ()
    strict_names: bool = False
    mcp: Sequence[McpServer] = ()
    skills: StrPath | None = None
    subagents: Sequence[Any] = ()
    memory: Memory | None = None
    notes: str = ""
    """Standing memory, which is shown in every task."""
    workspace: Workspace | StrPath | None = None
    sandbox: Sandbox | None = None
    worktree: WorktreeWish = None
    policy: Policy | str | None = None
    approve: Callable[[Approval], object] | Literal["later"] | None = None
    storage: bool | StrPath = False
    context: Improved | None = None
    on_event: Listener | None = None
    limits: Limits = attrs.Factory(Limits)
    environ: Mapping[str, str] | None = attrs.field(default=None, repr=False)

    def __attrs_post_init__(self) -> None:
        mistakes = {
            'approve is a function, or "later"': not (self.approve in (None, "later") or callable(self.approve)),
            "actions and subagents are lists": callable(self.actions) or not isinstance(self.subagents, Sequence),
            "mcp is a list of McpServer": not (
                isinstance(self.mcp, Sequence) and all(isinstance(s, McpServer) for s in self.mcp)
            ),
            "memory is an object, such as LocalMemory(PATH)": isinstance(self.memory, str | os.PathLike),
            "Stored approvals are found by the agent's name, so give it one": (
                self.approve == "later" and self.storage is True and self.name == "agent"
            ),
            "A worktree needs a workspace": self.worktree and self.workspace is None,
        }
        for rule in (rule for rule, broken in mistakes.items() if broken):
            raise InputError(f"{rule}.")


def as_id(given: object) -> str:
    return "" if given is None else str(given)


@attrs.frozen(kw_only=True)
class Asking:
    session: str = attrs.field(default="", converter=as_id)
    tenant: str = attrs.field(default="", converter=as_id)
    output: type[Any] | None = None
    images: Sequence[StrPath] = ()
    role: str = ""
    """How the log names who answers."""
    tools: Actions = ()
    commands: Sequence[CommandGrant] = ()
    """With `tools`, grants for this task alone."""
    worktree: WorktreeWish = None
    on_event: Listener | None = None
    components: Mapping[str, str] | None = None
    """Texts in place of the agent's own."""
    earlier: Sequence[Mapping[str, object]] = ()
    """Messages to put before this one."""
    conversation: Sequence[Message] = ()
    """In place of a message: all that has been said, ending with the user's words or with tools' results."""
    client_tools: Sequence[Tool] = ()
    """Tools that the caller runs. A call to one ends the task, and is in the result's `handed`."""
    unattended: bool = False
    """Nobody will come back to approve anything."""

    def __attrs_post_init__(self) -> None:
        if self.output:
            require_output(self.output)
