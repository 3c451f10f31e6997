"""Commands that the host lets an agent run, with secrets that the agent never sees."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import attrs

from autocontext.background import invoke
from autocontext.errors import InputError
from autocontext.redaction import MASK, without_secrets
from autocontext.workspace.processes import Finished, Limits, run_process


class Grant(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def inheritable(self) -> bool:
        """Whether a child task gets it from its parent's workspace."""


@attrs.frozen
class CommandGrant:
    """A program, whose first arguments `run` may fix, or a function of `(arguments, env)` that returns text."""

    name: str
    run: Sequence[str] | Callable[..., object]
    description: str = ""
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False, kw_only=True)
    inherit_env: Sequence[str] = attrs.field(default=(), kw_only=True)
    """The only variables of this process that it gets."""
    inheritable: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if isinstance(self.run, str) or isinstance(self.inherit_env, str):
            raise InputError(f"The grant {self.name} takes lists, as in run=['git', 'log'], inherit_env=['PATH'].")

    @property
    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.inherit_env if name in os.environ} | dict(self.env)

    async def execute(self, arguments: Sequence[str], folder: Path, limits: Limits) -> Finished:
        if callable(self.run):
            returned = await invoke(self.run, list(arguments), self.environment)
            return returned if isinstance(returned, Finished) else Finished(0, str(returned), "", None)
        # Found from the host's side: in the workspace, the agent could put another program in its place.
        program, *fixed = self.run
        argv = [str(Path(shutil.which(program) or program).absolute()), *fixed, *arguments]
        return await run_process(argv, "", cwd=folder, environment=self.environment, limits=limits)

    def redact(self, text: str, *, shortest: int = 1) -> str:
        for value in sorted(self.environment.values(), key=len, reverse=True):
            text = text.replace(value, MASK) if len(value) >= shortest else text
        return without_secrets(text)
