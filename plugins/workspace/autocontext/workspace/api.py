from autocontext.workspace.files import RemoteFiles
from autocontext.workspace.git import Git
from autocontext.workspace.grants import CommandGrant
from autocontext.workspace.paths import SECRETS, RefusedError, finds_any, matches_any
from autocontext.workspace.processes import Finished, Limits, Process, run_process
from autocontext.workspace.remote import E2BSandbox, SshSandbox, VercelSandbox
from autocontext.workspace.sandboxes import DockerSandbox, LocalSandbox, Place, Sandbox, SandboxError, Unconfined
from autocontext.workspace.toolchains import toolchain_folders
from autocontext.workspace.workspaces import Workspace, local_workspace, memory_workspace, remote_workspace
from autocontext.workspace.worktrees import Worktree, checked_out

__all__ = [
    "SECRETS",
    "CommandGrant",
    "DockerSandbox",
    "E2BSandbox",
    "Finished",
    "Git",
    "Limits",
    "LocalSandbox",
    "Place",
    "Process",
    "RefusedError",
    "RemoteFiles",
    "Sandbox",
    "SandboxError",
    "SshSandbox",
    "Unconfined",
    "VercelSandbox",
    "Workspace",
    "Worktree",
    "checked_out",
    "finds_any",
    "local_workspace",
    "matches_any",
    "memory_workspace",
    "remote_workspace",
    "run_process",
    "toolchain_folders",
]
