"""The `autoctx` command. Listing the commands imports none of them."""

import gc
import io
import os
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
            formatter.write_dl([self._row(name) for name in self.list_commands(ctx)])

    def _row(self, name: str) -> tuple[str, str]:
        members = (other.removeprefix(f"{name} ") for other in self.entries if other.startswith(f"{name} "))
        return name, self.entries[name].summary if name in self.entries else ", ".join(members)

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
        click.option(
            "-C",
            "--workdir",
            type=click.Path(exists=True, file_okay=False),
            expose_value=False,
            callback=lambda _, __, folder: os.chdir(folder or "."),
            help="Work in this folder.",
        )(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for fault in self.plugins.faults:
            click.echo(f"warning: plugin {fault.plugin!r} is broken: {fault.problem!r}", err=True)
        ctx.meta["brief"] = not args
        return super().parse_args(ctx, args or ["--help"] * (not ctx.resilient_parsing))

    def sections(self) -> dict[str, list[str]]:
        """Every command once. Those that no plugin has placed come last."""
        left, found = dict.fromkeys(name.split()[0] for name in self.entries), dict[str, list[str]]()
        for section in (one for offered in self.plugins.manager.hook.sections() for one in offered):
            found.setdefault(section.title, []).extend(name for name in section.commands if left.pop(name, "") is None)
        return {
            title: names for title, names in (found | {"More" if found else "Commands": list(left)}).items() if names
        }

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in self.sections().items():
            with formatter.section(title):
                formatter.write_dl(list(map(self._row, names)))
            if ctx.meta.get("brief"):
                formatter.write("\n`autoctx --help` lists the rest, and `autoctx COMMAND --help` has the options.\n")
                return


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results hold any text, and a redirected bundle must be UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    # Importing makes many objects and no garbage.
    gc.set_threshold(50_000)
    # Where rich is installed, httpx would spend 80 ms on a command line of its own.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    Cli(Plugins.installed())(prog_name="autoctx")
