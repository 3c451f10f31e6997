"""What the TUI remembers, in the user's own folder."""

from pathlib import Path
from typing import Literal

import attrs

from autocontext.errors import InputError
from autocontext.files import read_text, write_atomically
from autocontext.records import dumps, loads
from autocontext.tui.activity import Setting

FILE = "tui.json"


@attrs.frozen
class Preferences:
    version: Literal[1] = 1
    activity: Setting | None = None
    pinned: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Preferences:
        try:
            return loads(read_text(folder / FILE), cls) if (folder / FILE).exists() else cls()
        except (ValueError, RecursionError) as error:
            raise InputError(f"{folder / FILE} cannot be used ({error}). Mend it, or delete it.") from error

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILE, dumps(self) + "\n")
