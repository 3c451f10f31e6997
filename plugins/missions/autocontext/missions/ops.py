"""`mission` and `meta`."""

import re
from pathlib import Path
from typing import Literal

import attrs

from autocontext.calls import current_crew
from autocontext.errors import InputError
from autocontext.missions.driver import Driver, llm_of
from autocontext.missions.measuring import Measure
from autocontext.missions.records import OVER, Mission, Missions, State, Step
from autocontext.missions.starting import Budgeted, Working, new_mission
from autocontext.operations import Call, Result, param
from autocontext.records import digest
from autocontext.text import aligned, count, one_line

REASON_SHOWN = 800
_BAD_ENDINGS = ("failed", "budget_exhausted", "canceled")


@attrs.frozen(kw_only=True)
class _Checked(Working):
    goal: str = param("What is wanted.")
    test_command: str = param("It must exit with 0.", "", metavar="COMMAND")
    lint_command: str = param("So must this.", "", metavar="COMMAND")
    build_command: str = param("And this.", "", metavar="COMMAND")
    scope: tuple[str, ...] = param("The only paths that may change. Repeatable.", ())

    @property
    def checks(self) -> dict[str, str]:
        given = {"build": self.build_command, "lint": self.lint_command, "test": self.test_command}
        return {name: command for name, command in given.items() if command.strip()}


@attrs.frozen(kw_only=True)
class Create(_Checked):
    name: str = param("What to call it.", "")
    type: Literal["code", "generic"] | None = param("With no command, it is generic, and a judge decides.", None)
    repo_path: Path | None = param(
        "Its repository. If not given: this one, or for a generic mission a new one.", None, metavar="FOLDER"
    )


@attrs.frozen(kw_only=True)
class Meta(_Checked):
    workdir: Path = param("The repository.", Path(), metavar="FOLDER")
    measure: str = param("It prints `METRIC name=value`, or else is timed.", metavar="COMMAND")
    direction: Literal["lower", "higher"] = param("Which is better.", "lower")


@attrs.frozen
class Latest:
    limit: int = param("How many to show.", 50, minimum=1, maximum=100_000)


@attrs.frozen(kw_only=True)
class Which:
    id: str = param("The mission.", metavar="ID")


@attrs.frozen(kw_only=True)
class Run(Budgeted):
    id: str = param("The mission.", metavar="ID")
    max_iterations: int | None = param("Stop after this many more steps.", None, minimum=1)
    sandbox: Literal["local", "none"] | None = param("Where the agent's code runs.", None, local_only=True)


@attrs.frozen
class Status(Result):
    id: str
    name: str
    goal: str
    status: State
    reason: str
    repo_path: str
    branch: str
    steps: int
    kept: int
    minutes: float
    calls: int
    unanswered: int
    """Of `calls`. They count at the most they could have cost."""
    cost_usd: float | None
    first_metric: float | None
    best_metric: float | None
    notes: tuple[str, ...]
    bad_news: bool = False

    @classmethod
    def of(cls, missions: Missions, mission: Mission, *, after_work: bool = False) -> Status:
        state, spent = missions.state_of(mission), mission.billed
        kept = [step for step in missions.steps(mission.id) if step.verdict.keep]
        figures = [step.verdict.reading.metric for step in kept if step.verdict.reading] or [None]
        return cls(
            id=mission.id,
            name=mission.name,
            goal=mission.goal,
            status=state,
            reason=mission.reason,
            repo_path=mission.folder,
            branch=mission.branch if kept else "",
            steps=spent.steps,
            kept=len(kept[1:]),
            minutes=round(spent.seconds / 60, 2),
            calls=spent.calls,
            unanswered=mission.unanswered.calls,
            cost_usd=spent.cost_usd,
            first_metric=figures[0],
            best_metric=figures[-1],
            notes=mission.notes,
            bad_news=after_work and (state in _BAD_ENDINGS or (state == "paused" and not mission.measure)),
        )

    def render(self) -> str:
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.2f}"
        lost = f" ({self.unanswered} unanswered)" if self.unanswered else ""
        review = f"git -C {self.repo_path} diff HEAD...{self.branch}" * bool(self.kept)
        raised = "".join(f" {flag} MORE" for flag in re.findall(r"Raise (--[\w-]+)", self.reason)[:1])
        lines = [
            ("Mission", f"{self.id}: {self.name}"),
            ("Status", f"{self.status.replace('_', ' ')}. {one_line(self.reason, REASON_SHOWN)}"),
            ("Measure", "" if self.best_metric is None else f"{self.first_metric:.4g} -> {self.best_metric:.4g}"),
            (
                "Spent",
                f"{count(self.steps, 'step')} ({self.kept} kept), {self.minutes:g} minutes, "
                f"{count(self.calls, 'call')}{lost}, {cost}",
            ),
            *(("Note", note) for note in self.notes),
            ("Review", review),
            ("Next", "" if self.status in (*OVER, "running") else f"autoctx mission run --id {self.id}{raised}"),
        ]
        return aligned(line for line in lines if line[1])

    @property
    def exit_code(self) -> int:
        return int(self.bad_news)


