"""What can happen in the registry while a run is under way, to bar a finalist that has won."""

from autocontext.evolve.job import Job
from autocontext.knowledge import Shelf
from autocontext.promotion import Registry


def obstacle(registry: Registry, job: Job, baseline: str, finalist: str) -> str:
    shelf = Shelf(registry)
    if twin := shelf.barred_twin(job.task.name, shelf.bundle(registry.get(finalist)).context):
        return f"it says the same as candidate {twin.id}, which is disabled or in quarantine"
    active = registry.standing(job.task.name, job.environment)
    if active and active.id not in (baseline, job.displaces, finalist):
        return "another run has since replaced the context that it beat"
    return ""
