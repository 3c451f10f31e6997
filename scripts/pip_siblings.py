"""Build hook that lets pip install the suite from a checkout, as uv does through `[tool.uv.sources]`."""

import os
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Siblings(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Only pip sets this variable. Wheels built for release must keep the plain names.
        if "PIP_BUILD_TRACKER" not in os.environ or not Path(self.root, "kernel").is_dir():
            return
        core = self.metadata.core
        for names in (core.dependencies, *core.optional_dependencies.values()):
            names[:] = [f"{n} @ {self.folder_of(n).as_uri()}" if n.startswith("autoctx-") else n for n in names]

    def folder_of(self, distribution: str) -> Path:
        member = distribution.removeprefix("autoctx-").partition("[")[0]
        return Path(self.root, member if member == "kernel" else f"plugins/{member}")
