"""`sandbox`: a copy of a scenario's knowledge, on which runs change nothing real."""

import secrets
import shutil

import attrs

from autocontext.calls import DEFAULT_MAX_COST, BatchOptions
from autocontext.errors import InputError
from autocontext.evolve import Report, Runs, run_share, task_named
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


@attrs.frozen(kw_only=True)
class Search(BatchOptions):
    sandbox: str = param("The sandbox.", positional=True)
    iterations: int = param("Generations to run.", 1, flags=("--iterations", "--generations"), minimum=1)


@attrs.frozen
class Standing(Result):
    sandbox: Sandbox
    status: str | None
    report: Report | None

    def render(self) -> str:
        return "\n".join(
            [self.sandbox.render(), self.report.headline if self.report else self.status or "It has not been run."]
        )


@attrs.frozen
class Learned(Result):
    text: str

    def render(self) -> str:
        return self.text or "It has learned nothing yet."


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


async def run(params: Search, call: Call) -> Report:
    """The scenario's own knowledge is left as it is."""
    given = {name: value for name, value in attrs.asdict(params).items() if value not in (None, "")}
    return await run_share(call, given | {"name": _named(call, params.sandbox)[0].scenario}, DEFAULT_MAX_COST)


async def status(params: Named, call: Call) -> Standing:
    found = _described(_named(call, params.sandbox)[0])
    last = Runs(call.app.store).get(found.last_run)
    return Standing(found, last.state if last else None, last.report if last else None)


async def playbook(params: Named, call: Call) -> Learned:
    return Learned(_named(call, params.sandbox)[0].playbook.text)


async def destroy(params: Named, call: Call) -> Sandboxes:
    """Its runs stay on record. This lists the sandboxes that are left."""
    for library in _named(call, params.sandbox):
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


def _named(call: Call, sandbox: str) -> list[Library]:
    if not (found := _trials(call, checked_name(sandbox, "A sandbox's id"))):
        raise InputError(f"There is no sandbox {sandbox!r}.")
    return found


def _trials(call: Call, pattern: str) -> list[Library]:
    root = call.app.settings.knowledge_folder.resolve()
    folders = sorted(root.glob(f"_trials/{TRIAL}{pattern}/[!_.]*/"))
    return [Library(call.app, folder.name, folder.parent.name) for folder in folders if folder.resolve() == folder]


def _described(library: Library) -> Sandbox:
    run = Runs(library.app.store).last(library.scenario, library.environment)
    return Sandbox(
        library.environment.removeprefix(TRIAL), library.scenario, str(library.folder), run.id if run else ""
    )
