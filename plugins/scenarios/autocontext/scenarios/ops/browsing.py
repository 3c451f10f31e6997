"""`scenario list` and `scenario show`."""

import json

import attrs

from autocontext.errors import InputError
from autocontext.evolve import Runs, task_named
from autocontext.judge import DEFAULT_RUBRIC, Assignment, Rubric
from autocontext.knowledge import Library, Task
from autocontext.operations import Call, Result, param
from autocontext.records import Json, loads
from autocontext.scenarios.catalogue import names
from autocontext.scenarios.games import Game
from autocontext.scenarios.tasks import AgentTask
from autocontext.text import aligned, one_line


@attrs.frozen
class Which:
    name: str = param("The scenario.", positional=True)


@attrs.frozen
class Among:
    family: str = param("Only this family's.", "", metavar="NAME")


@attrs.frozen
class Listed:
    name: str
    family: str
    description: str


@attrs.frozen
class Scenarios(Result):
    scenarios: tuple[Listed, ...]

    def render(self) -> str:
        return aligned((one.name, one.family, one_line(one.description, 80)) for one in self.scenarios)


@attrs.frozen
class Scenario(Result):
    name: str
    family: str
    description: str
    strategy_interface: str
    evaluation_criteria: str
    spec: Json
    assignment: Assignment | None
    """What `judge --scenario` goes by."""

    def render(self) -> str:
        parts = f"{self.name} ({self.family})", self.description, self.strategy_interface, self.evaluation_criteria
        return "\n\n".join(filter(None, parts))


async def list_all(params: Among, call: Call) -> Scenarios:
    def listed(name: str) -> Listed:
        try:
            task = task_named(call.app, name)
        except InputError as error:
            return Listed(name, "broken", str(error))
        return Listed(name, _family(task), task.goal)

    found = map(listed, sorted({*names(call.app), *Runs(call.app.store).scenarios()}))
    return Scenarios(tuple(one for one in found if params.family in ("", one.family)))


async def show(params: Which, call: Call) -> Scenario:
    task = task_named(call.app, params.name)
    feedback, assignment = Library(call.app, task.name).calibration(), None
    if task.kind == "agent_task":
        assignment = loads(task.spec, AgentTask).assignment(feedback)
    elif not task.kind:
        assignment = Assignment(task.goal, Rubric(task.rubric or DEFAULT_RUBRIC, calibration=feedback))
    interface = loads(task.spec, Game).interface if task.kind == "game" else ""
    return Scenario(
        task.name, _family(task), task.goal, interface, task.rubric, json.loads(task.spec or "{}"), assignment
    )


def _family(task: Task) -> str:
    return str(json.loads(task.spec)["family"]) if task.kind == "world" else task.kind or "data"
