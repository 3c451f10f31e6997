"""The commands that are other commands under another spelling."""

from collections.abc import Sequence

import click

from autocontext import Op
from autocontext.commands import arguments_of, command_for, op_in, options_of, reporting_errors
from autocontext.plugins import Plugins
from autocontext.queue.ops import Add

_PASSING = {"ignore_unknown_options": True, "allow_interspersed_args": False}
_WORDS = click.Argument(["words"], nargs=-1, type=click.UNPROCESSED, metavar="[COMMAND ...]")
_JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print the result as one JSON object.")


@click.command("queue", context_settings=_PASSING, params=[*options_of(Add), _JSON, _WORDS])
@click.pass_context
def queue(ctx: click.Context, /, words: tuple[str, ...], **given: object) -> None:
    """Queue a saved scenario with -s, or any long command, as in: autoctx queue --priority 5 solve GOAL --data FILE

    For the jobs, there are: queue list, result, cancel, retry and prune; status; and wait."""
    plugins: Plugins = ctx.obj
    ops = plugins.offers("operations", Op)
    if words and f"queue {words[0]}" in ops:
        _run(ctx, f"queue {words[0]}", [*words[1:], *["--json"] * bool(given["as_json"])])
    if words:
        with reporting_errors(bool(given["as_json"]) or "--json" in words):
            op, rest = op_in(words, ops)
            if {"--help", "-h"}.intersection(rest):
                _run(ctx, op.name, rest)
            given |= {"operation": op.name, "arguments": arguments_of(op, rest, plugins)}
            given["as_json"] = given["as_json"] or "--json" in rest
    ctx.invoke(command_for(ops["queue add"], plugins), **given)


@click.command("status", params=[click.Argument(["run_id"], required=False), _JSON])
@click.pass_context
def status(ctx: click.Context, run_id: str | None, as_json: bool) -> None:
    """Count the queue's jobs or, given a run or a scenario, say how far that has come."""
    _run(ctx, "status" if run_id else "queue status", [*["--json"] * as_json, *(["--", run_id] if run_id else [])])


@click.command("trigger-distillation", context_settings=_PASSING, params=[_WORDS], add_help_option=False)
@click.pass_context
def distil(ctx: click.Context, words: tuple[str, ...]) -> None:
    queue.main(["train", *words], "autoctx queue", obj=ctx.obj, help_option_names=ctx.help_option_names)


def _run(ctx: click.Context, name: str, words: Sequence[str]) -> None:
    """It never returns."""
    with reporting_errors():
        command = command_for(ctx.obj.find("operations", Op, name), ctx.obj)
    command.main(list(words), f"autoctx {name}", help_option_names=ctx.help_option_names)
