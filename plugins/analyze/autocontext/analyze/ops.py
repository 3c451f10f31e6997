"""`analyze`. It calls no model."""

import math
from collections.abc import Collection, Mapping

import attrs

from autocontext import Offer
from autocontext.analysis import Subject
from autocontext.app import App
from autocontext.errors import InputError
from autocontext.operations import Call, Result, param
from autocontext.promotion import Difference, Estimate
from autocontext.text import aligned, bulleted, figure, one_line

SCALES = {"score": (0.0, 1.0), "tokens": (0.0, math.inf), "seconds": (0.0, math.inf)}


@attrs.frozen(kw_only=True)
class Analyze:
    id: str = param("What to interpret.", "", metavar="ID")
    left: str = param("Or what to compare: the earlier one.", "", metavar="ID")
    right: str = param("And the later one.", "", metavar="ID")
    type: str = param("run, simulation, investigation or mission. If not given, whichever has that id.", "")


@attrs.frozen
class Analysis(Result):
    id: str
    type: str
    headline: str
    measures: dict[str, Estimate]
    settings: dict[str, str]
    findings: tuple[str, ...]
    next_steps: tuple[str, ...]

    def render(self) -> str:
        facts = [*((name, str(found)) for name, found in self.measures.items()), *self.settings.items()]
        table = aligned((one_line(name, 40), one_line(value, 100)) for name, value in facts)
        parts = (
            f"{self.id}: {self.headline}",
            table,
            bulleted("Findings", self.findings),
            bulleted("Next", self.next_steps),
        )
        return "\n\n".join(filter(None, parts))


@attrs.frozen
class Change:
    setting: str
    left: str | None
    right: str | None

    def __str__(self) -> str:
        return f"{self.setting}: {' -> '.join(one_line(side or '(none)', 70) for side in (self.left, self.right))}"


@attrs.frozen
class Comparison(Result):
    left: str
    right: str
    type: str
    headline: str
    changes: tuple[Change, ...]
    measures: dict[str, Difference]
    likely_drivers: tuple[str, ...]
    next_steps: tuple[str, ...]

    def render(self) -> str:
        rows = (
            (one_line(name, 50), f"{figure(d.left)} -> {figure(d.right)}", str(d)) for name, d in self.measures.items()
        )
        lists = {
            "Changed": list(map(str, self.changes)),
            "Likely drivers": self.likely_drivers,
            "Next": self.next_steps,
        }
        heading = f"From {self.left} to {self.right}: {self.headline}"
        return "\n\n".join(filter(None, (heading, aligned(rows), *(bulleted(*pair) for pair in lists.items()))))


async def analyze(params: Analyze, call: Call) -> Analysis | Comparison:
    """Intervals are at 95%, each taken alone."""
    if bool(params.id) == bool(params.left) or bool(params.left) != bool(params.right):
        raise InputError("Give --id, or both --left and --right.")
    kind, first = _find(call.app, params.id or params.left, params.type)
    if params.right:
        return _compare(kind, first, _find(call.app, params.right, kind)[1])
    measures = {name: _estimate(name, rows) for name, rows in first.measures.items() if rows}
    lists = tuple(first.findings), tuple(first.next_steps)
    return Analysis(first.id, kind, first.headline, measures, _settings(first), *lists)


def _settings(subject: Subject) -> dict[str, str]:
    return {name: value for name, value in subject.settings.items() if value}


def _estimate(name: str, rows: Mapping[str, float]) -> Estimate:
    return _within(Estimate.of(rows.values()), *_scale(name, rows.values()))


def _difference(name: str, left: Mapping[str, float], right: Mapping[str, float]) -> Difference:
    least, most = _scale(name, [*left.values(), *right.values()])
    return _within(Difference.of(left, right), least - most, most - least)


def _scale(name: str, values: Collection[float]) -> tuple[float, float]:
    """What a measure can be. A simulation may use one of our names for something else."""
    if name in SCALES and SCALES[name][0] <= min(values) and max(values) <= SCALES[name][1]:
        return SCALES[name]
    return (0.0, 1.0) if set(values) <= {0, 1} else (-math.inf, math.inf)


def _within[Found: (Estimate, Difference)](found: Found, least: float, most: float) -> Found:
    if found.low is None or found.high is None:
        return found
    return attrs.evolve(found, low=max(found.low, least), high=min(found.high, most))


def _find(app: App, name: str, kind: str) -> tuple[str, Subject]:
    if kind:
        return kind.lower(), app.plugins.load(app.plugins.find("subjects", Offer, kind.lower()))(app, name)
    found, kinds = [], list(app.plugins.offers("subjects", Offer))
    for possible in kinds:
        try:
            found.append(_find(app, name, possible))
        except InputError:
            continue
    if len(found) != 1:
        among = " and a ".join(kind for kind, _ in found)
        raise InputError(
            f"{name} is both a {among}. Give --type." if found else f"No {', '.join(kinds)} is called {name!r}."
        )
    return found[0]


def _compare(kind: str, left: Subject, right: Subject) -> Comparison:
    before, after = _settings(left), _settings(right)
    every = (Change(name, before.get(name), after.get(name)) for name in before | after)
    changes = tuple(change for change in every if change.left != change.right)
    shared = (name for name, rows in left.measures.items() if rows and right.measures.get(name))
    measures = {name: _difference(name, left.measures[name], right.measures[name]) for name in shared}
    drivers: tuple[str, ...] = ()
    headline, advice = "They have no measure in common.", ""
    for name, main in list(measures.items())[:1]:
        headline = f"{name} changed by {main}."
        if main.beyond_noise:
            drivers = tuple(left.explain(right.id) if left.explain else ()) or _suspects(changes)
            advice = "Change one setting at a time to find the cause." * (len(changes) > 1 and not left.explain)
        elif main.beyond_noise is None:
            advice = "One value a side cannot tell a change from chance. Repeat both before you rely on it."
        elif main.low != main.high:
            advice = "Treat them as alike, or measure both on more rows: four times as many halve the interval."
        if kind == "run" and (ours := left.measures[name].keys()) != (theirs := right.measures[name].keys()):
            headline += f" They were scored on different rows ({len(ours & theirs):,} in common), which may explain it."
            advice = "To compare them fairly, score both on one file: autoctx apply runs/RUN/bundle.json --data FILE"
    next_steps = tuple(filter(None, (advice, *right.next_steps)))
    return Comparison(left.id, right.id, kind, headline, changes, measures, drivers, next_steps)


def _suspects(changes: tuple[Change, ...]) -> tuple[str, ...]:
    if len(changes) == 1:
        return (f"{changes[0].setting}, the only recorded difference.",)
    if changes:
        return (f"One or more of: {', '.join(change.setting for change in changes)}. They were not tried apart.",)
    return ("Nothing that was recorded differs. Look outside, as at the provider's model.",)