@attrs.frozen
class Listing(Result):
    missions: tuple[Status, ...]

    def render(self) -> str:
        return (
            aligned((m.id, m.status, count(m.steps, "step"), one_line(m.name, 60)) for m in self.missions)
            or "There is none."
        )


@attrs.frozen
class Artifacts(Result):
    mission: Status
    steps: tuple[Step, ...]
    checkpoints: tuple[str, ...]

    def render(self) -> str:
        rows = (
            (
                str(s.number),
                s.commit[:7],
                "kept" if s.verdict.keep else "undone",
                one_line(s.summary, 50),
                one_line(s.verdict.said, 60),
            )
            for s in self.steps
        )
        return "\n\n".join(filter(None, (self.mission.render(), aligned(rows), "\n".join(self.checkpoints))))


async def create(params: Create, call: Call) -> Status:
    """Nothing is run or spent yet."""
    if params.type == "code" and not params.test_command.strip():
        raise InputError("A code mission needs a --test-command.")
    folder = params.repo_path or (Path() if params.checks else None)
    mission = await new_mission(
        call, params, folder, name=params.name, goal=params.goal, checks=params.checks, scope=params.scope
    )
    return Status.of(Missions(call.app.store), mission)


async def run(params: Run, call: Call) -> Status:
    """It also goes on with one that was paused, killed or out of budget. Exits with 1 if it is stopped short."""
    missions = Missions(call.app.store)
    mission = missions.get(params.id)
    confinement = attrs.evolve(mission.confinement, sandbox=params.sandbox or mission.confinement.sandbox)
    missions.change(
        mission.id, allowance=params.over(mission.allowance), confinement=confinement, llm=llm_of(params, mission.llm)
    )
    if unmet := [needed for needed in mission.after if missions.get(needed).state != "completed"]:
        raise InputError(f"{mission.id} needs {', '.join(unmet)} to be completed first.")
    return Status.of(missions, await Driver(call, mission.id, params, params.max_iterations).run(), after_work=True)


async def resume(params: Run, call: Call) -> Status:
    """One that had never been started is only made active again."""
    missions = Missions(call.app.store)
    if missions.get(params.id).spent.seconds:
        return await run(params, call)
    return Status.of(missions, missions.change(params.id, state="active", reason=""))


async def meta(params: Meta, call: Call) -> Status:
    """An agent tries one change after another on a branch. Each is kept only if the checks pass and repeated
    measurements show a gain. It is a mission, so `mission` can pause it and go on with it."""
    missions, measure = Missions(call.app.store), Measure(params.measure, direction=params.direction)
    # Every attempt at a queued job has the same account, and so the same mission.
    if missions.has(id := f"mission-{digest(current_crew.get().account())[:8]}"):
        missions.change(id, allowance=params.over())
    else:
        await new_mission(
            call,
            params,
            params.workdir,
            id=id,
            goal=params.goal,
            checks=params.checks,
            scope=params.scope,
            measure=measure,
        )
    return Status.of(missions, await Driver(call, id, params).run(), after_work=True)


async def status(params: Which, call: Call) -> Status:
    return Status.of(missions := Missions(call.app.store), missions.get(params.id))


async def list_all(params: Latest, call: Call) -> Listing:
    missions = Missions(call.app.store)
    return Listing(tuple(Status.of(missions, mission) for mission in missions.latest(params.limit)))


async def pause(params: Which, call: Call) -> Status:
    """A process that is running it stops within a second. The step that was under way is lost."""
    return Status.of(missions := Missions(call.app.store), missions.change(params.id, state="paused", reason=""))


async def cancel(params: Which, call: Call) -> Status:
    """Its branch stays."""
    return Status.of(missions := Missions(call.app.store), missions.change(params.id, state="canceled", reason=""))


async def artifacts(params: Which, call: Call) -> Artifacts:
    """Each attempt's patch is kept, whether or not the attempt was."""
    found = await status(params, call)
    files = sorted((call.app.runs_folder / "missions" / found.id).glob("checkpoints/*"))
    return Artifacts(found, tuple(Missions(call.app.store).steps(found.id)), tuple(map(str, files)))
