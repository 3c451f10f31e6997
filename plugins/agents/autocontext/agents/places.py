"""Decides which workspace a task has."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

import attrs

from autocontext.agents.actions import by_name
from autocontext.agents.history import History
from autocontext.agents.jobs import Job
from autocontext.agents.settings import Asking, Settings, WorktreeWish
from autocontext.errors import InputError
from autocontext.operations import parameters
from autocontext.records import dumps, loads
from autocontext.workspace import (
    RemoteFiles,
    Workspace,
    Worktree,
    checked_out,
    local_workspace,
    memory_workspace,
    remote_workspace,
)


def own_workspace(settings: Settings) -> Workspace | None:
    given, sandbox = settings.workspace, settings.sandbox
    if sandbox and sandbox.folder is not None:
        if given is not None:
            raise InputError("A remote sandbox has files of its own, so it takes no workspace.")
        return remote_workspace(sandbox)
    if sandbox and (given is None or isinstance(given, Workspace)):
        raise InputError("This sandbox works on a local folder: give that as the workspace.")
    return given if given is None or isinstance(given, Workspace) else local_workspace(given, sandbox=sandbox)


@asynccontextmanager
async def workspace_for(
    own: Workspace | None, job: Job, asking: Asking, usual: WorktreeWish, history: History
) -> AsyncIterator[Workspace | None]:
    """A child with no workspace of its own shares its parent's, with only the grants that may be inherited."""
    inherited = job.parent.workspace if job.parent else None
    if own and inherited and own.files is inherited.files:
        own = None
    workspace = own or (inherited and inherited.for_child()) or (memory_workspace() if asking.commands else None)
    wish = _worktree(usual if asking.worktree is None else asking.worktree)
    # A session goes on in the worktree that it has, unless it is asked for another or none.
    if (had := history.checkout and loads(history.checkout, Worktree)) and (
        asking.worktree is None or (wish and wish.name in ("", had.name))
    ):
        wish = had
    history.checkout = ""
    async with AsyncExitStack() as stack:
        if workspace is None and asking.worktree:
            raise InputError("A worktree needs a workspace in a git repository.")
        if workspace and job.policy.deny_paths and isinstance(workspace.files, RemoteFiles):
            raise InputError("A shell in a remote sandbox cannot be kept from deny_paths. Keep those files off it.")
        if workspace:
            workspace = workspace.restricted(deny=job.policy.deny_paths, read_only=job.policy.profile == "read-only")
        if workspace and own and job.on_trial:
            workspace = stack.enter_context(workspace.copied())
        elif workspace and own and wish:
            workspace = await stack.enter_async_context(_in_worktree(workspace, wish, history))
        yield workspace and workspace.scope(commands=asking.commands, tools=by_name(asking.tools).values())


@asynccontextmanager
async def _in_worktree(workspace: Workspace, wish: Worktree, history: History) -> AsyncIterator[Workspace]:
    if not (root := workspace.local_root):
        raise InputError("A worktree needs a workspace in a git repository.")
    async with checked_out(root, wish, lambda: bool(history.unanswered)) as checkout:
        history.checkout = dumps(attrs.evolve(wish, name=checkout.name, reuse=True))
        history.save()
        yield workspace.moved_to(checkout.folder, [str(checkout.git_folder), str(checkout.tree / ".git")])


def _worktree(wish: WorktreeWish) -> Worktree | None:
    if isinstance(wish, Mapping):
        return parameters(wish, Worktree)
    return Worktree(wish) if isinstance(wish, str) else Worktree() if wish is True else wish or None
