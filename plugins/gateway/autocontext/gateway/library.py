"""A gateway inside a Python program."""

import asyncio
import atexit
import threading
from concurrent.futures import Future
from typing import Any, Self

import attrs

from autocontext.agents import Agent
from autocontext.app import App
from autocontext.calls import ModelOptions
from autocontext.errors import InputError
from autocontext.gateway.application import application
from autocontext.gateway.options import Options
from autocontext.operations import Call, parameters
from autocontext.terminal import Terminal
from autocontext.web import listening


def make_gateway(agent: Agent | None = None, **options: Any) -> Gateway:
    """Serve an agent or, without one, a backend, until it is closed.

    `options` are those of `autoctx gateway`, with underscores, and plural where they repeat.
    The port is any that is free, unless you give one.
    """
    if not isinstance(agent, Agent | None):
        raise InputError("Give what `create_agent` returns. To serve a flow, make it one of an agent's subagents.")
    model = {name: options.pop(name) for name in attrs.fields_dict(ModelOptions) if name in options}
    return Gateway(App(), parameters({"port": 0} | options, Options), parameters(model, ModelOptions), agent)


class Gateway:
    """It runs on a thread of its own. Closing it lets the calls under way finish, and stores their traces."""

    def __init__(self, app: App, options: Options, model: ModelOptions, agent: Agent | None) -> None:
        self._listening: Future[tuple[str, str]] = Future()
        self._closing: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(app, options, model, agent)], daemon=True)
        self._thread.start()
        self.url, self.token = self._listening.result()
        atexit.register(self.close)

    def wait(self) -> None:
        """Until it is closed, or Ctrl-C."""
        self._thread.join()

    def close(self) -> None:
        atexit.unregister(self.close)
        if not self._closing.done():
            self._closing.set_result(None)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _serve(self, app: App, options: Options, model: ModelOptions, agent: Agent | None) -> None:
        try:
            with app:
                async with (
                    application(Call(app, Terminal()), options, model, agent) as served,
                    listening(served, options.port, options.host, options.drain) as url,
                ):
                    self._listening.set_result((url, served.token))
                    await asyncio.wrap_future(self._closing)
        except Exception as error:
            if self._listening.done():
                raise
            self._listening.set_exception(error)
