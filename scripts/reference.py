"""Prints the reference of the installed commands: reference.py > docs/commands.md"""

from collections.abc import Iterator

import click

from autocontext.calls import BatchOptions
from autocontext.cli import Cli
from autocontext.commands import command_for, options_of
from autocontext.plugins import Plugins

OPENING = """# Commands

This page is generated. Nearly every command takes `--json`, which prints one object, and any error as JSON on stderr.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | It worked, and has bad news, such as a regression |
| 2 | An argument, setting or file cannot be used |
| 3 | It failed |
| 124, 130 | `wait` ran out of time; it was interrupted |

The commands of [promotion](promotion.md#decisions) have codes of their own.

## Model options"""


def rows(params: list[click.Parameter], ctx: click.Context) -> list[str]:
    records = (one.get_help_record(ctx) for one in params if one.name != "as_json")
    cells = ((f"`{flags}`", " ".join(text.split())) for flags, text in filter(None, records))
    return ["| " + " | ".join(cell.replace("|", "\\|") for cell in pair) + " |" for pair in cells]


def table(lines: list[str]) -> list[str]:
    return ["", "| Option | Meaning |", "|---|---|", *lines] if lines else []


def page(cli: Cli) -> Iterator[str]:
    common = rows(options_of(BatchOptions), click.Context(cli))
    yield OPENING
    yield from table(common)
    for title, names in cli.sections().items():
        yield f"\n## {title}"
        for name, entry in (
            (name, entry) for first in names for name, entry in cli.entries.items() if name.split()[0] == first
        ):
            command = command_for(entry, cli.plugins)
            ctx = click.Context(command)
            usage = " ".join([name, *command.collect_usage_pieces(ctx)[1:]])
            yield f"\n### `{usage}`\n\n{' '.join((command.help or entry.summary).split())}"
            own = rows(command.params, ctx)
            if set(own) & set(common):
                yield "\nIt takes [model options](#model-options)."
            yield from table([line for line in own if line not in common])


if __name__ == "__main__":
    print(*page(Cli(Plugins.installed())), sep="\n")
