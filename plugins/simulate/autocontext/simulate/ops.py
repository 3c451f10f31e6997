"""`simulate`."""

import asyncio
import itertools
import re
import secrets
from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np

from autocontext.artifacts import Artifacts
from autocontext.calls import BatchOptions, Ceiling, RoleModel, Roles, Session
from autocontext.errors import CallError, InputError
from autocontext.knowledge import checked_name
from autocontext.operations import Call, Result, param
from autocontext.records import Json, digest
from autocontext.simulate import exporting, specs, sweeps
from autocontext.simulate.comparing import Comparison, compare
from autocontext.simulate.records import SCHEMA, Recipe, Report, Simulations
from autocontext.simulate.running import Point, Runner, Values
from autocontext.simulate.summing import points_of, summed
from autocontext.text import count, normalise
from autocontext.worlds import MOST_PLAYED_STEPS, Simulation, SpecError

USUAL_RUNS, SWEPT_RUNS, PLAYED_RUNS = 1000, 100, 10
RUNS_A_PART = 20_000
SAVED = "_simulations"
_WRITERS = {
    "json": exporting.as_json,
    "csv": exporting.as_csv,
    "markdown": exporting.as_markdown,
    "html": exporting.as_page,
}


@attrs.frozen(kw_only=True)
class Simulate(BatchOptions):
    description: str = param("What to simulate. A model writes the spec.", "", flags=("-d", "--description"))
    spec: Path | None = param("Or a spec to run, with no model.", None)
    sweep: tuple[str, ...] = param("NAME=1:5:1, NAME=a,b,c or NAME=log:0.1:10:5. Repeatable.", (), metavar="RANGE")
    variables: tuple[str, ...] = param("NAME=VALUE, in place of the spec's. Repeatable.", (), metavar="SETTING")
    runs: int | None = param("At each point. If not given: 1,000, or 100 in a sweep.", None, minimum=1, maximum=10**6)
    max_steps: int | None = param("In place of the spec's.", None, minimum=1, maximum=10**6)
    seed: int | None = param("Of the random draws; 0 if not given.", None)
    agent: bool = param("Have the model take the decisions, in place of the policy: 10 runs if not given.", False)
    name: str = param("What to call it.", "", flags=("--save-as", "--name"), metavar="NAME")
    max_seconds: float = param("It is refused as soon as it looks like taking longer.", 300.0, minimum=1)
    replay: str = param("Or run an earlier one again.", "", metavar="ID")
    compare_left: str = param("Or compare this one", "", metavar="ID")
    compare_right: str = param("with this one.", "", metavar="ID")
    export: str = param("Or print an earlier one.", "", metavar="ID")
    format: Literal["json", "csv", "markdown", "html"] = param("For --export.", "json")


@attrs.frozen
class Exported(Result):
    content: str

    def render(self) -> str:
        return self.content.removesuffix("\n")


async def simulate(params: Simulate, call: Call) -> Report | Comparison | Exported:
    """The figures are computed from the spec, and are only as true as its assumptions. Exits with 1 if a run
    failed."""
    modes = params.description.strip(), params.spec, params.replay, params.compare_left, params.export
    if sum(map(bool, modes)) != 1 or bool(params.compare_left) != bool(params.compare_right):
        raise InputError("Give one of -d, --spec, --replay, --export, or --compare-left with --compare-right.")
    if params.format != "json" and not params.export:
        raise InputError("--format is for --export.")
    if params.export:
        return Exported(_WRITERS[params.format](Simulations(call.app.store).completed(params.export)[1]))
    if params.compare_left:
        return compare(call.app, params.compare_left, params.compare_right)
    async with Session(call, concurrency=params.concurrency, fresh=True) as session:
        return await _Work(params, call, session).report()


