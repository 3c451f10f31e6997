"""The `autoctx` command. Listing the commands imports none of them."""

import gc
import io
import sys
from typing import Any

import click

from autocontext.hooks import Offer, Op, hookimpl
from autocontext.plugins import Plugins


class _Kernel:
    @hookimpl
    def operations(self) -> list[Op]:
        summary = "List the installed plugins and what each offers."
        return [Op("plugins", summary, "autocontext.inventory:list_plugins", tool="list_plugins", family="discovery")]


class _Commands(click.Group):
    """An entry called `agent run` is the command `run` of a group `agent`."""

    def __init__(self, name: str, plugins: Plugins, entries: dict[str, Op | Offer], **options: Any) -> None:
        super().__init__(name, **options)
        self.plugins, self.entries = plugins, entries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys(name.split()[0] for name in self.entries))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in self.entries.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.entries:
            prefix = f"{cmd_name} "
            members = {name.removeprefix(prefix): e for name, e in self.entries.items() if name.startswith(prefix)}
            return _Commands(cmd_name, self.plugins, members) if members else None
        from autocontext.commands import command_for, reporting_errors

        ctx.obj = self.plugins
        with reporting_errors():
            return command_for(self.entries[cmd_name], self.plugins)


class Cli(_Commands):
    def __init__(self, plugins: Plugins) -> None:
        plugins.add(_Kernel(), "kernel")
        super().__init__(
            "autoctx",
            plugins,
            {
                **{name: op for name, op in plugins.offers("operations", Op).items() if op.command},
                **plugins.offers("commands", Offer),
            },
            help="Make an LLM agent measurably better at your task, and prove it.",
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        )
        click.version_option(package_name="autoctx-kernel")(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for fault in self.plugins.faults:
            click.echo(f"warning: plugin {fault.plugin!r} is broken: {fault.problem!r}", err=True)
        return super().parse_args(ctx, args)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results hold any text, and a redirected bundle must be UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    # Importing makes many objects and no garbage.
    gc.set_threshold(50_000)
    # Where rich is installed, httpx would spend 80 ms on a command line of its own.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    Cli(Plugins.installed())(prog_name="autoctx")
