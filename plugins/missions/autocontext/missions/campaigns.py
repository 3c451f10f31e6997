"""`campaign`: missions that need one another, under one budget."""

import asyncio
import secrets
import time
from collections.abc import Iterable
from typing import Any

import attrs

from autocontext.errors import AutoctxError, InputError
from autocontext.missions.driver import Driver, Ending, purse_for
from autocontext.missions.ops import REASON_SHOWN, Status
from autocontext.missions.records import OVER, SCHEMA, Allowance, Mission, Missions, Spending, State
from autocontext.missions.starting import Budgeted
from autocontext.operations import Call, Nothing, Result, param
from autocontext.records import dumps, loads
from autocontext.store import Store
from autocontext.text import aligned, count, one_line

USUAL = Allowance(100, 480, None)


@attrs.frozen
class Campaign:
    id: str
    name: str
    goal: str
    allowance: Allowance
    state: State = "active"
    seconds: float = 0.0
    """By the clock, however many missions ran at once."""


@attrs.frozen(kw_only=True)
class Create:
    name: str = param("What to call it.")
    goal: str = param("What it is for.", "")
    max_steps: int = param("Attempts, of all its missions.", USUAL.max_steps, minimum=1)
    max_minutes: float = param("Time by the clock.", float(USUAL.max_minutes), minimum=0)
    max_cost: float | None = param("US dollars in all; 10 if not given.", None, minimum=0, metavar="USD")


@attrs.frozen(kw_only=True)
class Which:
    id: str = param("The campaign.", metavar="ID")


@attrs.frozen(kw_only=True)
class Add(Which):
    mission_id: str = param("The mission.", metavar="ID")
    depends_on: tuple[str, ...] = param(
        "One of its missions that must be completed first. Repeatable.", (), metavar="ID"
    )


@attrs.frozen(kw_only=True)
class Run(Budgeted):
    id: str = param("The campaign.", metavar="ID")
    concurrency: int = param("Missions at once.", 4, minimum=1, maximum=64)


@attrs.frozen
class Progress(Result):
    id: str
    name: str
    status: State
    steps: int
    cost_usd: float | None
    missions: tuple[Status, ...]
    bad_news: bool = False

    def render(self) -> str:
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.2f}"
        rows = ((m.id, m.status, one_line(m.name, 40), one_line(m.reason, 70)) for m in self.missions)
        heading = f"{self.id}: {self.name}. {self.status.capitalize()}, after {count(self.steps, 'step')}; {cost}."
        failures = (f"\n\n{m.id}: {one_line(m.reason, REASON_SHOWN)}" for m in self.missions if m.status == "failed")
        return f"{heading}\n{aligned(rows)}{''.join(failures)}".strip()

    @property
    def exit_code(self) -> int:
        return int(self.bad_news)


@attrs.frozen
class Listing(Result):
    campaigns: tuple[Progress, ...]

    def render(self) -> str:
        return (
            aligned((c.id, c.status, count(len(c.missions), "mission"), c.name) for c in self.campaigns)
            or "There is none."
        )


async def create(params: Create, call: Call) -> Progress:
    allowance = Allowance(params.max_steps, params.max_minutes, params.max_cost)
    campaign = Campaign(f"campaign-{secrets.token_hex(4)}", params.name, params.goal, allowance)
    call.app.store.open(SCHEMA).execute("INSERT INTO missions_campaigns VALUES (?, ?)", [campaign.id, dumps(campaign)])
    return _progress(call.app.store, campaign)


async def add(params: Add, call: Call) -> Progress:
    """It starts from the merged branches of those that it depends on. They are added first, so there is no cycle."""
    store, missions = call.app.store, Missions(call.app.store)
    campaign, mission = _get(store, params.id), missions.get(params.mission_id)
    if mission.campaign or (params.depends_on and missions.steps(mission.id)):
        raise InputError(f"{mission.id} is in a campaign already, or has been started without what it depends on.")
    if unknown := set(params.depends_on) - {member.id for member in _members(store, campaign)}:
        raise InputError(f"Add {min(unknown)} to this campaign first.")
    missions.change(mission.id, campaign=campaign.id, after=params.depends_on)
    return _progress(store, campaign)


async def run(params: Run, call: Call) -> Progress:
    """It also goes on with one that was paused or killed. Exits with 1 unless every mission is completed."""
    store = call.app.store
    _get(store, params.id)
    with store.exclusively(params.id, f"{params.id} is running already.", patience=0.5):
        campaign = _change(store, params.id, state="running", allowance=params.over(_get(store, params.id).allowance))
        if campaign.state == "running":
            try:
                await _Running(call, campaign, params).all()
            finally:
                if _get(store, campaign.id).state == "running":
                    _change(store, campaign.id, state="active")
    found = _progress(store, _get(store, params.id))
    return attrs.evolve(found, bad_news=found.status != "completed")


