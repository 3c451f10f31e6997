"""`sandbox`: a copy of a scenario's knowledge, on which runs change nothing real."""

import secrets
import shutil

import attrs

from autocontext.errors import InputError
from autocontext.evolve import Runs, task_named
from autocontext.knowledge import TRIAL, Library, Shelf, checked_name
from autocontext.operations import Call, Nothing, Result, param
from autocontext.promotion import Registry
from autocontext.text import aligned


@attrs.frozen
class Which:
    scenario: str = param("The scenario.", positional=True)


@attrs.frozen
class Named:
    sandbox: str = param("Its id.", positional=True)


@attrs.frozen
class Sandbox(Result):
    sandbox_id: str
    scenario: str
    path: str
    last_run: str

    def render(self) -> str:
        return f"Made {self.path}. Next: autoctx run {self.scenario} --sandbox {self.sandbox_id}"


@attrs.frozen
class Sandboxes(Result):
    sandboxes: tuple[Sandbox, ...]

    def render(self) -> str:
        return (
            aligned((one.sandbox_id, one.scenario, one.last_run, one.path) for one in self.sandboxes)
            or "There is none."
        )


async def create(params: Which, call: Call) -> Sandbox:
    real = Library.find(call.app, task_named(call.app, params.scenario).name)
    copy = empty_trial(call, real.scenario)
    for name in ("playbook.md", "hints.md"):
        if text := real.read(name):
            copy.write(name, text)
    shelf = Shelf(registry := Registry(call.app.store))
    if active := registry.active(real.scenario, real.environment):
        registry.activate(
            shelf.keep(shelf.bundle(active), copy.environment, active.provenance), f"a copy of {active.id}"
        )
    return _described(copy)


async def list_all(params: Nothing, call: Call) -> Sandboxes:
    return Sandboxes(tuple(map(_described, _trials(call, "*"))))


async def destroy(params: Named, call: Call) -> Sandboxes:
    """Its runs stay on record. This lists the sandboxes that are left."""
    if not (found := _trials(call, checked_name(params.sandbox, "A sandbox's id"))):
        raise InputError(f"There is no sandbox {params.sandbox!r}.")
    for library in found:
        discard(library)
        call.listener.say(f"Deleted {library.folder}.")
    return await list_all(Nothing(), call)


def empty_trial(call: Call, scenario: str) -> Library:
    library = Library(call.app, scenario, f"{TRIAL}{secrets.token_hex(4)}")
    library.folder.mkdir(parents=True)
    return library


def discard(library: Library) -> None:
    Registry(library.app.store).retire(library.scenario, library.environment, "its sandbox was destroyed")
    shutil.rmtree(library.folder.parent)


def _trials(call: Call, pattern: str) -> list[Library]:
    root = call.app.settings.knowledge_folder.resolve()
    folders = sorted(root.glob(f"_trials/{TRIAL}{pattern}/[!_.]*/"))
    return [Library(call.app, folder.name, folder.parent.name) for folder in folders if folder.resolve() == folder]


def _described(library: Library) -> Sandbox:
    run = Runs(library.app.store).last(library.scenario, library.environment)
    return Sandbox(
        library.environment.removeprefix(TRIAL), library.scenario, str(library.folder), run.id if run else ""
    )
