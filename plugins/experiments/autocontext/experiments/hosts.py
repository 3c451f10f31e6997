"""The hooks that keep Claude Code or Codex in the loop."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import attrs
import click

from autocontext.errors import AutoctxError, InputError
from autocontext.experiments.dashboard import Dashboard
from autocontext.experiments.files import ACTIVE, Files
from autocontext.experiments.journal import Journal
from autocontext.files import read_text, write_atomically
from autocontext.operations import Call, Nothing, Result
from autocontext.records import Json

COMMAND = "autoctx experiment hook"
EVENTS = ("Stop", "SessionStart")
CODEX_HOOKS = ".codex/hooks.json"


@click.command()
def hook() -> None:
    """Read a Stop or SessionStart event on stdin, and answer it. With no experiment under way, print nothing."""
    # A hook that fails must never be what keeps an agent from stopping.
    with suppress(AutoctxError, OSError, ValueError, LookupError, TypeError):
        event = json.load(sys.stdin)
        if answer := _answer(event["hook_event_name"], Path(event["cwd"])):
            click.echo(json.dumps(answer))


def _answer(event: str, cwd: Path) -> Json | None:
    files = Files.nearest(cwd)
    journal = Journal.read(files.path("log"))
    if not files.active or (files.most_runs and len(journal.current) >= files.most_runs):
        return None
    manifest, ideas, active = (
        path.relative_to(cwd.resolve(), walk_up=True)
        for path in (files.path("manifest"), files.path("ideas"), files.folder / ACTIVE)
    )
    if event == "Stop":
        ending = f"If the user has asked you to stop, or nothing is left to try, delete {active} first."
        return {
            "decision": "block",
            "reason": f"The experiment is not over. Try the next idea: see {manifest} and {ideas}. {ending}",
        }
    summary = attrs.evolve(Dashboard.of(journal, 10), chart="").render()
    context = f"An experiment is under way here. Read {manifest} before you go on with it.\n\n{summary}"
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}}


@attrs.frozen
class Edited(Result):
    path: Path
    changed: bool
    advice: str = ""

    def render(self) -> str:
        return f"Wrote {self.path}. {self.advice}".strip() if self.changed else "Nothing needed to change."


async def install(params: Nothing, call: Call) -> Edited:
    """In .codex/hooks.json here. Your other hooks stay."""
    edited = _edit(call, lambda groups: [*groups, {"hooks": [{"type": "command", "command": COMMAND, "timeout": 20}]}])
    return attrs.evolve(edited, advice="Codex skips a hook until you trust it.")


async def uninstall(params: Nothing, call: Call) -> Edited:
    return _edit(call, lambda groups: groups)


def _edit(call: Call, finish: Callable[[list[Json]], list[Json]]) -> Edited:
    path = call.app.settings.cwd / CODEX_HOOKS
    try:
        before = json.loads(read_text(path, 1_000_000)) if path.exists() else {}
        hooks = dict(before.get("hooks", {}))
        for event in EVENTS:
            trimmed = (
                (g, [one for one in g.get("hooks", ()) if one.get("command") != COMMAND]) for g in hooks.pop(event, ())
            )
            others = [g | {"hooks": left} if g.get("hooks") else g for g, left in trimmed if left or not g.get("hooks")]
            hooks |= {event: groups} if (groups := finish(others)) else {}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a file of hooks, and was left alone.") from error
    if changed := hooks != before.get("hooks", {}):
        write_atomically(path.resolve(), json.dumps(before | {"hooks": hooks}, indent=2, ensure_ascii=False) + "\n")
    return Edited(path, changed)
