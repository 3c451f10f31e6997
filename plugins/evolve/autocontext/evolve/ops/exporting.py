"""`export`."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import attrs

from autocontext.artifacts import Artifacts
from autocontext.context import Item
from autocontext.datasets import Columns
from autocontext.errors import InputError
from autocontext.evolve.naming import scenario_named
from autocontext.evolve.ops.viewing import UNPROVEN, best_of
from autocontext.evolve.report import SYNTHETIC_NOTE
from autocontext.evolve.runs import Run, Runs
from autocontext.files import read_text
from autocontext.knowledge import (
    ANSWER,
    STRATEGY,
    Bundle,
    Library,
    Package,
    Playbook,
    Shelf,
    Task,
    playbook,
    skill_of,
    static_prompt,
)
from autocontext.operations import Call, Result, param
from autocontext.promotion import PRODUCTION, Registry
from autocontext.records import unstructure
from autocontext.scenario import Case
from autocontext.store import now
from autocontext.text import count

Format = Literal["bundle", "prompt", "package", "skill"]
_TASK_KEYS = ("task_prompt", "judge_rubric", "output_format", "reference_context", "context_preparation")


@attrs.frozen
class Export:
    run_id: str = param("A run for its best context, or a scenario for its active one.", "", positional=True)
    scenario: str = param("The scenario, as an option.", "", metavar="NAME")
    env: str = param("The environment whose active context it is, if not production.", "", metavar="TAG")
    format: Format | None = param("If not given: a bundle for what `solve` made, and otherwise a package.", None)
    output: Path | None = param("Write to this file, not to stdout.", None, flags=("-o", "--output"), local_only=True)
    force: bool = param("Replace that file even if it is not an earlier export.", False, local_only=True)


@attrs.frozen
class Exported(Result):
    content: str
    proven: bool
    path: Path | None

    def render(self) -> str:
        return f"Wrote {self.path}" if self.path else self.content.rstrip("\n")


@attrs.frozen
class Whole:
    """A scenario, as a package carries it."""

    task: Task
    items: tuple[Item, ...]
    columns: Columns
    static: bool
    search: tuple[Case, ...]
    sealed: tuple[Case, ...]
    version: Literal[1] = 1


async def export(params: Export, call: Call) -> Exported:
    """A bundle is one file to deploy: load it with `autocontext.knowledge.load(PATH)`. A prompt is text to paste. A
    package is the scenario, its data included, for `import-package`. A skill is a SKILL.md."""
    name = scenario_named(call, params.run_id or params.scenario)
    runs = Runs(call.app.store)
    run = runs.get(name) or runs.last(name, PRODUCTION) or runs.find(name)
    if params.env and run.id == name:
        raise InputError(f"--env goes with a scenario, not a run: autoctx export {run.scenario} --env {params.env}")
    bundle = best_of(call, run) if run.id == name else Shelf(Registry(call.app.store)).active(run.scenario, params.env)
    task, form = bundle.task, params.format or ("package" if bundle.task.kind else "bundle")
    writers: dict[Format, Callable[[], str]] = {
        "bundle": bundle.dumps,
        "prompt": lambda: static_prompt(bundle.context) + "\n",
        "package": lambda: _package(call, run, bundle).dumps(),
        "skill": lambda: skill_of(task.name, task.goal, f"# {task.name}\n\n{task.goal}\n\n{playbook(bundle.context)}"),
    }
    content = writers[form]()
    if not bundle.proven:
        call.listener.say(UNPROVEN)
    if task.synthetic:
        call.listener.say(SYNTHETIC_NOTE)
    if params.output is None:
        return Exported(content, bundle.proven, None)
    path = require_free(params.output, force=params.force or _holds(params.output, form))
    return Exported(content, bundle.proven, Artifacts(path.parent, call.app.bus).write(path.name, content))


def require_free(output: Path, *, force: bool) -> Path:
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file in it.")
    if output.exists() and not force:
        raise InputError(f"{output} exists. Choose another name, or replace it with --force.")
    return output.resolve()


def _holds(path: Path, form: Format) -> bool:
    if not path.is_file():  # Reading a pipe would wait for ever.
        return False
    try:
        if form == "package":
            return bool(Package.of(json.loads(read_text(path)), "").autoctx)
        return form == "bundle" and bool(Bundle.read(path))
    except InputError, ValueError, RecursionError:
        return False


def _package(call: Call, run: Run, bundle: Bundle) -> Package:
    task, context, runs = bundle.task, bundle.context, Runs(call.app.store)
    job, spec = runs.job(run), json.loads(task.spec or "{}")
    rows = ((), ()) if task.kind else (job.split.search, job.split.sealed)
    if size := sum(map(len, rows)):
        call.listener.say(f"The package holds {count(size, 'row')} of your data.")
    score, answer = bundle.evidence.score if bundle.evidence else 0.0, context.parameter(ANSWER)
    return Package(
        scenario_name=task.name,
        display_name=task.name.replace("_", " ").replace("-", " ").title(),
        description=spec.get("description") or task.goal,
        playbook=Playbook.of(task.name, context).text,
        hints=Library.find(call.app, task.name).read("hints.md"),
        lessons=tuple(item.text for item in context.of("lesson")),
        best_strategy=context.parameter(STRATEGY),
        best_score=score,
        best_elo=(run.report and run.report.current_elo) or 1500.0,
        example_outputs=({"output": answer, "score": score, "reasoning": ""},) if answer else None,
        **{key: spec.get(key) for key in (*_TASK_KEYS, "max_rounds", "quality_threshold")},
        metadata={
            "mts_version": version("autoctx-evolve"),
            "source_run_id": run.id,
            "source_generation": runs.generation_count(run),
            "created_at": now(),
            "completed_runs": runs.count(task.name),
            "has_snapshot": bundle.proven,
        },
        autoctx=unstructure(Whole(task, context.items, job.recipe.columns, job.recipe.static, *rows)),
    )
