"""`monitor`. A worker checks all along, so what that needs is loaded only if there is a monitor."""

import asyncio
from urllib.parse import urlsplit

import attrs

from autocontext.errors import InputError
from autocontext.knowledge import checked_name
from autocontext.monitors.records import Alert, Condition, Monitor, Monitors
from autocontext.operations import Call, Nothing, Result, param
from autocontext.redaction import without_secrets
from autocontext.text import aligned, one_line

CHECK_SECONDS = 1
_THRESHOLDS = {
    "score": ("a score from 0 to 1", 1),
    "stall": ("a number of generations", 10**6),
    "silence": ("a number of seconds", 10**9),
    "spend": ("an amount in US dollars", 10**9),
    "feedback": ("a share of unhappy users, from 0 to 1", 1),
}


@attrs.frozen
class Which:
    name: str = param("The monitor.", positional=True)


@attrs.frozen(kw_only=True)
class Add(Which):
    on: Condition = param("What to watch for.")
    threshold: float | None = param(
        "The score, generations, seconds, dollars, or share of unhappy users.", None, minimum=0, metavar="N"
    )
    below: bool = param("For a score: when a run ends under it.", False)
    scenario: str = param("Only this scenario's runs.", "", metavar="NAME")
    subject: str = param("Only this run, mission or job.", "", flags=("--id",), metavar="ID")
    app: str = param("For feedback: only this application's.", "", metavar="ID")
    webhook: str = param("Where to post each alert.", "", metavar="URL", local_only=True)
    then: str = param(
        "A command to queue. {cases} in it is a new dataset from the traces.", "", metavar="COMMAND", local_only=True
    )
    cooldown: float = param(
        "The least time between two of those, or two alerts on feedback.",
        24.0,
        minimum=0,
        maximum=10**5,
        metavar="HOURS",
    )


@attrs.frozen
class Recent:
    name: str = param("Only this monitor's.", "", positional=True)
    limit: int = param("How many to show.", 20, minimum=1, maximum=100_000)


@attrs.frozen
class Check:
    follow: bool = param("Go on until Ctrl-C.", False)


@attrs.frozen
class Shown(Result):
    name: str
    condition: str
    webhook: str
    """Its host alone."""
    then: str
    secret: str = ""
    """Given once, when it is made."""

    @classmethod
    def of(cls, one: Monitor) -> Shown:
        limit = f"{'under' if one.below else 'at'} {one.threshold:g}" if one.on in _THRESHOLDS else ""
        place = " ".join(filter(None, (one.scenario, one.subject, one.app)))
        return cls(
            one.name,
            " ".join(filter(None, (one.on, limit, place and f"of {place}"))),
            urlsplit(one.webhook).hostname or "",
            one.then,
        )

    def render(self) -> str:
        lines = [
            ("Monitor", f"{self.name}: {self.condition}"),
            ("Webhook", self.webhook),
            ("Secret", self.secret),
            ("Then", self.then),
        ]
        return aligned(line for line in lines if line[1])


@attrs.frozen
class Listing(Result):
    monitors: tuple[Shown, ...]

    def render(self) -> str:
        return (
            aligned((m.name, m.condition, m.webhook, one_line(m.then, 60)) for m in self.monitors) or "There is none."
        )


@attrs.frozen
class Alerts(Result):
    alerts: tuple[Alert, ...]

    def render(self) -> str:
        return (
            aligned((a.at[:19].replace("T", " "), a.monitor, a.message, a.action, a.delivery) for a in self.alerts)
            or "There is none."
        )


async def add(params: Add, call: Call) -> Shown:
    """It is checked by `worker`, `wait` and `monitor check`, and tells of each run, mission or job once."""
    from autocontext.monitors.checking import beginning, queued_by
    from autocontext.monitors.webhooks import new_secret

    monitors = Monitors(call.app.store)
    _require_sense(params)
    if monitors.get(checked_name(params.name, "A monitor's name")):
        raise InputError(f"There is a monitor {params.name} already. Remove it first.")
    if params.scenario:
        checked_name(params.scenario)
    if params.then:
        queued_by(call, params.then, "cases.jsonl")
    read, following = beginning(call, params.on, params.subject)
    same = {
        name: getattr(params, name) for name in ("name", "on", "below", "scenario", "subject", "app", "webhook", "then")
    }
    monitor = Monitor(
        **same,
        threshold=params.threshold or 0,
        secret=new_secret() if params.webhook else "",
        folder=str(call.app.settings.cwd),
        cooldown_hours=params.cooldown,
        read=read,
        following=following,
    )
    monitors.save(monitor)
    return attrs.evolve(Shown.of(monitor), secret=monitor.secret)


async def list_monitors(params: Nothing, call: Call) -> Listing:
    return Listing(tuple(map(Shown.of, Monitors(call.app.store).all())))


async def remove(params: Which, call: Call) -> Shown:
    """With its alerts."""
    return Shown.of(Monitors(call.app.store).remove(params.name))


async def alerts(params: Recent, call: Call) -> Alerts:
    return Alerts(tuple(Monitors(call.app.store).alerts(params.name, params.limit)))


async def check(params: Check, call: Call) -> Alerts:
    """It raises the alerts that are due, sends their webhooks and queues their commands."""
    while True:
        raised = []
        if Monitors(call.app.store).all():
            from autocontext.monitors.checking import check_all

            raised = await check_all(call)
        if not params.follow:
            return Alerts(tuple(raised))
        await asyncio.sleep(CHECK_SECONDS)


def _require_sense(params: Add) -> None:
    what, most = _THRESHOLDS.get(params.on, ("", 0))
    mistakes = {
        f"--on {params.on} needs a --threshold: {what}": what and not 0 < (params.threshold or 0) <= most,
        f"--on {params.on} takes no --threshold": not what and params.threshold is not None,
        "--below is for --on score": params.below and params.on != "score",
        "--app is for --on feedback": params.app and params.on != "feedback",
        "Feedback is chosen by --app": params.on == "feedback" and (params.scenario or params.subject),
        "--webhook is an http or https address": params.webhook and not _is_url(params.webhook),
        "--then is stored, so leave the key out": "--api-key" in params.then
        or without_secrets(params.then) != params.then,
    }
    for mistake in (mistake for mistake, made in mistakes.items() if made):
        raise InputError(f"{mistake}.")


def _is_url(text: str) -> bool:
    import httpx

    try:
        return (url := httpx.URL(text)).scheme in ("http", "https") and bool(url.host)
    except httpx.InvalidURL:
        return False