@attrs.define
class _Work:
    params: Simulate
    call: Call
    session: Session
    warnings: list[str] = attrs.Factory(list)
    places: dict[str, str] = attrs.Factory(dict)
    player: str | None = None

    async def report(self) -> Report:
        params, store = self.params, Simulations(self.call.app.store)
        earlier, original = store.completed(params.replay) if params.replay else (None, None)
        name = checked_name(params.name or (original.name if original else self._usual_name()), "A name")
        recipe = await self._recipe(name, earlier)
        name = f"{name[:50]}_changed" if original and recipe != earlier and not params.name else name
        if original and recipe == earlier:
            self.player, self.warnings = original.execution.get("player"), list(original.warnings)
        runner, found = Runner(recipe.spec, recipe.seed, params.max_seconds), dict[str, Any](status="completed")
        try:
            if params.agent:
                recipe = await self._played(recipe, runner)
            found["summary"], found["sweep"] = summed(recipe, runner, await self._values(recipe, runner))
            self.warnings += [
                f"The check {goal!r} left 0 to 1, and was cut to that." for goal in sorted(runner.clipped)
            ]
        except SpecError as error:
            found = {"status": "failed", "error": str(error)}
        if original and original.summary and (summary := found.get("summary")):
            before, same = (
                original.summary.score,
                (summary.outcomes, found["sweep"]) == (original.summary.outcomes, original.sweep),
            )
            found |= {
                "replay_of": original.id,
                "original_score": before,
                "identical": same if recipe == earlier else None,
            }
            found["score_delta"] = None if before is None else summary.score - before
        report = self._written(name, recipe, found)
        store.add(recipe, report)
        return report

    def _usual_name(self) -> str:
        if path := self.params.spec:
            text = path.absolute().parent.name if path.stem.startswith("spec") else path.stem
        else:
            text = normalise(self.params.description).removeprefix("simulate ")
        return "_".join(re.findall(r"[^\W_]+", text)[:5])[:48] or "simulation"

    async def _recipe(self, name: str, earlier: Recipe | None) -> Recipe:
        params = self.params
        swept, fixed = sweeps.assignments(params.sweep), sweeps.assignments(params.variables)
        spec = earlier.spec if earlier else await self._spec(name, [*swept, *fixed])
        variables = spec.variables | sweeps.settings(fixed, spec.variables)
        spec = attrs.evolve(spec, variables=variables, max_steps=params.max_steps or spec.max_steps)
        sweep = sweeps.dimensions(swept, spec.variables)
        self.warnings += [
            f"The variable {idle} is not used, so it changes nothing." for idle in sorted(specs.unused(spec))
        ]
        if earlier:
            recipe = Recipe(
                spec,
                sweep or earlier.sweep,
                params.runs or earlier.runs,
                earlier.seed if params.seed is None else params.seed,
                earlier.scripts,
            )
            if earlier.scripts and recipe != earlier and not params.agent:
                raise InputError("A model played that one, so with other settings it must play again. Add --agent.")
            return recipe
        if spec.actions and not (spec.policy or params.agent):
            raise InputError("The spec has actions, but no policy to choose among them. Add one, or give --agent.")
        usual = PLAYED_RUNS if params.agent else SWEPT_RUNS if sweep else USUAL_RUNS
        return Recipe(spec, sweep, params.runs or usual, params.seed or 0)

    async def _spec(self, name: str, wanted: list[str]) -> Simulation:
        params, folder = self.params, self.call.app.settings.knowledge_folder
        if params.spec:
            self.places["spec_path"] = str(params.spec)
            return specs.read_spec(params.spec)
        model = await self._model("architect")
        self.call.listener.say(f"{model.ref} writes the spec. The ceiling is {self.session.budget.ceiling}.")
        if model.route.backend.stand_in:
            self.warnings.append("A stand-in was named, so this is a placeholder that does not model your question.")
            spec = specs.placeholder(params.description, wanted)
        else:
            self.warnings.append("A model wrote this spec. Read it before you rely on its figures.")
            attempts = itertools.count(1)
            self.session.on_call = lambda: self.call.listener.say(f"Checking draft {next(attempts)}.")
            try:
                spec = await specs.drafted(model, params.description, wanted, played=params.agent)
            except CallError as error:
                raise CallError(
                    f"{error} Use a stronger model, or --spec with an edited copy of {specs.EXAMPLE}"
                ) from error
            self.session.on_call = lambda: None
        # An earlier spec of this name may have the user's edits in it.
        names = (f"{SAVED}/{name}/spec{f'-{number}' * (number > 1)}.yaml" for number in range(1, 10**6))
        free = next(file for file in names if not (folder / file).exists())
        self.places["spec_path"] = str(Artifacts(folder, self.call.app.bus).write(free, specs.spelt(spec)))
        self.call.listener.say(f"Saved {self.places['spec_path']}. After editing it, run it with --spec.")
        return spec

    async def _model(self, role: str) -> RoleModel:
        route = await Roles(self.call.app, self.params).route(role)
        model = await self.session.model(role, route, self.params.max_tokens, measured=role == "competitor")
        self.session.budget.ceiling = Ceiling.of(self.params.max_calls, self.params.max_cost, [model])
        return model

    async def _played(self, recipe: Recipe, runner: Runner) -> Recipe:
        spec, points = recipe.spec, points_of(recipe.sweep)
        if not spec.actions or spec.max_steps > MOST_PLAYED_STEPS:
            raise InputError(f"For --agent, a spec needs actions, and may have {MOST_PLAYED_STEPS} steps at most.")
        model, calls = await self._model("competitor"), len(points) * recipe.runs * spec.max_steps
        if calls > (ceiling := self.session.budget.ceiling).calls - self.session.budget.calls:
            raise InputError(f"That may take {calls:,} calls, and the ceiling is {ceiling}. Raise --max-calls.")
        self.call.listener.say(f"{model.ref} plays, in up to {count(calls, 'call')}. The ceiling is {ceiling}.")
        self.session.on_call = lambda: self.call.listener.progress(self.session.budget.calls, calls, "playing")
        self.player = str(model.ref)
        self.warnings += ["A stand-in played, not a model."] * model.route.backend.stand_in
        scripts = await runner.play(points, recipe.runs, model, model.most_concurrency)
        known = [action in spec.actions for script in scripts for action, *_ in script]
        if not any(known):
            raise SpecError(f"{model.ref} never chose one of the actions")
        self.warnings += [f"{known.count(False):,} of the model's {len(known):,} replies were no action."] * (
            not all(known)
        )
        return attrs.evolve(recipe, scripts=tuple(scripts))

    async def _values(self, recipe: Recipe, runner: Runner) -> Values:
        points = points_of(recipe.sweep)
        if recipe.scripts:
            return runner.enact(points, recipe.runs, recipe.scripts)

        async def part(chosen: range) -> Json:
            try:
                values = await self._filled(runner, points[chosen.start : chosen.stop], recipe.runs)
            except SpecError as error:
                return {"error": str(error)}
            return {"values": b64encode(values.tobytes()).decode(), "clipped": sorted(runner.clipped)}

        # Each worker would have a model draft a spec of its own.
        shared = 0 if self.params.description else len(points)
        if not (
            parts := await self.session.crew.share_out(shared, RUNS_A_PART // recipe.runs + 1, digest(recipe), part)
        ):
            return await self._filled(runner, points, recipe.runs)
        for failed in (one for one in parts if "error" in one):
            raise SpecError(failed["error"])
        runner.clipped.update(goal for one in parts for goal in one["clipped"])
        return np.frombuffer(b"".join(b64decode(one["values"]) for one in parts)).reshape(len(points), recipe.runs, -1)

    async def _filled(self, runner: Runner, points: Sequence[Point], runs: int) -> Values:
        work = runner.filling(points, runs)
        while isinstance(found := next(work), int):
            self.call.listener.progress(found, len(points) * runs, "simulating")
            await asyncio.sleep(0)  # Lets it be cancelled.
        return found

    def _written(self, name: str, recipe: Recipe, found: dict[str, Any]) -> Report:
        app, id, spec, bill = self.call.app, f"sim_{secrets.token_hex(6)}", recipe.spec, self.session.bill()
        files = {"report_path": ("report.json", "json")}
        if "summary" in found:
            files |= {"page_path": ("report.html", "html"), "table_path": ("results.csv", "csv")}
        folder = app.runs_folder / "simulations" / id
        execution = {"runs": recipe.runs, "max_steps": spec.max_steps, "sweep": bool(recipe.sweep), "seed": recipe.seed}
        report = Report(
            id=id,
            name=name,
            description=spec.description,
            assumptions=spec.assumptions,
            variables=spec.variables,
            execution=execution | {"player": self.player, "calls": bill.calls, "cost_usd": bill.cost_usd},
            artifacts={
                "scenario_dir": str(folder),
                **self.places,
                **{k: str(folder / f) for k, (f, _) in files.items()},
            },
            warnings=tuple(dict.fromkeys(self.warnings)),
            **found,
        )
        app.store.open(SCHEMA)
        for file, kind in files.values():
            app.artifacts.write(f"simulations/{id}/{file}", _WRITERS[kind](report))
        return report
