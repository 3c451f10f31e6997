"""An experiment's files, under either of the two sets of names that pi-autoresearch has used."""

import json
import re
from itertools import batched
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
_SCOPE = re.compile(
    r"(?ims)^(?P<level>#+)[ \t*]*(?:(?P<plainly>files in scope)[^\n]*|scope[ \t:*]*)$"
    r"(?P<list>.*?)(?=^(?P<next>#+)|\Z)"
)
_ENTRY = re.compile(r"(?m)^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+|\|[ \t]*(?=\S*[`./]))(\S.*)")
"""An item of a list, or a table's row that begins with a path."""
_PROSE = re.compile(r"(?m)^(?![-*+][ \t]|\d+[.)][ \t]|[\s|])(.+)")
_EXCLUDING = re.compile(
    r"(?i)(?:not\b|n.t\b|\b(?:never|off.limits|hands.off|everything but|"
    r"except|exclud|out of|read.only|avoid|forbid|protect|frozen|alone\b))"
)
"""A line after which any list is of the files to leave alone."""
_QUOTED = re.compile(r"\**(?:`[^`]+`(?:[ ,*]|and )*)+")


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

    @property
    def scope(self) -> list[str]:
        """The paths listed under its manifest's "Files in scope"."""
        if not (section := _SCOPE.search(self.read("manifest"))):
            return []
        parts, paths, doubtful = ["", *_PROSE.split(section["list"])], list[str](), False
        for prose, listed in batched(parts, 2, strict=True):
            if paths and _EXCLUDING.search(prose):
                break
            # Prose that forbids, or names files itself, may be leading up to the ones to leave alone.
            doubtful = doubtful or bool(_EXCLUDING.search(prose) or "`" in prose)
            if (entries := _ENTRY.findall(listed)) and (paths or doubtful):
                raise InputError(
                    f"In {self.name('manifest')}, it is unclear whether the list after {prose.strip()!r} is in scope. "
                    "Put one list of the files in scope just under that heading, and any other under its own."
                )
            paths += (path for entry in entries for path in _leading_paths(entry))
        subdivided = len(section["next"] or "") > len(section["level"])
        # With no path every tracked file is in scope, which a section that says anything does not mean.
        if section["plainly"] and not paths and (section["list"].strip() or subdivided):
            raise InputError(f"In {self.name('manifest')}, list the files in scope just under that heading: - `src/`")
        return paths


def _leading_paths(entry: str) -> list[str]:
    """What follows them is a description, which may name other files."""
    if quoted := _QUOTED.match(entry):
        return re.findall("`([^`]+)`", quoted[0])
    return re.findall(r"[^\s,:;|`]+", re.sub(r"^\*\*([^/].*?)\*\*", r"\1", entry))[:1]
