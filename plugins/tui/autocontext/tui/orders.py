"""Reads a typed command as the command line would."""

import shlex
from collections.abc import Mapping

import click

from autocontext import Op
from autocontext.commands import command_for, op_in
from autocontext.errors import InputError
from autocontext.plugins import Plugins


def find(line: str, ops: Mapping[str, Op]) -> tuple[Op, list[str]]:
    try:
        words = shlex.split(line.removeprefix("autoctx "))
    except ValueError as error:
        raise InputError(f"{error}.") from error
    return op_in(words, ops)


def help_of(op: Op, plugins: Plugins) -> str:
    command = command_for(op, plugins)
    return command.get_help(click.Context(command, info_name=op.name, terminal_width=76))
