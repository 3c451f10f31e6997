"""What an agent has between tasks: its model, tools, policy, workspace and store."""

import asyncio
import glob
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import attrs

from autocontext.agents.actions import NAME, Action, by_name, define_action
from autocontext.agents.builtins import workspace_actions
from autocontext.agents.history import Histories
from autocontext.agents.mcp import McpTools
from autocontext.agents.places import own_workspace
from autocontext.agents.policy import Policy
from autocontext.agents.recall import memory_actions
from autocontext.agents.settings import Settings, WorktreeWish
from autocontext.agents.skills import find_skills, skill_action
from autocontext.app import App
from autocontext.calls import RoleModel, Session, Tally, route_to
from autocontext.errors import InputError
from autocontext.operations import Call
from autocontext.promotion import Registry
from autocontext.records import Json, unstructure
from autocontext.redaction import protect
from autocontext.retrieval import LocalMemory
from autocontext.store import Store
from autocontext.terminal import Terminal
from autocontext.workspace import Limits, Workspace

INSTRUCTIONS, MEMORY, TOOL = "instructions", "memory", "tool-"


@attrs.frozen
class Inventory:
    name: str
    models: tuple[str, ...]
    """In the order of fallback."""
    features: tuple[str, ...]
    tools: dict[str, str]
    """Each one's effect."""
    skills: tuple[str, ...]
    mcp_tools: tuple[str, ...]
    subagents: tuple[str, ...]
    grants: tuple[str, ...]
    """Commands that run outside the sandbox."""
    memory: str
    workspace: str
    sandbox: str
    profile: str
    storage: str
    limits: Json
    plugins: tuple[str, ...]


