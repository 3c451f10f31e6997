"""An experiment's files, under either of the two sets of names that pi-autoresearch has used."""

import json
from functools import cached_property
from pathlib import Path

import attrs

from autocontext.errors import InputError
from autocontext.files import read_text

ACTIVE = ".autoresearch-active"
MOST_BYTES = 2_000_000
_NAMES = {
    "log": ("autoresearch.jsonl", ".auto/log.jsonl"),
    "manifest": ("autoresearch.md", ".auto/prompt.md"),
    "benchmark": ("autoresearch.sh", ".auto/measure.sh"),
    "checks": ("autoresearch.checks.sh", ".auto/checks.sh"),
    "ideas": ("autoresearch.ideas.md", ".auto/ideas.md"),
    "settings": ("autoresearch.config.json", ".auto/config.json"),
}


@attrs.frozen
class Files:
    folder: Path

    @classmethod
    def around(cls, folder: Path) -> Files:
        """In that folder, or in the one inside it that its settings name."""
        moved = (folder / str(cls(folder).settings.get("workingDir") or ".")).resolve()
        if not moved.is_relative_to(folder.resolve()):
            raise InputError(f"The workingDir in {cls(folder).path('settings')} leads out of {folder}.")
        return cls(moved)

    @classmethod
    def nearest(cls, folder: Path) -> Files:
        """Around that folder or, if it has no log, around the next one up in its repository that has."""
        upwards = [folder, *folder.parents]
        top = next((depth for depth, place in enumerate(upwards) if (place / ".git").exists()), 0)
        found = (files for files in map(cls.around, upwards[: top + 1]) if files.path("log").exists())
        return next(found, cls.around(folder))

    def name(self, role: str) -> str:
        return _NAMES[role][any((self.folder / _NAMES[sign][1]).exists() for sign in ("log", "manifest", "settings"))]

    def path(self, role: str) -> Path:
        if not (path := self.folder / self.name(role)).resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{path} is a link that leads out of the project.")
        return path

    def read(self, role: str) -> str:
        return read_text(path, MOST_BYTES) if (path := self.path(role)).exists() else ""

    @property
    def settings(self) -> dict[str, object]:
        try:
            return {**json.loads(self.read("settings") or "{}")}
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{self.path('settings')} must hold a JSON object.") from error

    @property
    def most_runs(self) -> int | None:
        return most if isinstance(most := self.settings.get("maxIterations"), int) and most > 0 else None

    @property
    def active(self) -> bool:
        """Deleting either ends the loop."""
        return self.path("manifest").exists() and (self.folder / ACTIVE).exists()

    @cached_property
    def scope(self) -> list[str]:
        """The paths listed under its manifest's "Files in scope"."""
        # The hooks run at every turn of an agent, and need no Markdown parser.
        from autocontext.experiments.scope import Manifest

        return Manifest(self.name("manifest"), self.read("manifest"), self.folder).scope()
