"""Reads a typed command as the command line would."""

import shlex
from collections.abc import Mapping

import click

from autocontext import Op
from autocontext.commands import command_for
from autocontext.errors import InputError
from autocontext.plugins import Plugins
from autocontext.records import Json, unstructure


def find(line: str, ops: Mapping[str, Op]) -> tuple[Op, list[str]]:
    try:
        words = shlex.split(line.removeprefix("autoctx "))
    except ValueError as error:
        raise InputError(f"{error}.") from error
    for length in range(len(words), 0, -1):
        if op := ops.get(" ".join(words[:length])):
            return op, words[length:]
    raise InputError(f"There is no command {' '.join(words[:2])!r} here. F2 lists them.")


def arguments_of(op: Op, words: list[str], plugins: Plugins) -> Json:
    try:
        given = command_for(op, plugins).make_context(op.name, words, help_option_names=[]).params
    except click.ClickException as error:
        raise InputError(error.format_message()) from error
    wanted = {name: value for name, value in given.items() if name not in ("as_json", "layout")}
    return dict(
        unstructure({name: value for name, value in wanted.items() if value not in (None, ()) and value is not False})
    )


def help_of(op: Op, plugins: Plugins) -> str:
    command = command_for(op, plugins)
    return command.get_help(click.Context(command, info_name=op.name, terminal_width=76))
