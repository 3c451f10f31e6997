"""Settings from the environment and the project file. Each plugin reads its own."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import attrs

from autocontext.errors import InputError
from autocontext.files import read_text
from autocontext.redaction import protect

PREFIX = "AUTOCONTEXT_"
PROJECT_FILE = ".autoctx.json"


@attrs.frozen
class Settings:
    cwd: Path
    root: Path
    """The folder of the project file, or `cwd` when there is none."""
    environ: Mapping[str, str] = attrs.field(repr=False)
    project: Mapping[str, object]

    @classmethod
    def load(cls, cwd: Path, environ: Mapping[str, str]) -> Settings:
        for name, value in environ.items():
            if name.endswith("_API_KEY"):
                protect(value.strip())
        for folder in (cwd, *cwd.parents):
            if (folder / PROJECT_FILE).is_file():
                return cls(cwd, folder, environ, _read_project(folder / PROJECT_FILE))
            if project := _in_package(folder / "package.json"):
                return cls(cwd, folder, environ, project)
        return cls(cwd, cwd, environ, {})

    @property
    def config_folder(self) -> Path:
        """The user's own, which no project can move."""
        return self.path("CONFIG_DIR", project_key="", default=Path.home() / ".config" / "autoctx")

    @property
    def knowledge_folder(self) -> Path:
        return self.path("KNOWLEDGE_ROOT", project_key="knowledge_dir", default=self.root / "knowledge")

    def get(self, name: str = "", *, project_key: str = "") -> str:
        """`AUTOCONTEXT_<name>`, else the project file's key, else "".

        A project file may come from a stranger's repository, so it is read only for keys named here.
        """
        if name and (value := self.environ.get(PREFIX + name, "").strip()):
            return value
        found = self.project.get(project_key) if project_key else None
        return "" if found is None else str(found)

    def flag(self, name: str) -> bool:
        return is_true(self.get(name), PREFIX + name)

    def whole_number(self, name: str, *, project_key: str = "") -> int | None:
        value = self.get(name, project_key=project_key)
        if value and not (value.isdecimal() and int(value) > 0):
            source = PREFIX + name if self.get(name) else f"{project_key} in {PROJECT_FILE}"
            raise InputError(f"{source} must be a whole number above 0, not {value!r}.")
        return int(value) if value else None

    def path(self, name: str, *, project_key: str, default: Path) -> Path:
        if value := self.get(name):
            return self.cwd / Path(value).expanduser()
        if value := self.get(project_key=project_key):
            path = (self.root / value).resolve()
            if not path.is_relative_to(self.root.resolve()):
                raise InputError(f"{project_key} in {PROJECT_FILE} leaves the project. Set {PREFIX}{name} instead.")
            return path
        return default


def is_true(given: object, name: str) -> bool:
    value = str(given or "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value in ("1", "true", "yes", "on")


def _in_package(path: Path) -> dict[str, object]:
    """A package.json that cannot be read is another tool's concern."""
    try:
        found = _read_project(path).get("autoctx") if path.is_file() else None
    except InputError:
        return {}
    return snake_cased(found) if isinstance(found, dict) else {}


def _read_project(path: Path) -> dict[str, object]:
    try:
        found = json.loads(read_text(path, limit=1_000_000))
        json.dumps(found, ensure_ascii=False).encode()  # Half a character can be spelt, and used for nothing.
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(found, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return snake_cased(found)


def snake_cased(found: dict[str, object]) -> dict[str, object]:
    camel_cased = {re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(): value for key, value in found.items()}
    return camel_cased | found
