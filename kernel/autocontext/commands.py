"""Derives a click command from an operation."""

import asyncio
import json
import signal
import sys
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

import attrs
import click

from autocontext.app import App
from autocontext.errors import AutoctxError, InputError
from autocontext.hooks import Offer, Op
from autocontext.operations import Call, Documented, Operation, Result
from autocontext.plugins import Plugins
from autocontext.records import Json, unstructure
from autocontext.redaction import redact
from autocontext.terminal import Terminal
from autocontext.text import printable

INTERRUPTED = 130


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An id may come first without its flag, as it does wherever it is an argument."""
        takes_id = any("--id" in param.opts for param in self.params)
        if takes_id and args and args[0][:1] != "-" and not any(isinstance(p, click.Argument) for p in self.params):
            args = ["--id", *args]
        as_json = "--json" in args and ctx.parent is not None
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not as_json:
                raise
            with reporting_errors(as_json):
                raise InputError(error.format_message()) from error


def command_for(entry: Op | Offer, plugins: Plugins) -> click.Command:
    if isinstance(entry, Offer):
        command: click.Command = plugins.load(entry)
        return command
    operation = Operation.load(entry, plugins)

    def run(as_json: bool, layout: str = "", **given: object) -> None:
        arguments = given_in(given)
        # A print in a user's scorer or extension must not end up in the result.
        with (
            redirect_stdout(sys.stderr),
            reporting_errors(as_json or layout == "json"),
            App(plugins) as app,
            closing(Terminal()) as terminal,
        ):
            result = asyncio.run(_until_terminated(operation.perform(arguments, Call(app, terminal))))
        if layout == "json":
            click.echo(json.dumps(next(iter(unstructure(result).values()))))
        else:
            click.echo(json.dumps(unstructure(result)) if as_json else printable(result.render()))
        raise SystemExit(result.exit_code)

    as_json = click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object.")
    params = [*options_of(operation.params), as_json]
    if isinstance(operation.result, type) and issubclass(operation.result, Documented):
        layouts = click.Choice(["json", "pretty", "table"])
        params.append(click.Option(["--output", "layout"], type=layouts, help="json prints the bare record."))
    return _Command(entry.name.split()[-1], callback=run, params=params, help=operation.description)


def options_of(params: type[Any]) -> list[click.Parameter]:
    fields = sorted(attrs.fields(params), key=lambda field: field.inherited and not field.metadata.get("positional"))
    return list(map(_parameter, fields))


def given_in(options: Mapping[str, object]) -> Json:
    return {name: value for name, value in options.items() if value not in (None, ())}


def op_in(words: Sequence[str], ops: Mapping[str, Op]) -> tuple[Op, list[str]]:
    """The operation that a command line names, and the rest of its words."""
    for length in range(len(words), 0, -1):
        if op := ops.get(" ".join(words[:length])):
            return op, list(words[length:])
    raise InputError(f"There is no command {' '.join(words[:2])!r} here.")


def arguments_of(op: Op, words: Sequence[str], plugins: Plugins) -> Json:
    """As the command line would read them."""
    try:
        given = command_for(op, plugins).make_context(op.name, list(words), help_option_names=[]).params
    except click.ClickException as error:
        raise InputError(error.format_message()) from error
    wanted = {name: value for name, value in given_in(given).items() if name not in ("as_json", "layout")}
    return dict(unstructure(wanted))


async def _until_terminated(work: Coroutine[Any, Any, Result]) -> Result:
    """SIGTERM unwinds the work as Ctrl-C does, so that child processes are stopped."""
    task = asyncio.create_task(work)
    with suppress(NotImplementedError, RuntimeError):  # On Windows, and off the main thread.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    return await task


@contextmanager
def reporting_errors(as_json: bool = False) -> Iterator[None]:
    """End the process with a message on stderr for any failure that a user can act on."""
    try:
        yield
    except (AutoctxError, KeyboardInterrupt, asyncio.CancelledError) as error:
        failed = isinstance(error, AutoctxError)
        message = redact(str(error)) if failed else "Interrupted."
        click.echo(json.dumps({"error": message}) if as_json else printable("Error: " * failed + message), err=True)
        raise SystemExit(getattr(error, "exit_code", INTERRUPTED)) from error


def _parameter(field: attrs.Attribute[Any]) -> click.Parameter:
    kind: Any = field.type
    if isinstance(kind, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    multiple = get_origin(kind) is tuple
    if multiple:
        kind = get_args(kind)[0]
    if dict in (kind, get_origin(kind)):
        kind = _json_object
    if get_origin(kind) is Literal:
        kind = click.Choice(get_args(kind))
    required = field.default is attrs.NOTHING
    if field.metadata.get("positional"):
        return click.Argument([field.name], type=kind, required=required)

    schema = field.metadata.get("schema", {})
    flags = [*(field.metadata.get("flags") or [f"--{field.name.replace('_', '-')}"]), field.name]
    description = schema.get("description", "")
    if kind is bool:
        flags[0] += f"/--no-{flags[0].lstrip('-')}" * (field.default is True)
        return click.Option(flags, is_flag=True, default=None, help=description)
    if "default" in schema:
        description += f"  [default: {schema['default']}]"
    metavar = field.metadata.get("metavar") or {Path: "FILE", int: "N", _json_object: "JSON"}.get(kind)
    return click.Option(flags, type=kind, required=required, multiple=multiple, metavar=metavar, help=description)


def _json_object(text: str) -> object:
    return json.loads(text)