class Harness:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.app = settings, App(environ=settings.environ)
        self.memory = settings.memory
        if isinstance(self.memory, LocalMemory):
            self.memory = self.memory.under(getattr(settings.context, "fingerprint", ""), self._barred)
        self.call = Call(self.app, Terminal())
        self.policy = self._policy()
        self.workspace = own_workspace(settings)
        self._has_rules_of_its_own = bool(self.workspace and self.workspace.place.rules.are_stricter_than_usual)
        self.skills = find_skills(Path(settings.skills)) if settings.skills else {}
        self.own_actions = by_name(
            [*settings.actions, *map(_delegation, settings.subagents)], strict=settings.strict_names
        )
        self._helpers = [
            *([skill_action(self.skills)] if self.skills else []),
            *(memory_actions(self.memory) if self.memory else []),
        ]
        storage = settings.storage
        self.histories = Histories(
            self.app.store if storage is True else Store(Path(storage).absolute() if storage else None)
        )
        if self.workspace:
            # They hold every tenant's words.
            kept = (self.histories.store.path, self.app.store.path, getattr(settings.memory, "path", None))
            self.workspace = self.workspace.restricted(
                deny=(f"{glob.escape(str(path.resolve()))}*" for path in kept if path)
            )
        self.model: RoleModel
        self._connections = Session(self.call, ledger=Tally())
        self._servers: list[McpTools] = []
        self._opening, self._open = asyncio.Lock(), False

    @property
    def usual_worktree(self) -> WorktreeWish:
        defaults = self.app.settings.project.get("defaults")
        from_project = defaults.get("worktree") if isinstance(defaults, dict) else None
        return from_project if self.settings.worktree is None else self.settings.worktree

    async def open(self) -> None:
        async with self._opening:
            if self._open:
                return
            try:
                await self._connect()
            except BaseException:
                await self.close()
                raise
            self._open = True

    async def close(self) -> None:
        while self._servers:
            await self._servers.pop().shut()
        if self.workspace and self.workspace.sandbox:
            await self.workspace.sandbox.close()
        await self._connections.close()
        self.histories.store.close()

    def actions(self, workspace: Workspace | None, granted: Iterable[Action] = ()) -> dict[str, Action]:
        builtins = workspace_actions(workspace) if workspace else ()
        served = (action for server in self._servers for action in server.tools)
        everything = [*builtins, *self._helpers, *served, *self.own_actions.values(), *granted]
        return by_name(everything, strict=self.settings.strict_names)

    def components(self) -> dict[str, str]:
        settings = self.settings
        described = [*self.own_actions.values(), *(action for server in self._servers for action in server.tools)]
        notes = {MEMORY: settings.notes} if settings.notes or settings.memory else {}
        return {INSTRUCTIONS: settings.instructions, **{TOOL + a.name: a.description for a in described}, **notes}

    async def inventory(self) -> Inventory:
        await self.open()
        settings, workspace = self.settings, self.workspace
        offered = filter(self.policy.offers, self.actions(workspace, workspace.tools if workspace else ()).values())
        return Inventory(
            name=settings.name,
            models=tuple(str(model.ref) for model in (self.model, *self.model.spares)),
            features=tuple(sorted(self.model.features)),
            tools={action.name: action.effect for action in offered} if "tools" in self.model.features else {},
            skills=tuple(self.skills),
            mcp_tools=tuple(action.name for server in self._servers for action in server.tools),
            subagents=tuple(agent.name for agent in settings.subagents),
            grants=tuple(grant.name for grant in workspace.commands) if workspace else (),
            memory=type(settings.memory).__name__ if settings.memory else "",
            workspace=workspace.cwd if workspace else "",
            sandbox=type(workspace.sandbox).__name__ if workspace and workspace.sandbox else "",
            profile=self.policy.profile,
            storage=str(self.histories.store.path),
            limits=unstructure(settings.limits),
            plugins=tuple(self.app.plugins.entry_points),
        )

    def _barred(self) -> set[str]:
        """On a connection of its own, since it is asked from other threads."""
        with closing(Store(self.app.store.path)) as store:
            return Registry(store).barred()

    async def _connect(self) -> None:
        settings, workspace = self.settings, self.workspace
        self.model = await self._connections.model(
            settings.name, await route_to(self.app, settings.llm), measured=False
        )
        self.model.route.require_key()
        for server in settings.mcp:
            self._servers.append(await McpTools(server).open(list(self.actions(workspace))))
        self.policy.require_spelt_rightly([*self.actions(workspace), *_tools_below(settings)])
        self._require_a_fitting_model()
        if settings.sandbox and workspace:
            # What was asked for by name must be there now, not at the first command.
            await settings.sandbox.run("true", attrs.evolve(workspace.place), Limits())

    def _require_a_fitting_model(self) -> None:
        model, needs_tools = self.model, bool(self.own_actions or self._servers or self._helpers)
        if self.workspace and "agent" in model.features:
            if not ("confined" in model.features or self.policy.profile == "trusted"):
                raise InputError(
                    f"{model.ref.provider} cannot be kept to a workspace. "
                    'If you accept that, give policy="trusted" or, to a mission, --sandbox none.'
                )
            if self.settings.sandbox or self._has_rules_of_its_own or not self.policy.leaves_agents_alone:
                raise InputError(
                    f"{model.ref.provider} keeps its own tools, so this policy, sandbox or path rule cannot hold."
                )
        elif self.workspace:
            needs_tools = True
        if needs_tools and "tools" not in model.features:
            if not any("tools" in spare.features for spare in model.spares):
                raise InputError(f"{model.ref.provider} takes no tools from its caller. Give another `llm`.")
            self.call.listener.say(f"{model.ref.provider} keeps its own tools. Yours are used only after a fallback.")

    def _policy(self) -> Policy:
        given = self.settings.policy
        if given is None:
            # A project file may be a stranger's, so it can only make the default stricter.
            given = Policy(self.app.settings.get(project_key="default_profile") or "workspace").within(Policy())
        policy = Policy(given) if isinstance(given, str) else given
        for secret in policy.secrets:
            protect(secret)
        return policy


def _tools_below(settings: Settings) -> list[str]:
    children = (agent.harness for agent in settings.subagents if hasattr(agent, "harness"))
    return [name for child in children for name in (*child.actions(child.workspace), *_tools_below(child.settings))]


def _delegation(agent: Any) -> Action:
    """For an agent, or a flow."""

    async def delegate(task: Annotated[str, "All that it needs to know: it sees nothing else."]) -> str:
        return str((await agent.start(task)).text)

    if not NAME.fullmatch(name := f"ask_{agent.name}") or agent.name == "agent":
        raise InputError(f"A subagent needs a name of its own, of letters, digits and dashes, not {agent.name!r}.")
    return define_action(
        delegate, name=name, description=agent.description or f"Hand a task to {agent.name}.", effect="delegate"
    )
