"""Knowledge to hand on: a strategy package, as other tools write them too, and a skill."""

import json
import re
from typing import Any

import attrs

from autocontext.errors import InputError
from autocontext.records import Json, structure_known, unstructure
from autocontext.settings import snake_cased
from autocontext.text import one_line

VERSION = 1


@attrs.frozen(kw_only=True)
class Package:
    format_version: int = VERSION
    scenario_name: str
    display_name: str = ""
    description: str = ""
    playbook: str = ""
    hints: str = ""
    lessons: tuple[str, ...] = ()
    best_strategy: dict[str, Any] | None = None
    best_score: float = 0.0
    best_elo: float = 1500.0
    harness: dict[str, str] = attrs.Factory(dict)
    task_prompt: str | None = None
    judge_rubric: str | None = None
    example_outputs: tuple[Json, ...] | None = None
    output_format: str | None = None
    reference_context: str | None = None
    context_preparation: str | None = None
    max_rounds: int | None = None
    quality_threshold: float | None = None
    metadata: Json = attrs.Factory(dict)
    autoctx: Json | None = None
    """Ours alone: the whole scenario, so that it runs where it is imported."""

    def dumps(self) -> str:
        return json.dumps(unstructure(self), indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def of(cls, found: object, source: str) -> Package:
        try:
            given = snake_cased(found) if isinstance(found, dict) else {}
            if given.get("format_version", VERSION) != VERSION:
                raise ValueError(f"this autoctx reads version {VERSION}")
            return structure_known(given, cls)
        except (ValueError, TypeError) as error:
            raise InputError(f"{source} is not a usable package: {error}.") from error


def skill_of(name: str, description: str, body: str) -> str:
    """A SKILL.md. JSON's strings are YAML's too."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:64] or "skill"
    return f"---\nname: {slug}\ndescription: {json.dumps(one_line(description, 1000))}\n---\n\n{body.strip()}\n"
