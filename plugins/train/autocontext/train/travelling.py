"""How a training goes to another machine's worker, and its model comes home."""

from pathlib import Path

from autocontext.app import App
from autocontext.evolve import RunCourier, Runs, Teacher
from autocontext.promotion import Registry
from autocontext.records import Json, unstructure
from autocontext.train.ops import MODELS
from autocontext.train.syllabus import Syllabus
from autocontext.travel import Luggage


class TrainingCourier(RunCourier):
    def pinned(self, job_id: str) -> Json:
        if not self.params.dataset:
            Syllabus.of(None, Teacher.of(self.call, self.scenario), private=self.params.include_private)
        return super().pinned(job_id)

    def stage(self) -> str:
        return " ".join(sorted(file.name for file in self._models.glob("*/checkpoints/*")))

    async def yields(self) -> Luggage:
        return await super().yields() + Luggage([self._models])

    async def deliver(self, there: App, result: Json) -> Json:
        runs, registry, theirs = Runs(self.app.store), Registry(self.app.store), Registry(there.store)
        await super().deliver(there, {})
        runs.absorb_searched(Runs(there.store), self.scenario)
        if result["gate"]:
            run = runs.find(result["gate"]["run_id"])
            return result | {"gate": unstructure(run.report), "candidate": run.finalist}
        if not result["candidate"]:
            return result
        one = theirs.get(result["candidate"])
        kept = registry.register(
            one.scenario, one.environment, theirs.payload(one), one.provenance, one.identity.context
        )
        return result | {"candidate": kept.id}

    @property
    def _models(self) -> Path:
        return self.app.runs_folder / MODELS
