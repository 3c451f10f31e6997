"""`hermes inspect` and `hermes export-skill`."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from autocontext.artifacts import Artifacts
from autocontext.errors import InputError
from autocontext.evolve import require_free
from autocontext.files import read_text
from autocontext.knowledge import skill_of
from autocontext.operations import Call, Result, param
from autocontext.records import Json
from autocontext.text import aligned, count

MOST_BYTES = 20_000_000
USE = "Measure and improve a prompt, an agent or a skill with the autoctx command, and keep only what is proven."
SKILL = """\
# autoctx

Use this when the user wants a prompt, an agent or an answer made better, or asks whether a change helped. Every
command takes `--json`, and `autoctx capabilities` lists them all.

| To | Run |
|---|---|
| Score one output | `autoctx judge -p TASK -o OUTPUT -r RUBRIC` |
| Revise one answer | `autoctx improve -p TASK -r RUBRIC` |
| See what improving a prompt would cost | `autoctx solve GOAL --data FILE --prompt FILE --dry-run` |
| Improve it, with proof | The same without `--dry-run`, once the user agrees to the cost |
| Turn the result into a skill | `autoctx export NAME --format skill --output SKILL.md` |
| See which skills are used | `autoctx hermes inspect` |

Report a gain only if the verdict is `promoted`. Leave pruning and merging of skills to the Curator, and change no
pinned, bundled or hub skill."""


@attrs.frozen
class Inspect:
    home: Path | None = param("If not given, HERMES_HOME or ~/.hermes.", None, metavar="FOLDER")


@attrs.frozen
class Export:
    output: Path | None = param("Write to this file, not to stdout.", None, flags=("-o", "--output"))
    force: bool = param("Replace that file.", False)


@attrs.frozen
class Skill:
    name: str
    path: str
    provenance: str
    """`bundled`, `hub` or `agent-created`."""
    state: str
    pinned: bool
    usage: Json


@attrs.frozen
class Inventory(Result):
    hermes_home: str
    skill_count: int
    agent_created_skill_count: int
    bundled_skill_count: int
    hub_skill_count: int
    pinned_skill_count: int
    archived_skill_count: int
    skills: tuple[Skill, ...]
    curator_runs: tuple[Json, ...]
    """Oldest first."""

    def render(self) -> str:
        rows = (
            (s.name, s.provenance, s.state + ", pinned" * s.pinned, f"used {s.usage.get('use_count', 0)}")
            for s in self.skills
        )
        totals = f"{count(self.skill_count, 'skill')}, {self.archived_skill_count} archived"
        return f"{aligned(rows)}\n\n{totals}; {count(len(self.curator_runs), 'Curator run')}.".strip()


@attrs.frozen
class Exported(Result):
    content: str
    path: Path | None

    def render(self) -> str:
        return f"Wrote {self.path}" if self.path else self.content.rstrip("\n")


async def inspect(params: Inspect, call: Call) -> Inventory:
    """It only reads: the skills, their usage, and the reports of the Curator."""
    home = (params.home or Path(call.app.settings.environ.get("HERMES_HOME") or "~/.hermes")).expanduser()
    if not home.is_dir():
        raise InputError(f"There is no Hermes home at {home}. Name it with --home.")
    root = home / "skills"
    usage, hub = _object(root / ".usage.json"), _object(root / ".hub/lock.json").get("installed")
    bundled = {line.partition(":")[0].strip() for line in _text(root / ".bundled_manifest").splitlines()}

    def skill(path: Path) -> Skill:
        named = re.match(r"\s*---\n(?:(?!---)[^\n]*\n)*?name: *[\"']?([^\"'\n]+)", _text(path))
        name = named[1].strip() if named else path.parent.name
        used = found if isinstance(found := usage.get(name), dict) else {}
        origin = (
            "bundled" if name in bundled else "hub" if isinstance(hub, dict | list) and name in hub else "agent-created"
        )
        return Skill(name, str(path), origin, str(used.get("state") or "active"), bool(used.get("pinned")), used)

    places = {path: path.relative_to(root).parts[0] for path in sorted(root.rglob("SKILL.md"))}
    skills = tuple(skill(path) for path, top in places.items() if not top.startswith(".") and top != "node_modules")
    origins = [one.provenance for one in skills]
    runs = sorted(map(_object, home.glob("logs/curator/**/run.json")), key=lambda run: str(run.get("started_at")))
    return Inventory(
        str(home),
        len(skills),
        agent_created_skill_count=origins.count("agent-created"),
        bundled_skill_count=origins.count("bundled"),
        hub_skill_count=origins.count("hub"),
        pinned_skill_count=sum(one.pinned for one in skills),
        archived_skill_count=list(places.values()).count(".archive"),
        skills=skills,
        curator_runs=tuple(filter(None, runs)),
    )


async def export_skill(params: Export, call: Call) -> Exported:
    """Put it at ~/.hermes/skills/autoctx/SKILL.md."""
    content = skill_of("autoctx", USE, SKILL)
    if params.output is None:
        return Exported(content, None)
    path = require_free(params.output, force=params.force)
    return Exported(content, Artifacts(path.parent, call.app.bus).write(path.name, content))


def _text(path: Path) -> str:
    return read_text(path, MOST_BYTES) if path.is_file() else ""


def _object(path: Path) -> Json:
    """Hermes may be halfway through writing it."""
    found: Any = None
    with suppress(ValueError, RecursionError):
        found = json.loads(_text(path))
    return found if isinstance(found, dict) else {}
