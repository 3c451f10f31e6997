"""`import-package`. A package is a stranger's: nothing in it is run, and only the knowledge folder is written."""

import json
import re
from pathlib import Path
from typing import Literal

import attrs

from autocontext.artifacts import Artifacts
from autocontext.compaction import deduplicate
from autocontext.errors import InputError
from autocontext.evolve import Runs, Whole
from autocontext.files import read_text
from autocontext.knowledge import Bundle, Library, Package, Playbook, Task, fenced, skill_of
from autocontext.operations import Call, Result, param
from autocontext.records import digest, dumps, structure, unstructure
from autocontext.scenarios.catalogue import DATASET, SAVED, names, saved_folder, spec_of, task_of, usable
from autocontext.scenarios.ops.creating import save
from autocontext.text import aligned

Conflict = Literal["merge", "overwrite", "skip"]
MOST_HARNESSES = 100


@attrs.frozen(kw_only=True)
class Import:
    path: Path | None = param("The package.", None, positional=True, local_only=True)
    file: Path | None = param("The package, as an option.", None, local_only=True)
    package: str = param("Or its JSON.", "", metavar="JSON")
    scenario: str = param("Import it under this name.", "", metavar="NAME")
    conflict: Conflict = param("What to do where you have knowledge already.", "merge")


@attrs.frozen
class Imported(Result):
    scenario_name: str
    scenario_written: bool
    playbook_written: bool
    hints_written: bool
    skill_written: bool
    harness_written: tuple[str, ...]
    harness_skipped: tuple[str, ...]
    conflict_policy: str
    runnable: bool
    """Whether a scenario of that name is here."""

    def render(self) -> str:
        parts = {name: getattr(self, f"{name}_written") for name in ("scenario", "playbook", "hints", "skill")}
        rows = [(name.title(), "written" if written else "left as it was") for name, written in parts.items()]
        rows += [("Harness", f"{name} is saved, and is never run") for name in self.harness_written]
        command = "run" if self.runnable else "solve GOAL --data FILE --name"
        advice = f"Its playbook is not active until it wins here: autoctx {command} {self.scenario_name}"
        return f"{aligned(rows)}\n\n{advice}"


async def import_package(params: Import, call: Call) -> Imported:
    """`overwrite` replaces what you have. `merge` adds the hints to yours, and `skip` does not; both keep your
    playbook, scenario and harness files. A file that is replaced is kept beside the playbook's versions."""
    package, source = _read(params)
    library, replaces = Library(call.app, params.scenario or package.scenario_name), params.conflict == "overwrite"
    if len(package.harness) > MOST_HARNESSES or not all(
        re.fullmatch(r"\w[\w-]{0,63}", name) for name in package.harness
    ):
        raise InputError(f"{source} has a harness whose name is not a plain one, or over {MOST_HARNESSES} of them.")
    try:
        scenario = _scenario(package, library.scenario)
    except ValueError as error:
        raise InputError(f"{source} cannot be imported: {error}.") from error
    known = library.scenario in names(call.app)
    saves = scenario is not None and (not known or (replaces and (saved_folder(call.app) / library.scenario).is_dir()))
    if scenario and saves:
        _save(call, library, scenario)
    playbook, hints, own_hints = _playbook(package), package.hints.strip(), library.read("hints.md").strip()
    if own_hints and not replaces:
        hints = f"{own_hints}\n\n{hints}" if params.conflict == "merge" and hints not in own_hints else ""
    takes_playbook = not playbook.is_empty and (replaces or library.playbook.is_empty)
    skill = skill_of(library.scenario, package.description or library.scenario, playbook.text)
    files = {
        "playbook.md": playbook.text * takes_playbook,
        "SKILL.md": skill * takes_playbook,
        "hints.md": hints and hints + "\n",
    }
    written = tuple(
        name for name in package.harness if replaces or not (library.folder / f"harness/{name}.py").exists()
    )
    for name, text in (files | {f"harness/{name}.py": package.harness[name] for name in written}).items():
        if text:
            _set_aside(library, name, library.read(name), text)
            library.write(name, text)
    skipped = tuple(name for name in package.harness if name not in written)
    runnable = known or saves or bool(Runs(call.app.store).last(library.scenario))
    return Imported(
        library.scenario,
        saves,
        takes_playbook,
        bool(hints),
        takes_playbook,
        written,
        skipped,
        params.conflict,
        runnable,
    )


def _read(params: Import) -> tuple[Package, str]:
    if bool(path := params.path or params.file) == bool(params.package):
        raise InputError("Name the package's file, as --file FILE.")
    text, source = (read_text(path), str(path)) if path else (params.package, "The package")
    try:
        found = json.loads(text)
        json.dumps(found, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from error
    if not (isinstance(found, dict) and "items" in found and "format" in found):
        return Package.of(found, source), source
    bundle = Bundle.loads(text, source)
    whole = {"task": unstructure(bundle.task)} if bundle.task.kind else None
    name = bundle.task.name
    return Package(scenario_name=name, playbook=Playbook.of(name, bundle.context).text, autoctx=whole), source


def _scenario(package: Package, name: str) -> Task | Whole | None:
    if package.autoctx:
        task = structure(package.autoctx.get("task"), Task)
        return (
            task_of(name, spec_of(json.loads(task.spec)))
            if task.kind
            else usable(structure(package.autoctx, Whole), name)
        )
    return task_of(name, spec_of(unstructure(package))) if package.task_prompt and package.judge_rubric else None


def _save(call: Call, library: Library, scenario: Task | Whole) -> None:
    folder, root = saved_folder(call.app) / library.scenario, call.app.settings.knowledge_folder
    for old in (*folder.glob("*spec.json"), *folder.glob("spec.yaml"), *folder.glob(DATASET)):
        if old.resolve().is_relative_to(root.resolve()):
            _set_aside(library, old.name, read_text(old), "")
            old.unlink()
    if isinstance(scenario, Task):
        save(call, scenario)
    else:
        Artifacts(root, call.app.bus).write(f"{SAVED}/{library.scenario}/{DATASET}", dumps(scenario))


def _set_aside(library: Library, name: str, old: str, new: str) -> None:
    if old.strip() and old.strip() not in new:
        library.write(f"playbook_versions/before-import-{digest(old)[:6]}-{Path(name).name}.txt", old)


def _playbook(package: Package) -> Playbook:
    """With the lessons and the strategy, which other tools keep apart from it."""
    text = "" if Playbook(package.playbook).is_empty else package.playbook.rstrip() + "\n"
    present = deduplicate(Playbook(text).lessons)
    if lessons := deduplicate([*present, *package.lessons])[len(present) :]:
        text += "\n## Lessons\n\n" + "".join(f"- {' '.join(lesson.split())}\n" for lesson in lessons)
    if package.best_strategy and not package.autoctx:
        text += f"\n## Strategy\n\n{fenced(json.dumps(package.best_strategy, indent=2))}\n"
    return Playbook(text.lstrip())
