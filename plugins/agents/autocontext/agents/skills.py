"""SKILL.md folders. The model is shown what each is for, and loads one when it needs it."""

import re
from pathlib import Path
from typing import Annotated

import attrs

from autocontext.agents.actions import Action, define_action
from autocontext.errors import InputError
from autocontext.files import read_text
from autocontext.text import one_line
from autocontext.workspace import local_workspace

MOST_BYTES = 1_000_000
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


@attrs.frozen
class Skill:
    name: str
    description: str
    folder: Path


def find_skills(folder: Path) -> dict[str, Skill]:
    if not folder.is_dir():
        raise InputError(f"The skills folder {folder} does not exist.")
    skills = map(_read, sorted([*folder.glob("SKILL.md"), *folder.glob("*/SKILL.md")]))
    return {skill.name: skill for skill in skills}


def skill_action(skills: dict[str, Skill]) -> Action:
    def load_skill(name: str, file: Annotated[str, "Another file that the skill mentions."] = "SKILL.md") -> str:
        if name not in skills:
            raise InputError(f"There is no such skill. There are: {', '.join(skills)}.")
        return local_workspace(skills[name].folder).read(file)

    listing = "".join(f"\n- {skill.name}: {skill.description}" for skill in skills.values())
    return define_action(
        load_skill, description=f"Read a skill's instructions, before a task that it fits:{listing}", effect="read"
    )


def _read(path: Path) -> Skill:
    import yaml

    found = _FRONT_MATTER.match(read_text(path, MOST_BYTES))
    try:
        fields = yaml.load(found[1], yaml.BaseLoader) if found else None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{path}: its front matter is not YAML. Put quotes round a value with a colon in it."
        ) from error
    if not (
        isinstance(fields, dict)
        and isinstance(fields.get("description"), str)
        and isinstance(fields.get("name", ""), str)
    ):
        raise InputError(f"{path} must begin with a `name` and a `description`, between two lines of ---.")
    return Skill(fields.get("name") or path.parent.name, one_line(fields["description"], 1024), path.parent)
