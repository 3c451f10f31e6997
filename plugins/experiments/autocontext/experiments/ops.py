"""`experiment init`, `run` and `log`."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import attrs

from autocontext.errors import InputError
from autocontext.experiments.desk import Desk, Measured, desk_for
from autocontext.experiments.files import ACTIVE
from autocontext.experiments.journal import Config, Outcome
from autocontext.files import write_atomically
from autocontext.missions import failed, told
from autocontext.operations import Call, Result, param
from autocontext.records import Json
from autocontext.text import count, one_line
from autocontext.workspace import matches_any

NAMES_SHOWN = 10


@attrs.frozen(kw_only=True)
class Init:
    name: str = param("What is being improved.")
    metric_name: str = param("The benchmark prints `METRIC NAME=VALUE`. If it prints none, it is timed.")
    metric_unit: str = param("Such as s, ms or kb.", "")
    direction: Literal["lower", "higher"] = param("Which is better.", "lower")
    scope: tuple[str, ...] = param("A file or folder that may change, from here. Repeatable.", ())
    command: str = param("The benchmark, for autoresearch.sh if there is none.", "")
    checks: str = param("What must still pass, for autoresearch.checks.sh if there is none.", "")


@attrs.frozen(kw_only=True)
class Run:
    command: str = param("The benchmark. If not given, autoresearch.sh.", "")
    timeout_seconds: float = param("For it.", 600.0, minimum=0.1)
    checks_timeout_seconds: float = param("For autoresearch.checks.sh.", 300.0, minimum=0.1)


@attrs.frozen(kw_only=True)
class Log:
    status: Outcome = param("keep commits the change. The others undo it.")
    description: str = param("What was tried.")
    files: tuple[str, ...] = param(
        "A further file that belongs to this change, such as a new one. Repeatable.", (), flags=("--file",)
    )
    metric: float | None = param("Not needed: the measured figure is logged.", None)
    metrics: dict[str, float] | None = param("Further figures, beside those that were measured.", None)
    commit: str = param("Not needed: the real one is logged.", "")
    asi: Json | None = param("Notes for later, such as a hypothesis.", None)


@attrs.frozen
class Said(Result):
    message: str

    def render(self) -> str:
        return self.message


@attrs.frozen
class Ran(Result):
    passed: bool
    metric: float | None
    metrics: dict[str, float]
    duration_seconds: float
    checks_passed: bool | None
    """None if there are none, or the benchmark failed."""
    best: float | None
    output: str
    scope: str
    """As it was understood, in words."""

    def render(self) -> str:
        figure = "It failed." if self.metric is None else f"It measures {self.metric:g}."
        best = "" if self.best is None else f" The best kept is {self.best:g}."
        checks = " The checks failed." * (self.checks_passed is False)
        return f"{self.output}\n\n{self.scope}\n{figure}{best}{checks}".strip()

    @property
    def exit_code(self) -> int:
        return int(not self.passed)


@attrs.frozen
class Logged(Result):
    run: int
    status: Outcome
    metric: float | None
    commit: str
    confidence: float | None
    files: tuple[str, ...]
    """Those that were committed, or restored."""
    notes: tuple[str, ...]

    def render(self) -> str:
        figure = "with no figure" if self.metric is None else f"at {self.metric:g}"
        return "\n".join([f"Run {self.run}: {self.status}, {figure}.", *self.notes])


async def init(params: Init, call: Call) -> Said:
    """Call it before changing anything, and again only for a new metric or benchmark, which opens a new segment."""
    async with desk_for(call, beginning=True) as desk:
        files, listed = desk.files, "".join(f"- `{path}`\n" for path in params.scope)
        aim = f"Make {params.metric_name} {params.direction}."
        texts = {
            "manifest": f"# {params.name}\n\n{aim}\n\n## Files in scope\n\n{listed}\n## Notes\n",
            "ideas": "# Ideas not yet tried\n",
            "benchmark": params.command and _script(params.command),
            "checks": params.checks and _script(params.checks),
        }
        for role in ("benchmark", "checks"):
            if texts[role] and files.read(role).strip() not in ("", texts[role].strip()):
                raise InputError(f"{files.name(role)} runs something else. Edit it, or delete it and init again.")
        desk.require_inside(params.scope or files.scope)
        for role, text in texts.items():
            if text and not files.path(role).exists():
                write_atomically(files.path(role), text, mode=0o777 if text.startswith("#!") else 0o666)
        config = Config(params.name, params.metric_name, params.metric_unit, params.direction)
        desk.journal.configure(config)
        write_atomically(files.folder / ACTIVE, "")
        await desk.begin(params.scope)
        return Said(f"{desk.describe_scope()} Now run the benchmark unchanged, and log that as keep, for the baseline.")


async def run(params: Run, call: Call) -> Ran:
    """Runs the benchmark and then the checks, in a shell here. One that passes its time is killed with its children."""
    async with desk_for(call) as desk:
        files, journal = desk.files, desk.journal
        if files.most_runs and len(journal.current) >= files.most_runs:
            raise InputError(f"This segment has had its {count(files.most_runs, 'run')} (maxIterations). Stop here.")
        if not (params.command or files.path("benchmark").exists()):
            raise InputError(f"Give a command, or write {files.name('benchmark')}.")
        command = params.command or f"bash {shlex.quote(files.name('benchmark'))}"
        scope = desk.describe_scope()
        desk.save(last=None)
        reading = await _config(desk).measure(command).take(lambda line: desk.run(line, params.timeout_seconds))
        checked = None
        if reading.metric is not None and files.path("checks").exists():
            checked = await desk.run(f"bash {shlex.quote(files.name('checks'))}", params.checks_timeout_seconds)
        broken = checked is not None and failed(checked)
        desk.save(last=Measured(command, params.timeout_seconds, reading, broken, await desk.fingerprint()))
    return Ran(
        passed=reading.metric is not None and not broken,
        metric=reading.metric,
        metrics=reading.metrics,
        duration_seconds=round(reading.seconds, 3),
        checks_passed=not broken if checked else None,
        best=journal.best,
        output=reading.output + (f"\n\nThe checks:\n{told(checked)}" if checked and broken else ""),
        scope=scope,
    )


async def log(params: Log, call: Call) -> Logged:
    """To keep a change, it and the incumbent are measured again in turns, 2 to 10 times each, and it is refused
    unless it is then clearly better. A discarded change is saved in git first. Only files in scope are touched."""
    async with desk_for(call) as desk:
        _config(desk)
        desk.require_inside(params.files)
        last, journal, (paths, others) = desk.state.last, desk.journal, await desk.changes(params.files)
        metric, notes, status = last.reading.metric if last else None, [], params.status
        if status == "keep":
            notes.append(await _require_better(desk, paths))
            await desk.commit(
                paths, f"{one_line(params.description, 200) or 'Experiment'}\n\n{_config(desk).metric_name}: {metric:g}"
            )
        elif paths:
            saved = await desk.discard(paths, len(journal.entries) + 1)
            notes.append(f"Restored {_named(paths)}. To get the change back: git restore --source {saved} -- PATH")
        elif committed := (await _committed_by_hand(desk))[1]:
            raise InputError(
                f"The change to {_named(committed)} is committed, so it would stay. Undo it with git revert and log "
                "again, or make it the baseline with experiment init."
            )
        metrics = (params.metrics or {}) | (last.reading.metrics if last else {})
        entry = journal.add(
            await desk.git.line("rev-parse", "HEAD"), metric, metrics, status, params.description, params.asi
        )
        desk.save(last=None)
    notes += [f"What was measured is logged, not {params.metric:g}."] if params.metric not in (None, metric) else []
    missed = [name for name in params.files if not any(map(matches_any(desk.rooted([name])), paths))]
    notes += [f"Not touched, as unchanged, missing or ignored by git: {_named(missed)}."] if missed else []
    notes += [f"Left alone, as out of scope: {_named(others)}."] if others else []
    return Logged(entry.run, status, metric, entry.commit, journal.confidence, tuple(paths), tuple(filter(None, notes)))


async def _require_better(desk: Desk, paths: Sequence[str]) -> str:
    if not (last := desk.state.last) or last.tree != await desk.fingerprint():
        raise InputError("The files as they are have not been measured. Run the experiment first.")
    if last.reading.metric is None or last.checks_failed:
        fitting = "checks_failed" if last.checks_failed else "crash"
        raise InputError(
            f"Keep is refused: the {'checks' if last.checks_failed else 'benchmark'} failed. Log it as {fitting}."
        )
    if desk.journal.baseline is None:
        return "This is the baseline."
    incumbent, paths = (await desk.incumbent(), paths) if paths else await _committed_by_hand(desk)
    if not paths:
        raise InputError(
            "Keep is refused: no file in scope has changed. Name any other as --file, or log it as discard."
        )
    better, said = (False, last.refusal) if last.refusal else await desk.confirm(last, incumbent, paths)
    if not better:
        # Asking again must not be a second chance.
        desk.save(last=attrs.evolve(last, refusal=said))
        raise InputError(f"Keep is refused. {said} Log it as discard.")
    return said


async def _committed_by_hand(desk: Desk) -> tuple[str, list[str]]:
    """The commit that was last kept, and the files in scope that commits have changed since."""
    for kept in [entry for entry in desk.journal.current if entry.status == "keep"][-1:]:
        with suppress(InputError):
            commit = await desk.git.line("rev-parse", "--verify", "--end-of-options", f"{kept.commit}^{{commit}}")
            changed, dirty = await desk.git.differing(commit, "HEAD"), await desk.git.uncommitted()
            return commit, [path for path in changed if desk.is_experiments(path) and path not in dirty]
    return "", []


def _config(desk: Desk) -> Config:
    if not desk.journal.config:
        raise InputError("There is no experiment here. Begin one with init_experiment, or: autoctx experiment init")
    return desk.journal.config


def _script(command: str) -> str:
    return f"#!/usr/bin/env bash\nset -euo pipefail\n{command}\n"


def _named(paths: Sequence[str]) -> str:
    return ", ".join(paths[:NAMES_SHOWN]) + f" and {len(paths) - NAMES_SHOWN:,} more" * (len(paths) > NAMES_SHOWN)
