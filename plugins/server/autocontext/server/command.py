"""`autoctx serve`."""

import asyncio
import json
from urllib.parse import quote

import click

from autocontext import web
from autocontext.app import App
from autocontext.commands import reporting_errors
from autocontext.doors import Door, tools_option, workdir_option
from autocontext.plugins import Plugins
from autocontext.server.routes import application


@click.command("serve")
@workdir_option
@tools_option
@click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen.")
@click.option("--port", default=8000, show_default=True, help="0 is any that is free.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that it may be reached by. Repeatable.")
@click.option("--token", envvar="AUTOCONTEXT_SERVER_TOKEN", show_envvar=True, help="If not given, one is made.")
@click.option("--json", "as_json", is_flag=True, help="Print its URL and token as one JSON object.")
@click.pass_obj
def serve(
    plugins: Plugins,
    tools: list[str],
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    token: str | None,
    as_json: bool,
) -> None:
    """Serve the dashboard, the HTTP API and live events. Whoever has the token can do what you can."""
    secret = web.token_or_new(token)

    def announce(url: str) -> None:
        link = f"{url}/#token={quote(secret)}"
        click.echo(
            json.dumps({"url": url, "token": secret, "dashboard": link})
            if as_json
            else f"Open {link}\nCtrl-C stops it."
        )

    with reporting_errors(as_json), App(plugins) as app, Door(app, tools) as door:
        asyncio.run(web.serve(application(door, secret, (host, *allow_host)), port, announce, host))
