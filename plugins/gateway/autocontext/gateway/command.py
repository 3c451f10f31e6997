"""`autoctx gateway`."""

import asyncio
import json
import sys
from contextlib import redirect_stdout
from typing import Any

import attrs
import click

from autocontext import web
from autocontext.agents import Agent
from autocontext.app import App
from autocontext.calls import ModelOptions
from autocontext.commands import given_in, options_of, reporting_errors
from autocontext.errors import InputError
from autocontext.gateway.application import application
from autocontext.gateway.options import Options
from autocontext.operations import Call, parameters
from autocontext.plugins import Plugins
from autocontext.terminal import Terminal
from autocontext.usercode import import_reference


@click.command("gateway", params=[*options_of(Options), *options_of(ModelOptions)])
@click.option("--agent", metavar="MODULE:NAME", help="An agent of yours to serve, in place of a backend.")
@click.option("--json", "as_json", is_flag=True, help="Print its URL and token as one JSON object.")
@click.pass_obj
def gateway(plugins: Plugins, /, agent: str | None, as_json: bool, **given: Any) -> None:
    """Serve OpenAI's and Anthropic's APIs, AG-UI and A2A. Calls are recorded, and get the contexts that you have
    promoted. The token is the client's API key."""
    out, given = sys.stdout, given_in(given)

    async def serve(call: Call, options: Options, model: ModelOptions, hosted: Agent | None) -> None:
        def announce(url: str) -> None:
            plain = f"Listening at {url}, with the token {served.token}"
            click.echo(json.dumps({"url": url, "token": served.token}) if as_json else plain, out)

        async with application(call, options, model, hosted) as served:
            await web.serve(served, options.port, announce, options.host, options.drain)

    with redirect_stdout(sys.stderr), reporting_errors(as_json), App(plugins) as app:
        model = parameters(
            {name: given.pop(name) for name in given.keys() & attrs.fields_dict(ModelOptions)}, ModelOptions
        )
        options, hosted = parameters(given, Options), import_reference(agent, app.settings.cwd) if agent else None
        if agent and not isinstance(hosted, Agent):
            raise InputError(f"{agent} must be what `create_agent` returns.")
        asyncio.run(serve(Call(app, Terminal()), options, model, hosted))
