"""Try, verify, keep or revert: the one step of missions, `meta` and the experiment loop."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any

import attrs

from autocontext import background
from autocontext.agents import Agent, Job, create_agent
from autocontext.calls import ModelOptions, Roles, Session
from autocontext.errors import AutoctxError, BudgetError, CallError, InputError
from autocontext.missions.bench import Bench, bench_for
from autocontext.missions.briefing import INSTRUCTIONS, briefing
from autocontext.missions.records import OVER, Mission, Missions, Spending, State, Step, Verdict
from autocontext.missions.till import Till
from autocontext.missions.verifiers import Verifier, by_checks, by_judge, by_measure
from autocontext.operations import Call
from autocontext.records import unstructure
from autocontext.redaction import redact
from autocontext.sessions import Journal
from autocontext.store import Store
from autocontext.text import abridge, count, one_line

POLL_SECONDS = 0.25
CALL_FAILED = "A call failed."
REPLIES_A_STEP = 60
IDLE_STEPS = 3
Ending = tuple[State, str]


@attrs.define
class Driver:
    call: Call
    mission_id: str
    options: ModelOptions = attrs.Factory(ModelOptions)
    most_steps: int | None = None
    """For this sitting."""
    on_step: Callable[[Step], None] = lambda step: None
    halt: Callable[[bool], Ending | None] = lambda starting: None
    """A reason from outside to stop. It is asked all along, and with True when a step is about to start."""
    purse: Job | None = None
    """A campaign's, from which this is paid too."""
    _job: Job = attrs.field(init=False)
    _till: Till = attrs.field(init=False)
    _started: float = attrs.field(init=False, factory=time.monotonic)
    _taken: int = attrs.field(init=False, default=0)

    @property
    def missions(self) -> Missions:
        return Missions(self.call.app.store)

    async def run(self) -> Mission:
        self.missions.get(self.mission_id)
        with (
            self.call.app.store.exclusively(self.mission_id, f"{self.mission_id} is running already.", patience=0.5),
            closing(Store(self.call.app.store.path)) as store,
        ):
            if (mission := self.missions.change(self.mission_id, state="running", reason="")).state in OVER:
                return mission
            self._job = purse_for(self.call, mission.name, mission.allowance.usd, mission.billed, self.purse)
            assert self._job.spending is not None
            self._till = self._job.spending.ledger = Till(store, mission, self._sitting)
            ending: Ending = "interrupted", ""
            self.call.listener.began(mission.id)
            self._note("mission_started", summary=mission.name)
            try:
                ending = await self._watched(asyncio.create_task(self._work(mission)))
            except asyncio.CancelledError:
                if self.missions.get(mission.id).state == "paused":
                    ending = "paused", ""
                raise
            except BudgetError as error:
                ending = "budget_exhausted", str(error)
            except AutoctxError as error:
                ending = "failed", redact(str(error))
                raise
            finally:
                mission = self._till.save(state=ending[0], reason=ending[1])
                self._note("mission_ended", status=mission.state, summary=one_line(mission.reason, 400))
        return mission

    def _note(self, event: str, **details: object) -> None:
        Journal(self.call.app.store).note("mission", event, {"mission_id": self.mission_id, **details})

    def _sitting(self) -> Spending:
        """Only the job knows of a step that timed out without saying what it cost."""
        unknown = self._job.spent.cost_usd is None
        return Spending(self._taken, time.monotonic() - self._started, cost_usd=None if unknown else 0.0)

    async def _watched(self, work: asyncio.Task[Ending]) -> Ending:
        try:
            while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
                mission = self._till.save()
                doing = f"{one_line(mission.name, 40)}, {count(mission.spent.calls, 'call')}, step"
                self.call.listener.progress(mission.spent.steps, mission.allowance.max_steps, doing)
                if mission.state != "running":
                    return mission.state, mission.reason
                if mission.spent.seconds > 60 * mission.allowance.max_minutes:
                    return _out_of_time(mission)
                if ending := self.halt(False):
                    return ending
            return work.result()
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _work(self, mission: Mission) -> Ending:
        app, steps = self.call.app, self.missions.steps(mission.id)
        tip = next((step.commit for step in reversed(steps) if step.verdict.keep), mission.base)
        tree = (app.runs_folder / "missions" / mission.id / "tree").resolve()
        async with AsyncExitStack() as stack:
            bench = await stack.enter_async_context(bench_for(mission, tree, tip, app.settings.environ.get("PATH", "")))
            agent = await stack.enter_async_context(await self._agent(mission, bench))
            verify = by_measure if mission.measure else by_checks if mission.checks else await self._judge(stack)
            if not steps:
                steps.append(await self._look(bench, verify))
            await bench.advance(bench.tip)
            while not (ending := self._ending(mission, steps)):
                self._taken += 1
                self._till.save()
                steps.append(await self._step(bench, agent, verify, steps))
            return ending

    async def _look(self, bench: Bench, verify: Verifier) -> Step:
        settled = await bench.git.line(
            "for-each-ref", "--format=%(objectname)", f"refs/heads/{bench.mission.start_branch}"
        )
        bench.tip = settled or bench.tip
        for needed in map(self.missions.get, bench.mission.after):
            if self._is_generic(needed) and self._is_generic(bench.mission):
                await bench.git("fetch", "--quiet", needed.folder, f"+{needed.branch}:{needed.branch}")
            # In another of the user's repositories, it only has to come first.
            if await bench.git.line("for-each-ref", f"refs/heads/{needed.branch}"):
                await bench.merge(needed.branch)
        if not (verdict := await verify(bench, bench.tip, None)).keep:
            raise InputError(f"It must work before it can be improved. {verdict.said}")
        return await self._record(bench, Step(0, "How things stood.", bench.tip, verdict))

    def _is_generic(self, mission: Mission) -> bool:
        """Whether it has a repository to itself."""
        return Path(mission.folder).is_relative_to((self.call.app.runs_folder / "missions").resolve())

    async def _step(self, bench: Bench, agent: Agent, verify: Verifier, steps: list[Step]) -> Step:
        await bench.show(bench.tip)
        summary = await self._attempt(agent, briefing(bench.mission, steps))
        title = one_line(
            next((line for line in reversed(summary.splitlines()) if line.strip()), bench.mission.name), 72
        )
        commit, undone = await bench.candidate(
            f"{title}\n\nStep {len(steps)} of {bench.mission.id}: {bench.mission.name}\n"
        )
        standing = next(step.verdict for step in reversed(steps) if step.verdict.keep)
        idle = f"It changed only what it may not: {', '.join(undone[:5])}." if undone else "It changed nothing."
        verdict = await verify(bench, commit, standing) if commit else Verdict(False, idle)
        return await self._record(bench, Step(len(steps), summary, commit, verdict, tuple(undone)))

    async def _attempt(self, agent: Agent, message: str) -> str:
        """Whatever it had done when it ran out of room is verified too."""
        with self._job.entered():
            task = agent.start(message)
        try:
            return (await task).text
        except CallError as error:
            self.call.listener.say(said := f"{CALL_FAILED} {one_line(redact(str(error)), 300)}")
            return said
        except BudgetError as error:
            if not task.spent.calls:
                self._taken -= 1
                raise
            return f"It was cut short. {redact(str(error))}"

    async def _record(self, bench: Bench, step: Step) -> Step:
        """The step is stored before the branch moves, and a resumed mission goes by what is stored."""
        mission, artifacts = bench.mission, self.call.app.artifacts
        place = f"missions/{mission.id}/checkpoints/step-{step.number:03}"
        if step.number and step.commit:
            artifacts.write(f"{place}.patch", await bench.git("diff-tree", "-p", "--binary", bench.tip, step.commit))
        artifacts.write(
            f"{place}.json", json.dumps({"version": 1, "mission": mission.id, **unstructure(step)}, indent=2)
        )
        self.missions.record(mission.id, step)
        self._note("mission_step", step=step.number, kept=step.verdict.keep, summary=one_line(step.verdict.said, 400))
        self.on_step(step)
        if step.verdict.keep:
            await bench.advance(step.commit)
        fate = "at the start" if not step.number else f"step {step.number}, {'kept' if step.verdict.keep else 'undone'}"
        dropped = f" (without its edits to {', '.join(step.undone[:5])})" if step.undone and step.commit else ""
        said = abridge(" ".join(re.sub(r"[-=_]{5,}", "", step.verdict.said).split()), 160)
        self.call.listener.say(f"{mission.name}, {fate}{dropped}: {said}")
        return step

    def _ending(self, mission: Mission, steps: list[Step]) -> Ending | None:
        limits, spent, last = mission.allowance, self._till.spent, steps[-1]
        kept = sum(step.verdict.keep for step in steps[1:])
        if last.verdict.done:
            return "completed", last.verdict.said if last.number else "Every check passed already, so nothing was done."
        sitting = steps[len(steps) - self._taken :]
        at_last_step = spent.steps >= limits.max_steps or self._taken == self.most_steps
        if at_last_step and sitting and all(step.summary.startswith(CALL_FAILED) for step in sitting):
            return "failed", f"Every step ended in an error, and {kept} were kept. {last.summary}"
        if spent.cost_usd is None and limits.max_cost is not None:
            return "budget_exhausted", "Its agent reports no cost, so --max-cost cannot be kept."
        if (spent.cost_usd or 0) >= limits.usd:
            return "budget_exhausted", f"It has spent its ${limits.usd:g}. Raise --max-cost."
        if spent.seconds > 60 * limits.max_minutes:
            return _out_of_time(mission)
        if spent.steps >= limits.max_steps and not mission.measure:
            return "budget_exhausted", f"It has taken its {count(limits.max_steps, 'step')}. Raise --max-steps."
        if at_last_step:
            more = " To go on, raise --max-steps." * (spent.steps >= limits.max_steps)
            return "active", f"So far {kept} of {count(len(steps) - 1, 'step')} were kept.{more}"
        if self._taken >= IDLE_STEPS and not any(step.commit for step in steps[-IDLE_STEPS:]):
            return "failed", f"Its agent changed nothing in {IDLE_STEPS} steps. It said: {one_line(last.summary, 300)}"
        return self.halt(True)

    async def _agent(self, mission: Mission, bench: Bench) -> Agent:
        agent: Agent = await background.invoke(
            create_agent,
            INSTRUCTIONS,
            name=mission.id,
            storage=self.call.app.store.path,
            llm=self._model_options().choice(self.call.app.settings),
            workspace=bench.workspace,
            policy="trusted" if mission.confinement.sandbox == "none" else "workspace",
            max_steps=REPLIES_A_STEP,
            environ=self.call.app.settings.environ,
        )
        model = agent.harness.model
        if mission.allowance.max_cost is not None and not (model.priced or "agent" in model.features):
            await agent.__aexit__()
            raise InputError(f"The price of {model.ref} is unknown, so --max-cost cannot be kept. Use --max-steps.")
        limits = mission.allowance
        money = f"${limits.usd:g}"
        if not model.priced:
            money = (
                f"{money} if it reports its cost" if "agent" in model.features else "any cost, as its price is unknown"
            )
        self.call.listener.say(
            f"{model.ref} works on {mission.branch}, for up to {count(limits.max_steps, 'step')}, "
            f"{limits.max_minutes:g} minutes and {money}."
        )
        return agent

    async def _judge(self, stack: AsyncExitStack) -> Verifier:
        session = await stack.enter_async_context(Session(self.call, self.mission_id, fresh=True))
        route = await Roles(self.call.app, self._model_options()).route("judge", main=False)
        model = await session.model("judge", route)
        assert self._job.spending is not None
        return by_judge(model.billed_to(self._job.spending), self.call.app.bus)

    def _model_options(self) -> ModelOptions:
        named: dict[str, Any] = llm_of(self.options, self.missions.get(self.mission_id).llm)
        return attrs.evolve(self.options, **named)


def llm_of(options: ModelOptions, before: Mapping[str, str]) -> dict[str, str]:
    """What was named earlier stands, unless it was for another provider."""
    named = {name: value for name in ("provider", "model", "base_url", "effort") if (value := getattr(options, name))}
    return named if options.provider not in ("", before.get("provider", options.provider)) else {**before, **named}


def _out_of_time(mission: Mission) -> Ending:
    return "budget_exhausted", f"Its {mission.allowance.max_minutes:g} minutes are up. Raise --max-minutes."


def purse_for(call: Call, name: str, usd: float, spent: Spending, outer: Job | None = None) -> Job:
    """A ceiling, partly spent. A call whose price is known only afterwards is counted between steps."""
    job = Job(name, outer, is_flow=True)
    job.open_account(call, sys.maxsize, None)
    assert job.spending is not None
    budget = job.spending.budget
    budget.ceiling, budget.usd = attrs.evolve(budget.ceiling, usd=usd), spent.cost_usd or 0.0
    return job
