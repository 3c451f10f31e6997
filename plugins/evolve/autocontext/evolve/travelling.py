"""How a search goes to another machine's worker, and how its run comes home."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autocontext.app import App
from autocontext.errors import InputError
from autocontext.evolve.drafting import name_for
from autocontext.evolve.homecoming import adopt
from autocontext.evolve.naming import scenario_named
from autocontext.evolve.options import Solve
from autocontext.evolve.runs import Runs
from autocontext.evolve.scoring import is_function
from autocontext.evolve.userfunctions import source_files
from autocontext.knowledge import Library, is_bundle_path
from autocontext.promotion import PRODUCTION
from autocontext.records import Json, unstructure
from autocontext.travel import Courier, Luggage

_OF_RUNS = "run_id IN (SELECT id FROM whole.evolve_runs WHERE scenario = ?)"
_OF_CANDIDATES = "{0} IN (SELECT {1} FROM whole.promotion_candidates WHERE scenario = ?)"
_ROWS = {
    **dict.fromkeys(("evolve_runs", "evolve_searched", "promotion_candidates"), "scenario = ?"),
    **dict.fromkeys(("knowledge_versions", "knowledge_feedback"), "scenario = ?"),
    **dict.fromkeys(("evolve_jobs", "evolve_generations", "evolve_changes", "promotion_claims"), _OF_RUNS),
    **dict.fromkeys(("promotion_evaluations", "promotion_history"), _OF_CANDIDATES.format("candidate", "id")),
    "promotion_payloads": _OF_CANDIDATES.format("payload_hash", "payload_hash"),
}
_SAVED = "_custom_scenarios"


class ScenarioCourier(Courier):
    """For what reads a scenario: its rows in the store, its knowledge, its files and the code that it runs."""

    @property
    def scenario(self) -> str:
        given = self._given("name") or self._given("scenario")
        return run.scenario if (run := Runs(self.app.store).get(given)) else given

    def pinned(self, job_id: str) -> Json:
        for barred in filter(self._given, ("output_dir", "sandbox")):
            raise InputError(f"A job that is queued takes no --{barred.replace('_', '-')}.")
        return (
            {"name": os.path.relpath(self.scenario) if Path(self.scenario).is_absolute() else self.scenario}
            if self._given("name")
            else {}
        )

    async def needs(self) -> Luggage:
        name, runs, knowledge = self.scenario, Runs(self.app.store), self.app.settings.knowledge_folder
        recipe = runs.recipe(run) if name and (run := runs.last(name)) else None
        files = [Path(given.partition("=")[2]) for given in self._given("components")]
        files += filter(None, (recipe.data, recipe.sealed, recipe.must_pass, recipe.rubric)) if recipe else []
        for holder in (self.params, *([recipe.task] if recipe else [])):
            named = [getattr(holder, field, "") for field in ("program", "command", "app")]
            if any(named) or is_function(getattr(holder, "scorer", "")):
                files += source_files(self.app.settings.root)
        if not name or is_bundle_path(name):
            return Luggage([*files, *([Path(name)] if name else [])])
        shared = {"promotion_sealed_uses": ["1"], "knowledge_heirlooms": ["1"]}
        return Luggage(
            [*files, Library(self.app, name, PRODUCTION).folder, knowledge / _SAVED / name], self._rows | shared
        )

    async def arrive(self, moved: Callable[[Path], Path]) -> None:
        runs = Runs(self.app.store)
        for run in runs.latest(self.scenario, -1) if self.scenario else ():
            recipe = runs.recipe(run)
            paths = {
                name: moved(path)
                for name in ("data", "sealed", "must_pass", "rubric")
                if (path := getattr(recipe, name))
            }
            runs.relocate(run, paths)

    @property
    def _rows(self) -> dict[str, list[str]]:
        return {table: [where, self.scenario] for table, where in _ROWS.items()}

    def _given(self, name: str) -> Any:
        return getattr(self.params, name, "")


class RunCourier(ScenarioCourier):
    """For what makes runs."""

    async def yields(self) -> Luggage:
        folders = [self.app.runs_folder / run.id for run in Runs(self.app.store).latest(self.scenario, -1)]
        return Luggage([*folders, self.app.settings.knowledge_folder / _SAVED / self.scenario], self._rows)

    async def deliver(self, there: App, result: Json) -> Json:
        for run in reversed(Runs(there.store).latest(self.scenario, -1)):
            if run.report and (report := adopt(self.app, there, run)) and result.get("run_id") == run.id:
                result = unstructure(report)
        return result


class SearchCourier(RunCourier):
    """For `solve`, `run` and `shrink`. A copy starts afresh, and its ledger answers up to where it had come."""

    @property
    def subject(self) -> str:
        return str(self.params.run_id)

    def pinned(self, job_id: str) -> Json:
        params = self.params
        pins = super().pinned(job_id) | {"run_id": params.run_id or job_id.replace("task", "run")}
        if Runs(self.app.store).get(pins["run_id"]):
            raise InputError(f"Run {params.run_id} exists. Use another id.")
        if not isinstance(params, Solve):
            return pins | {"name": scenario_named(self.call, self.scenario)}
        named = (given.partition("=") for given in params.components)
        files = [f"{name}={path and os.path.relpath(path)}" for name, _, path in named]
        return pins | {"name": name_for(params, Runs(self.app.store)), "components": files}

    def again(self) -> tuple[str, Json] | None:
        params = self.params
        arguments = {"run_id": params.run_id, "max_calls": params.max_calls, "max_cost": params.max_cost}
        return ("resume", arguments) if Runs(self.app.store).get(params.run_id) else None
