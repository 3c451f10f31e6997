"""Shows a running operation on stderr."""

import sys
import time
from typing import TYPE_CHECKING, NoReturn

from autocontext.operations import Listener
from autocontext.redaction import without_secrets
from autocontext.text import printable

if TYPE_CHECKING:
    from tqdm import tqdm

QUIET_SECONDS = 20
"""A log or a notebook has no bar, so it gets a line this often."""


class Terminal(Listener):
    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None
        self._last_said = time.monotonic()

    def say(self, text: str) -> None:
        self._last_said = time.monotonic()
        write = print if self._bar is None else self._bar.write
        write(printable(without_secrets(text)), file=sys.stderr)

    def progress(self, done: int, total: int, activity: str) -> None:
        if not sys.stderr.isatty():
            if time.monotonic() - self._last_said > QUIET_SECONDS:
                self.say(f"{activity}: {done:,} of {total:,}")
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = "{desc} |{bar}| {n_fmt}/{total_fmt} [{elapsed}]"
            self._bar = tqdm(total=total, leave=False, dynamic_ncols=True, miniters=0, bar_format=layout)
        self._bar.total = total
        self._bar.set_description_str(printable(activity), refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
