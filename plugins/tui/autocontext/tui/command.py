"""`autoctx tui`."""

import sys

import click

from autocontext.app import App
from autocontext.commands import reporting_errors
from autocontext.doors import Door, workdir_option
from autocontext.errors import InputError
from autocontext.plugins import Plugins
from autocontext.tui.clients import Local, attached
from autocontext.tui.screen import Console


@click.command("tui")
@workdir_option
@click.option("--url", default="", help="Attach to the `autoctx serve` at this address.")
@click.option("--port", type=click.IntRange(1, 65535), help="Attach to the one on this port, if there is one.")
@click.option("--token", envvar="AUTOCONTEXT_SERVER_TOKEN", show_envvar=True, default="", help="That server's token.")
@click.pass_obj
def tui(plugins: Plugins, url: str, port: int | None, token: str) -> None:
    """Follow runs and agents as they work, and browse, pin and run commands. It needs no server."""
    with reporting_errors(), App(plugins) as app, Door(app, local=True) as door:
        remote = attached(url or f"http://127.0.0.1:{port}", token, required=bool(url)) if url or port else None
        if not sys.stdout.isatty():
            raise InputError("The TUI needs a terminal. For a script, there are `watch` and `serve`.")
        Console(app, remote or Local(door)).run()
