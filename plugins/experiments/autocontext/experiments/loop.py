"""`experiment loop`: a mission whose verifier is the experiment's benchmark, and whose steps go into its log."""

import shlex

import attrs

from autocontext.compaction import CAPS, compress
from autocontext.errors import InputError
from autocontext.experiments.desk import Desk, desk_for
from autocontext.experiments.files import ACTIVE
from autocontext.experiments.journal import Config, Journal, Outcome
from autocontext.files import write_atomically
from autocontext.missions import USUAL_STEPS, Driver, Ending, Mission, Missions, Status, Step, Working, new_mission
from autocontext.operations import Call, param
from autocontext.text import one_line


@attrs.frozen(kw_only=True)
class Loop(Working):
    fresh: bool = param("Start a new branch, and not from where the last loop stopped.", False)


async def loop(params: Loop, call: Call) -> Status:
    """It works on a branch, in a sandbox, and leaves your files alone but for the log. Delete autoresearch.md or
    .autoresearch-active to end it."""
    async with desk_for(call) as desk:
        files, journal, missions = desk.files, desk.journal, Missions(call.app.store)
        if not (journal.config and files.path("manifest").exists() and files.path("benchmark").exists()):
            raise InputError(
                "Set the experiment up first: autoctx experiment init --name ... --metric-name ... --command ..."
            )
        if desk.scope:
            call.listener.say(desk.describe_scope())
        known = {mission.id: mission for mission in missions.all() if mission.state != "canceled"}
        mission = known.get(desk.state.mission)
        if params.fresh or not mission or mission.extras != _scripts(desk):
            mission = await _begin(call, params, desk, journal.config)
        journal.branch = mission.branch
        steps = mission.spent.steps + (params.max_steps or files.most_runs or USUAL_STEPS)
        allowance = attrs.evolve(params.over(mission.allowance), max_steps=steps)
        amendments = params.amendments(mission, desk.git.folder)
        missions.change(mission.id, goal=_goal(desk), scope=tuple(desk.scope), allowance=allowance, **amendments)
        write_atomically(files.folder / ACTIVE, "")

        def halt(starting: bool) -> Ending | None:
            return None if files.active else ("paused", f"{files.name('manifest')} or {ACTIVE} was deleted.")

        try:
            ended = await Driver(call, mission.id, params, on_step=lambda step: _log(journal, step), halt=halt).run()
        finally:
            (files.folder / ACTIVE).unlink(missing_ok=True)
    return Status.of(missions, ended, after_work=True)


async def _begin(call: Call, params: Loop, desk: Desk, config: Config) -> Mission:
    files = desk.files
    commands = {role: f"bash {shlex.quote(files.name(role))}" for role in ("benchmark", "checks") if files.read(role)}
    mission = await new_mission(
        call,
        params,
        files.folder,
        name=config.name,
        goal=_goal(desk),
        measure=config.measure(commands.pop("benchmark", "")),
        checks=commands,
        scope=tuple(desk.scope),
        extras=_scripts(desk),
    )
    desk.save(mission=mission.id)
    return mission


def _scripts(desk: Desk) -> dict[str, str]:
    return {desk.files.name(role): text for role in ("benchmark", "checks") if (text := desk.files.read(role))}


def _goal(desk: Desk) -> str:
    return "\n\n".join(compress(desk.files.read(role), CAPS["playbook"]) for role in ("manifest", "ideas")).strip()


def _log(journal: Journal, step: Step) -> None:
    verdict, reading = step.verdict, step.verdict.reading
    if step.commit:
        crashed = not reading or reading.metric is None
        status: Outcome = (
            "keep" if verdict.keep else "checks_failed" if verdict.checks_failed else "crash" if crashed else "discard"
        )
        description = one_line(step.summary.strip().rpartition("\n")[2], 300) if step.number else "baseline"
        notes = {"verdict": one_line(verdict.said, 300)}
        journal.add(
            step.commit,
            reading.metric if reading else None,
            reading.metrics if reading else {},
            status,
            description,
            notes,
        )
