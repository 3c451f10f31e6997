"""Two simulations side by side, for `simulate` and for `analyze`."""

import attrs

from autocontext.analysis import Subject
from autocontext.app import App
from autocontext.operations import Result
from autocontext.promotion import Difference
from autocontext.records import Json, digest
from autocontext.simulate.records import Recipe, Report, Simulations, spell
from autocontext.simulate.running import Point, Runner
from autocontext.simulate.summing import by_run, tidy
from autocontext.text import aligned, bulleted, figure, one_line

SECONDS = 3600


@attrs.frozen
class Comparison(Result):
    status: str
    left: Json
    right: Json
    score_delta: float | None
    variable_deltas: dict[str, Json]
    dimension_deltas: dict[str, Difference]
    likely_drivers: tuple[str, ...]
    summary: str

    def render(self) -> str:
        rows = (
            (one_line(name, 50), f"{figure(d.left)} -> {figure(d.right)}", str(d))
            for name, d in self.dimension_deltas.items()
        )
        changes = ["{}: {left} -> {right}".format(name, **sides) for name, sides in self.variable_deltas.items()]
        parts = (
            self.summary,
            aligned(rows),
            bulleted("Changed", changes),
            bulleted("Likely drivers", self.likely_drivers),
        )
        return "\n\n".join(filter(None, parts))


def compare(app: App, *names: str) -> Comparison:
    (old, left), (new, right) = map(Simulations(app.store).completed, names)
    before, after = _measured(old), _measured(new)
    deltas = {name: Difference.of(rows, after[name]) for name, rows in before.items() if name in after}
    changes = {}
    for name in left.variables | right.variables:
        if (was := left.variables.get(name)) != (now := right.variables.get(name)):
            numeric = isinstance(was, int | float) and isinstance(now, int | float)
            changes[name] = {
                "left": was,
                "right": now,
                "delta": tidy((now or 0) - (was or 0)) if numeric else None,
            }
    main = next(iter(deltas.items()), None)
    return Comparison(
        status="completed",
        left=_side(left),
        right=_side(right),
        score_delta=deltas["score"].delta if old.spec.checks and new.spec.checks else None,
        variable_deltas=changes,
        dimension_deltas=deltas,
        likely_drivers=tuple(_drivers(old, new)) if main and main[1].beyond_noise else (),
        summary=f"From {left.name} ({left.id}) to {right.name} ({right.id}): "
        + ("{} changed by {}.".format(*main) if main else "they have no outcome in common."),
    )


def subject(app: App, name: str) -> Subject:
    recipe, report = Simulations(app.store).completed(name)
    assert report.summary is not None
    summary, player = report.summary, report.execution.get("player") or "its policy"
    best = f"The best point is {spell(summary.best_case.variables)}." if summary.best_case else ""
    telling = next(iter(summary.most_sensitive_variables), None)
    return Subject(
        id=report.id,
        headline=report.description,
        settings={
            **{name: str(value) for name, value in report.variables.items()},
            "rules": _rules(recipe),
            "player": player,
        },
        measures=_measured(recipe),
        findings=[*filter(None, [best]), *map(str, summary.sensitivity[:5]), *report.warnings],
        next_steps=[f"Check the real value of {telling}, which matters most."] if telling else [],
        explain=lambda other: _drivers(recipe, Simulations(app.store).completed(other)[0]),
    )


def _side(report: Report) -> Json:
    return {"name": report.name, "score": report.summary and report.summary.score, "variables": report.variables}


def _rules(recipe: Recipe) -> str:
    spec = recipe.spec
    return digest(
        [spec.max_steps, list(spec.state.items()), spec.actions, spec.events, spec.policy, spec.results, spec.checks]
    )[:8]


def _measured(recipe: Recipe, point: Point | None = None) -> dict[str, dict[str, float]]:
    """Worked out again, since that is cheaper than keeping every run."""
    runner, points = Runner(recipe.spec, recipe.seed, SECONDS), [point or {}]
    scripts = recipe.scripts[: recipe.runs]
    [values] = runner.enact(points, recipe.runs, scripts) if scripts else runner.values(points, recipe.runs)
    return {name: by_run(column, recipe.seed) for name, column in zip(runner.measures, values.T, strict=True)}


def _drivers(old: Recipe, new: Recipe) -> list[str]:
    """Each variable that differs is changed alone, with the same luck."""
    if old.scripts or new.scripts:
        return []
    (measure, before), *_ = _measured(old).items()
    usual = old.spec.variables
    changed = {
        n: v
        for n, v in new.spec.variables.items()
        if usual.get(n, v) != v and isinstance(v, str) == isinstance(usual[n], str)
    }
    effects = {name: Difference.of(before, _measured(old, {name: value})[measure]) for name, value in changed.items()}
    ranked = sorted(
        (name for name in effects if effects[name].beyond_noise), key=lambda name: -abs(effects[name].delta)
    )
    others = ["The rules differ too, and were not tried apart."] * (_rules(old) != _rules(new))
    return [*(f"{name} alone changes {measure} by {effects[name]}" for name in ranked), *others]
