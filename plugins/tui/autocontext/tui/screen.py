"""The TUI itself. What it shows is never read as markup, and has its control characters spelt out."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import attrs
from rich.text import Text
from textual import on
from textual.app import App as Textual
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.suggester import SuggestFromList
from textual.widgets import DataTable, Footer, Input, OptionList, RichLog, Static
from textual.widgets.option_list import Option

from autocontext import Op
from autocontext.app import App
from autocontext.commands import arguments_of
from autocontext.doors import tool_name
from autocontext.errors import AutoctxError, InputError
from autocontext.records import Json, structure
from autocontext.text import printable
from autocontext.tui import orders
from autocontext.tui.activity import USAGE, Setting, is_failure
from autocontext.tui.clients import Client
from autocontext.tui.preferences import Preferences

RUNS_SHOWN, REFRESH_SECONDS, LINES_KEPT = 30, 2, 5000
HELP = f"""\
Type any autoctx command, such as: list, or solve "GOAL" --data FILE
{USAGE}
/timeline [RUN]  /pause [RUN]  /resume [RUN]  /cancel [RUN]  /hint TEXT  /pin [COMMAND]  /help  /quit"""
_COLOURS = {
    "running": "cyan",
    "promoted": "green",
    "kept": "green",
    "failed": "red",
    "worse": "red",
    "paused": "yellow",
}


def _inert(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


class Console(Textual[None]):
    TITLE, ENABLE_COMMAND_PALETTE, AUTO_FOCUS = "autoctx", False, "Input"
    CSS_PATH = "screen.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f2", "browse", "Commands"),
        Binding("escape", "type", show=False),
        Binding("f3", "pin", "Pin"),
        Binding("f4", "stop", "Stop command"),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(self, project: App, client: Client) -> None:
        super().__init__()
        self._project, self._client = project, client
        self._preferences = Preferences.read(project.settings.config_folder)
        offered = project.plugins.offers("operations", Op)
        self._ops = {name: op for name, op in offered.items() if op.command and (client.local or not op.local_only)}
        self._runs: list[Json] = []
        self._jobs: list[str] = []
        self._last_order, self._stale = "", asyncio.Event()

    def compose(self) -> ComposeResult:
        yield Static(Text.assemble(("autoctx  ", "bold"), _inert(self._client.place, "dim")), id="place")
        with Horizontal():
            yield OptionList(id="commands")
            with Vertical():
                yield DataTable(id="runs", cursor_type="row")
                yield RichLog(id="activity", wrap=True, min_width=20, max_lines=LINES_KEPT)
        yield Input(
            placeholder="A command, or /help", suggester=SuggestFromList(list(self._ops)), select_on_focus=False
        )
        yield Footer()

    def on_mount(self) -> None:
        for name, title in {"commands": "Commands", "runs": "Runs", "activity": "Recent Activity"}.items():
            self.query_one(f"#{name}").border_title = title
        self.query_one(DataTable).add_columns("Run", "Scenario", "Outcome", "Score", "Gens", "Calls", "Cost")
        self._list_commands()
        self._say(HELP, "dim")
        self.run_worker(self._watch_runs())
        self.run_worker(self._follow())

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        if line := event.value.strip():
            event.input.clear()
            self.run_worker(self._obey(line))

    @on(OptionList.OptionSelected)
    def _chosen(self, event: OptionList.OptionSelected) -> None:
        """It is only typed, since it may lack arguments or spend money."""
        line, field = self._lines[event.option_index], self.query_one(Input)
        field.value = f"{line} "
        field.focus().action_end()
        if line in self._ops:
            self._say(orders.help_of(self._ops[line], self._project.plugins), "dim")

    @on(DataTable.RowSelected)
    def _opened(self, event: DataTable.RowSelected) -> None:
        self.run_worker(self._obey(f"show {event.row_key.value}"))

    def action_browse(self) -> None:
        self.query_one(OptionList).focus()

    def action_type(self) -> None:
        self.query_one(Input).focus()

    def action_pin(self) -> None:
        commands = self.query_one(OptionList)
        with self._reporting():
            browsing = commands.has_focus and commands.highlighted is not None
            self._pin(self._lines[commands.highlighted or 0] if browsing else self.query_one(Input).value.strip())

    async def action_stop(self) -> None:
        with self._reporting():
            for job in self._jobs[-1:]:
                await self._client.call("cancel_job", {"job_id": job})

    @property
    def _setting(self) -> Setting:
        return self._preferences.activity or Setting()

    @property
    def _lines(self) -> list[str]:
        return list(dict.fromkeys([*self._preferences.pinned, *sorted(self._ops)]))

    async def _obey(self, line: str) -> None:
        self._say(f"> {line}", "bold")
        word, _, rest = (part.strip() for part in line.partition(" "))
        with self._reporting():
            match word:
                case "/help":
                    self._say(HELP, "dim")
                case "/quit":
                    self.exit()
                case "/activity":
                    self._focus_feed(rest.lower().split())
                case "/pin":
                    self._pin(rest)
                case "/timeline":
                    await self._perform("get_runtime_session_timeline", {"run_id": rest or self._active(())["run_id"]})
                case "/pause" | "/cancel":
                    await self._perform(
                        f"{word[1:]}_run",
                        {"run_id": rest or self._active(("running", "paused", "interrupted"))["run_id"]},
                    )
                case "/resume":
                    await self._perform(
                        "resume_run", {"run_id": rest or self._active(("paused", "interrupted", "failed"))["run_id"]}
                    )
                case "/hint":
                    await self._perform("add_hint", {"scenario": self._active()["scenario"], "text": rest})
                case _:
                    await self._command(line.removeprefix("/"))

    async def _command(self, line: str) -> None:
        op, words = orders.find(line, self._ops)
        if {"--help", "-h"}.intersection(words):
            self._say(orders.help_of(op, self._project.plugins))
            return
        self._last_order = line
        await self._perform(tool_name(op), arguments_of(op, words, self._project.plugins))

    async def _perform(self, tool: str, arguments: Json) -> None:
        self._jobs.append(job_id := await self._client.start(tool, arguments))
        job: Json = {"status": "running", "said": 0, "subject": ""}
        try:
            while job["status"] == "running":
                heard = job["said"]
                job = await self._client.call("get_job", {"job_id": job_id, "wait_seconds": 0.5, "with_text": True})
                if heard and job["subject"]:
                    continue  # A run's own news comes with the events.
                for message in job["messages"][heard - job["said"] :] if job["said"] > heard else ():
                    self._say(message, "dim")
        finally:
            self._jobs.remove(job_id)
        self._say(
            job["error"] or job["text"] or ("Stopped." if job["status"] == "canceled" else "Done."),
            "red" * bool(job["error"]),
        )
        self._stale.set()

    def _active(self, states: Sequence[str] = ("running",)) -> Json:
        """The latest run in one of these states, or with none the latest of all."""
        if not (found := next((run for run in self._runs if not states or run["status"] in states), None)):
            raise InputError(f"No run is {' or '.join(states) or 'here'}. Name one.")
        return found

    def _focus_feed(self, words: list[str]) -> None:
        if words == ["reset"]:
            self._remember(activity=None)
        elif words not in ([], ["status"]):
            try:
                given = dict(
                    zip(("focus", "detail"), words if len(words) > 1 else [*words, self._setting.detail], strict=True)
                )
                self._remember(activity=structure(given, Setting))
            except ValueError as error:
                raise InputError(f"Usage: {USAGE}") from error
        self._say(f"Activity: {self._setting}", "dim")

    def _pin(self, line: str) -> None:
        orders.find(line := line or self._last_order, self._ops)
        if re.search(r"--(api-)?key\b", line):
            raise InputError("A pin is saved in a file, so leave the key out.")
        pinned = self._preferences.pinned
        self._remember(pinned=tuple(one for one in pinned if one != line) if line in pinned else (*pinned, line))
        self._list_commands()

    def _remember(self, **changes: Any) -> None:
        self._preferences = attrs.evolve(self._preferences, **changes)
        self._preferences.write(self._project.settings.config_folder)

    def _list_commands(self) -> None:
        def option(line: str) -> Option:
            mark = ("★ ", "yellow") if line in self._preferences.pinned else "  "
            return Option(Text.assemble(mark, _inert(line)))

        self.query_one(OptionList).set_options(map(option, self._lines)).highlighted = 0

    async def _watch_runs(self) -> None:
        table = self.query_one(DataTable)
        while True:
            with suppress(AutoctxError):  # The feed reports it.
                if (runs := (await self._client.call("list_runs", {"limit": RUNS_SHOWN}))["runs"]) != self._runs:
                    self._runs, row = runs, table.cursor_row
                    table.clear()
                    for run in runs:
                        table.add_row(*_cells(run), key=run["run_id"])
                    table.move_cursor(row=row)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), REFRESH_SECONDS)
            self._stale.clear()

    async def _follow(self) -> None:
        cursor, trouble = None, ""
        while True:
            try:
                found = await self._client.call("list_events", {"after": cursor, "wait_seconds": 20})
            except AutoctxError as error:
                if trouble != (trouble := str(error)):
                    self._say(f"{trouble} Trying again.", "red")
                await asyncio.sleep(REFRESH_SECONDS)
                continue
            if cursor is None:
                self._focus_feed([])
            cursor, trouble = found["next"], ""
            for envelope in found["events"]:
                if line := self._setting.line(envelope):
                    self._say(f"{envelope['ts'][11:19]} {line}", "red" * is_failure(envelope))
                self._stale.set()

    def _say(self, text: str, style: str = "") -> None:
        feed = self.query_one(RichLog)
        feed.write(_inert(text, style), width=feed.scrollable_content_region.width or None)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (AutoctxError, OSError) as error:
            self._say(str(error), "red")


def _cells(run: Json) -> list[Text]:
    outcome, scores = run["verdict"] or run["status"], (run["baseline_score"], run["best_score"])
    cost = "unknown" if run["cost_usd"] is None else f"${run['cost_usd']:.2f}"
    rest = (
        " → ".join(f"{score:.0%}" for score in scores if score is not None),
        str(run["generations"]),
        f"{run['calls']:,}",
        cost,
    )
    return [
        _inert(run["run_id"]),
        _inert(run["scenario"]),
        _inert(outcome.replace("_", " "), _COLOURS.get(outcome, "")),
        *map(_inert, rest),
    ]
