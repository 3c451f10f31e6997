"""Agents as files: `.autoctx/agents/NAME.py`, each with `async def handle(ctx)`."""

import inspect
import io
import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import attrs

from autocontext.agents.actions import as_text
from autocontext.agents.agent import Agent, Conversation, create_agent
from autocontext.agents.policy import protect_if_secret
from autocontext.agents.settings import StrPath
from autocontext.background import invoke
from autocontext.errors import AutoctxError, InputError, PluginError
from autocontext.files import read_text
from autocontext.plugins import FOREIGN_FAILURES, describe
from autocontext.records import Json
from autocontext.redaction import redact, without_secrets
from autocontext.sessions import new_id
from autocontext.usercode import import_reference
from autocontext.workspace import Workspace

FOLDER = Path(".autoctx/agents")


@attrs.frozen
class Handler:
    name: str
    handle: Callable[[Context], object]
    triggers: Json


@attrs.frozen
class Runtime:
    agent: Agent
    _context: Context

    async def session(self, id: str = "", **options: Any) -> Conversation:
        """This handler's own, so that another given the same id does not see it. By default the id is the call's."""
        return self.agent.session(f"{self._context.handler}:{id or self._context.id}", **options)


@attrs.frozen
class Context:
    handler: str
    id: str
    payload: Any
    env: Mapping[str, str] = attrs.field(repr=False)
    """For the handler's own code. None of it reaches a prompt or a tool by itself."""
    workspace: Workspace | None
    _options: Json
    _cleanup: AsyncExitStack

    async def init(self, **options: Any) -> Runtime:
        """An agent with stored sessions, closed when the handler ends. `options` are those of `create_agent`."""
        usual = {"name": self.handler, "storage": True, "workspace": self.workspace, "environ": self.env}
        agent = await invoke(create_agent, **usual | self._options | options)
        return Runtime(await self._cleanup.enter_async_context(agent), self)


def discover_handlers(root: StrPath = ".") -> dict[str, Path]:
    """Nothing is imported."""
    return {path.stem: path for path in sorted(Path(root, FOLDER).glob("[!_.]*.py")) if path.is_file()}


def load_handler(path: Path) -> Handler:
    """Afresh each time, so that an edit shows."""
    path = path.absolute()
    sys.path += [str(path.parent)] * (str(path.parent) not in sys.path)
    module = import_reference(str(path), path.parents[2] if path.parent.match(str(FOLDER)) else path.parent)
    if not callable(handle := getattr(module, "handle", None)):
        raise InputError(f"{path} needs a function: async def handle(ctx)")
    return Handler(path.stem, handle, json.loads(as_text(dict(getattr(module, "triggers", {})))))


async def invoke_handler(
    handler: Handler,
    payload: Any = None,
    *,
    id: str = "",
    env: Mapping[str, str] | None = None,
    workspace: Workspace | None = None,
    **options: Any,
) -> Any:
    """What it returns, as plain data. `options` are defaults for `ctx.init`, such as `llm`."""
    async with AsyncExitStack() as cleanup:
        context = Context(
            handler.name, id or new_id(), payload, os.environ if env is None else env, workspace, options, cleanup
        )
        try:
            returned = await invoke(handler.handle, context)
            returned = await returned if inspect.isawaitable(returned) else returned
        except AutoctxError:
            raise
        except FOREIGN_FAILURES as error:
            raise PluginError(redact(f"The handler {handler.name} failed: {describe(error)}")) from error
    text = without_secrets(as_text(returned))
    return text if isinstance(returned, str) else json.loads(text)


def with_env_file(path: Path | None, environ: Mapping[str, str]) -> Mapping[str, str]:
    """What the shell has set wins."""
    from dotenv import dotenv_values

    found = dotenv_values(stream=io.StringIO(read_text(path, 1_000_000)), interpolate=False) if path else {}
    values = {name: environ.get(name, value) for name, value in found.items() if value is not None}
    for name, value in values.items():
        protect_if_secret(name, value)
    return {**values, **environ}
