"""`init` and `capabilities`."""

import json
import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

import attrs

from autocontext import Backend, Effect, Offer, Op
from autocontext.calls import Directory
from autocontext.errors import InputError
from autocontext.files import read_bytes, read_text, write_atomically
from autocontext.operations import Call, Nothing, Result, param
from autocontext.records import unstructure
from autocontext.settings import PROJECT_FILE

OPENING, CLOSING = "<!-- autoctx:start -->", "<!-- autoctx:end -->"
GUIDE = """\
## autoctx

Prompts here are changed by measurement, not by hand. Every command takes `--json`.

1. `autoctx solve "GOAL" --name NAME --data FILE --prompt FILE --dry-run` shows the plan and its cost.
2. Without `--dry-run` it searches, and promotes only what wins on rows it never saw. This spends money.
3. `autoctx show NAME --best` shows the result, and `autoctx export NAME --output NAME.bundle.json` ships it.
4. `autoctx check NAME.bundle.json --data FILE` exits with 1 on a regression.

`autoctx capabilities` describes everything else, and `autoctx doctor` checks the set-up."""
CONCEPTS = {
    "context": "What gets improved: instructions, lessons, examples and parameters.",
    "scenario": "Cases, something that answers them, and a scorer, under a name.",
    "run": "One search over a scenario, in generations, and its proof.",
    "promotion": "How a candidate that won on sealed rows becomes the scenario's active context.",
    "bundle": "A context and its evidence, as one file to deploy.",
    "ledger": "The record of every paid call: the cache, the resume point and the bill.",
}
RUNS_SURVEYED = 10_000


@attrs.frozen(kw_only=True)
class Init:
    dir: Path = param("The folder.", Path(), metavar="FOLDER")
    provider: str = param("The project's default provider.", "", metavar="NAME")
    model: str = param("Its default model.", "", metavar="NAME")
    scenario: str = param("What `autoctx run` runs.", "", metavar="NAME")
    gens: int | None = param("Generations to run.", None, minimum=1)


@attrs.frozen
class Initialised(Result):
    written: tuple[str, ...]

    def render(self) -> str:
        done = f"Wrote {' and '.join(self.written)}." if self.written else "Nothing needed to change."
        return f"{done} Next: autoctx doctor"


@attrs.frozen
class Command:
    name: str
    summary: str
    effects: tuple[str, ...]


@attrs.frozen
class Project:
    root: str
    config: dict[str, str]
    runs_dir: str
    active_runs: tuple[str, ...]
    knowledge_dir: str
    knowledge_files: int


@attrs.frozen
class Capabilities(Result):
    version: str
    commands: tuple[Command, ...]
    providers: tuple[str, ...]
    scorers: tuple[str, ...]
    scenarios: tuple[str, ...]
    concept_model: dict[str, str]
    project: Project

    def render(self) -> str:
        return json.dumps(unstructure(self), indent=2, ensure_ascii=False)


async def init(params: Init, call: Call) -> Initialised:
    """Writes .autoctx.json, and a block in AGENTS.md for coding agents. Whatever else those files hold is kept."""
    directory = Directory(call.app)
    for name in filter(None, (entry.partition(":")[0].strip().lower() for entry in params.provider.split(","))):
        if name not in directory.presets.entries:
            directory.backend(name)
    config, guide = params.dir / PROJECT_FILE, params.dir / "AGENTS.md"
    given = {
        "provider": params.provider,
        "model": params.model,
        "default_scenario": params.scenario,
        "gens": params.gens,
    }
    # The new file outranks the settings in a package.json beside it, so it takes them over.
    settings = call.app.settings
    inherited = settings.project if params.dir.resolve() == settings.root.resolve() else {}
    contents = {config: _configured(config, given, inherited), guide: _with_guide(guide)}
    changed = {path: content for path, content in contents.items() if content is not None}
    for path, content in changed.items():
        # AGENTS.md is often a link to another agent's file, which must stay one.
        if not (target := path.resolve()).is_relative_to(params.dir.resolve()):
            raise InputError(f"{path} is a link that leads out of the project, so it was left alone.")
        write_atomically(target, content)
    return Initialised(tuple(map(str, changed)))


def _configured(path: Path, given: Mapping[str, object], inherited: Mapping[str, object]) -> str | None:
    """The file's new text, or None if it needs none."""
    try:
        before = json.loads(read_text(path, 1_000_000)) if path.exists() else None
        base = {"runs_dir": "runs", **inherited} if before is None else before
        after = base | {key: value for key, value in given.items() if value}
        if base.get("provider") not in (None, after.get("provider")) and not given["model"]:
            after.pop("model", None)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} must hold a JSON object, and was left alone.") from error
    return None if after == before else json.dumps(after, indent=2, ensure_ascii=False) + "\n"


def _with_guide(path: Path) -> str | None:
    before, block = read_text(path) if path.exists() else "", f"{OPENING}\n{GUIDE}\n{CLOSING}"
    after, found = re.subn(f"{OPENING}(?:(?!{OPENING}).)*?{CLOSING}", lambda _: block, before, count=1, flags=re.DOTALL)
    after = after if found else f"{before.rstrip()}\n\n{block}\n".lstrip("\n")
    windows = path.exists() and b"\r\n" in read_bytes(path)
    return None if after == before else after.replace("\n", "\r\n") if windows else after


async def capabilities(params: Nothing, call: Call) -> Capabilities:
    """Always JSON, for a program or a coding agent to read."""
    app, plugins = call.app, call.app.plugins
    ops = plugins.offers("operations", Op)
    runs = (
        unstructure(await app.operation("list").perform({"limit": RUNS_SURVEYED}, call))["runs"]
        if "list" in ops
        else []
    )
    listed = unstructure(await app.operation("scenario list").perform({}, call)) if "scenario list" in ops else {}
    known = sorted({*(run["scenario"] for run in runs), *(one["name"] for one in listed.get("scenarios", ()))})
    knowledge = app.settings.knowledge_folder
    shown = ("provider", "model", "default_scenario", "gens", "runs_dir", "knowledge_dir", "db_path")
    return Capabilities(
        version=metadata.version("autoctx-kernel"),
        commands=(
            *(Command(op.name, op.summary, _effects(op.effects)) for op in ops.values()),
            *(Command(offer.name, offer.summary, ()) for offer in plugins.offers("commands", Offer).values()),
        ),
        providers=tuple(plugins.offers("providers", Backend)),
        scorers=tuple(plugins.offers("scorers", Offer)),
        scenarios=tuple(known),
        concept_model=CONCEPTS,
        project=Project(
            root=str(app.settings.root),
            config={key: value for key in shown if (value := app.settings.get(project_key=key))},
            runs_dir=str(app.runs_folder),
            active_runs=tuple(run["run_id"] for run in runs if run["status"] == "running"),
            knowledge_dir=str(knowledge),
            knowledge_files=sum(path.is_file() for path in knowledge.rglob("*")),
        ),
    )


def _effects(effects: Effect) -> tuple[str, ...]:
    return tuple(str(effect.name).lower() for effect in effects)
