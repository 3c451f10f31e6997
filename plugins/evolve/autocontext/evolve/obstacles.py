"""What can happen in the registry while a run is under way, to bar a finalist that has won."""

from autocontext.evolve.job import Job
from autocontext.knowledge import Shelf
from autocontext.promotion import Registry


def obstacle(registry: Registry, job: Job, baseline: str, finalist: str) -> str:
    shelf = Shelf(registry)
    before, after = (shelf.bundle(registry.get(side)).context for side in (baseline, finalist))
    # Where only the model is new, that the context was withdrawn on another says nothing against it.
    model = job.models["competitor"].with_effort if after == before else ""
    if twin := shelf.barred_twin(job.task.name, after, model):
        return f"it says the same as candidate {twin.id}, which is disabled or in quarantine"
    active = registry.standing(job.task.name, job.environment)
    if active and active.id not in (baseline, job.displaces, finalist):
        return "another run has since replaced the context that it beat"
    return ""
