"""Shows a running operation on stderr."""

import sys
from typing import TYPE_CHECKING, NoReturn

from autocontext.operations import Listener
from autocontext.redaction import without_secrets
from autocontext.text import printable

if TYPE_CHECKING:
    from tqdm import tqdm


class Terminal(Listener):
    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None

    def say(self, text: str) -> None:
        write = print if self._bar is None else self._bar.write
        write(printable(without_secrets(text)), file=sys.stderr)

    def progress(self, done: int, total: int, activity: str) -> None:
        if not sys.stderr.isatty():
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
