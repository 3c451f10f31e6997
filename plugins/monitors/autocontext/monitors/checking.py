"""One look at every monitor. Any number of processes may do it, and each alert is raised once."""

import shlex
import time
from contextlib import chdir, suppress
from statistics import fmean

import attrs

from autocontext import Op
from autocontext.commands import arguments_of, op_in
from autocontext.errors import AutoctxError, InputError
from autocontext.evolve import Runs
from autocontext.missions import Missions
from autocontext.monitors.records import SCHEMA, Alert, Condition, Monitor, Monitors
from autocontext.monitors.standing import UNDER_WAY, Standing
from autocontext.monitors.webhooks import deliver_due
from autocontext.operations import Call
from autocontext.records import Json, unstructure
from autocontext.redaction import redact
from autocontext.sessions import Journal
from autocontext.store import now
from autocontext.traces import Traces

CASES = "{cases}"
EVENTS_AT_ONCE, RUNS_LOOKED_AT = 5000, 200
FEEDBACK_WINDOW, FEWEST_VERDICTS = 100, 20
_JOB_STATES = {"job_completed": "completed", "job_failed": "failed"}


async def check_all(call: Call) -> list[Alert]:
    """The new alerts."""
    monitors, raised = Monitors(call.app.store), []
    await take_jobs_in(call)
    for name in (one.name for one in monitors.all()):
        with call.app.store.transaction(SCHEMA):
            monitor = monitors.get(name)
            new = _raise(call, monitors, monitor) if monitor else []
        for alert in new:
            call.listener.say(f"{name}: {alert.message}")
            if monitor and monitor.then:
                monitors.change(alert, action=await _act(call, monitors, monitor, alert))
        raised += new
    await deliver_due(monitors)
    return raised


async def take_jobs_in(call: Call) -> None:
    if "queue status" in call.app.plugins.offers("operations", Op):
        with suppress(AutoctxError):  # The rest can be checked while the queue is down.
            await call.app.operation("queue status").perform({}, call)


def queued_by(call: Call, then: str, cases: str) -> Json:
    """The arguments of `queue add` for a command line."""
    try:
        words = [word.replace(CASES, cases) for word in shlex.split(then.removeprefix("autoctx "))]
    except ValueError as error:
        raise InputError(f"Cannot read --then: {error}.") from error
    op, rest = op_in(words, call.app.plugins.offers("operations", Op))
    if not op.is_long:
        raise InputError(f"--then queues a long command, such as solve, and `{op.name}` is none.")
    call.app.operation(op.name).checked(arguments := arguments_of(op, rest, call.app.plugins), call.app, local=True)
    return {"operation": op.name, "arguments": arguments}


def _raise(call: Call, monitors: Monitors, monitor: Monitor) -> list[Alert]:
    found, after = _of_feedback(call, monitors, monitor) if monitor.on == "feedback" else _of_work(call, monitor)
    if after != monitor:
        monitors.save(after)
    alerts = (
        Alert(monitor.name, subject, message, due=time.time() if monitor.webhook else None)
        for subject, message in found.items()
    )
    return list(filter(monitors.add_alert, alerts))


def _of_work(call: Call, monitor: Monitor) -> tuple[dict[str, str], Monitor]:
    events = Journal(call.app.store).after(monitor.read, EVENTS_AT_ONCE)
    named = (event.payload.get("run_id") or event.payload.get("mission_id") for event in events)
    standings = [
        *filter(
            None, (Standing.of(call.app, one) for one in dict.fromkeys([*monitor.following, *filter(None, named)]))
        ),
        *(
            Standing(e.payload["job_id"], "", _JOB_STATES[e.event], e.payload["error"])
            for e in events
            if e.event in _JOB_STATES and not _speaks_for_itself(call, monitor, e.payload["subject"])
        ),
    ]
    watched = [
        one for one in standings if monitor.subject in ("", one.subject) and monitor.scenario in ("", one.scenario)
    ]
    found = {one.subject: f"{one.subject} {alarm}".strip() for one in watched if (alarm := one.alarm(monitor))}
    following = tuple(one.subject for one in watched if one.state in UNDER_WAY and one.subject not in found)
    return found, attrs.evolve(monitor, read=events[-1].seq if events else monitor.read, following=following)


def _speaks_for_itself(call: Call, monitor: Monitor, subject: str) -> bool:
    """A job's run or mission raises the alert, where it can."""
    own = Standing.of(call.app, subject) if subject and not monitor.subject else None
    return bool(own and own.alarm(monitor))


def _of_feedback(call: Call, monitors: Monitors, monitor: Monitor) -> tuple[dict[str, str], Monitor]:
    """What has raised one alert is not counted towards the next."""
    verdicts = Traces(call.app.store).latest_verdicts(monitor.read, FEEDBACK_WINDOW, monitor.app)
    if len(verdicts) < FEWEST_VERDICTS or _is_cooling(monitors.alerts(monitor.name, 1), monitor):
        return {}, monitor
    if (share := fmean(score < 0.5 for _, score in verdicts)) < monitor.threshold:
        return {}, monitor
    message = f"{share:.0%} of the latest {len(verdicts)} users to answer were unhappy"
    return {f"feedback-{verdicts[0][0]}": message}, attrs.evolve(monitor, read=verdicts[0][0])


def _is_cooling(alerts: list[Alert], monitor: Monitor) -> bool:
    return any(alert.at > now(days_ago=monitor.cooldown_hours / 24) for alert in alerts)


async def _act(call: Call, monitors: Monitors, monitor: Monitor, alert: Alert) -> str:
    """The cooldown also keeps a monitor from feeding on the jobs that it queues."""
    if _is_cooling([one for one in monitors.alerts(monitor.name, 1000) if one.action.startswith("task-")], monitor):
        return f"Nothing was queued, since something was in the last {monitor.cooldown_hours:g} hours."
    app, cases = call.app, call.app.runs_folder / "monitors" / f"{alert.id}.jsonl"
    try:
        with chdir(monitor.folder):
            if CASES in monitor.then:
                cases.parent.mkdir(parents=True, exist_ok=True)
                await app.operation("traces dataset").perform({"output": str(cases), "app": monitor.app or None}, call)
            queued = await app.operation("queue add").perform(queued_by(call, monitor.then, str(cases)), call)
    except (AutoctxError, OSError) as error:
        return f"Could not queue it: {redact(str(error))}"
    return str(unstructure(queued)["task_id"])


def beginning(call: Call, on: Condition, subject: str) -> tuple[int, tuple[str, ...]]:
    """Where a new monitor starts to read, and what it follows. What is over already is no news, unless it is named."""
    store = call.app.store
    if on == "feedback":
        return Traces(store).feedback_mark, ()
    running = [run.id for run in Runs(store).latest("", RUNS_LOOKED_AT) if run.state == "running"]
    running += (one.id for one in Missions(store).latest(RUNS_LOOKED_AT) if one.state == "running")
    return (0, ()) if subject else (Journal(store).latest, tuple(running))