async def status(params: Which, call: Call) -> Progress:
    return _progress(call.app.store, _get(call.app.store, params.id))


async def list_all(params: Nothing, call: Call) -> Listing:
    rows = call.app.store.read(SCHEMA).execute("SELECT record FROM missions_campaigns ORDER BY rowid DESC").fetchall()
    return Listing(tuple(_progress(call.app.store, loads(text, Campaign)) for (text,) in rows))


async def pause(params: Which, call: Call) -> Progress:
    return _progress(call.app.store, _change(call.app.store, params.id, state="paused"))


async def cancel(params: Which, call: Call) -> Progress:
    campaign = _change(store := call.app.store, params.id, state="canceled")
    for mission in _members(store, campaign):
        Missions(store).change(mission.id, state="canceled", reason="Its campaign was cancelled.")
    return _progress(store, campaign)


class _Running:
    def __init__(self, call: Call, campaign: Campaign, params: Run) -> None:
        self._call, self._campaign, self._params, self._store = call, campaign, params, call.app.store
        self._started, self._places = time.monotonic(), asyncio.Semaphore(params.concurrency)
        billed = _billed(_members(self._store, campaign))
        self._purse = purse_for(call, campaign.name, campaign.allowance.usd, billed)
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def all(self) -> None:
        limits = self._campaign.allowance
        self._call.listener.say(
            f"Its missions share {count(limits.max_steps, 'step')}, {limits.max_minutes:g} minutes and ${limits.usd:g}."
        )
        async with asyncio.TaskGroup() as group:
            for mission in _members(self._store, self._campaign):
                self._tasks[mission.id] = group.create_task(self._one(mission))

    async def _one(self, mission: Mission) -> None:
        missions = Missions(self._store)
        await asyncio.gather(*(self._tasks[needed] for needed in mission.after))
        if unmet := [needed for needed in mission.after if missions.get(needed).state != "completed"]:
            missions.change(mission.id, reason=f"It waits for {', '.join(unmet)}.")
        elif mission.state not in OVER:
            async with self._places:
                try:
                    await Driver(self._call, mission.id, self._params, halt=self._halt, purse=self._purse).run()
                except AutoctxError as error:
                    self._call.listener.say(f"{mission.name} failed: {error}")

    def _halt(self, starting: bool) -> Ending | None:
        seconds, limits = self._campaign.seconds + time.monotonic() - self._started, self._campaign.allowance
        if (state := _change(self._store, self._campaign.id, seconds=seconds).state) != "running":
            return state, f"Its campaign was {state}."
        spent = self._spent() if starting else Spending()
        reasons = {
            "is out of time. Raise its --max-minutes": seconds > 60 * limits.max_minutes,
            "is out of steps. Raise its --max-steps": spent.steps >= limits.max_steps,
            "is out of money. Raise its --max-cost": (spent.cost_usd or 0) > limits.usd,
            "cannot keep --max-cost, since a price is unknown": spent.cost_usd is None and limits.max_cost is not None,
        }
        return next((("budget_exhausted", f"Its campaign {why}.") for why, holds in reasons.items() if holds), None)

    def _spent(self) -> Spending:
        return sum((mission.spent for mission in _members(self._store, self._campaign)), Spending())


def _billed(members: Iterable[Mission]) -> Spending:
    return sum((mission.billed for mission in members), Spending())


def _get(store: Store, id: str) -> Campaign:
    if not (row := store.read(SCHEMA).execute("SELECT record FROM missions_campaigns WHERE id = ?", [id]).fetchone()):
        raise InputError(f"There is no campaign {id!r}. `autoctx campaign list` shows them.")
    return loads(row[0], Campaign)


def _change(store: Store, id: str, **changes: Any) -> Campaign:
    with store.transaction(SCHEMA) as db:
        before = _get(store, id)
        after = before if before.state == "canceled" else attrs.evolve(before, **changes)
        db.execute("UPDATE missions_campaigns SET record = ? WHERE id = ?", [dumps(after), id])
    return after


def _members(store: Store, campaign: Campaign) -> list[Mission]:
    return Missions(store).all(campaign.id)


def _progress(store: Store, campaign: Campaign) -> Progress:
    members, state = _members(store, campaign), campaign.state
    if members and all(mission.state == "completed" for mission in members):
        state = "completed"
    elif state == "running" and not store.is_held(campaign.id):
        state = "interrupted"
    spent, statuses = _billed(members), (Status.of(Missions(store), m) for m in members)
    return Progress(campaign.id, campaign.name, state, spent.steps, spent.cost_usd, tuple(statuses))
