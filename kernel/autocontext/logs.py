"""Diagnostics. They go to stderr, because stdout belongs to results."""

import os
import sys
from functools import cache
from typing import TYPE_CHECKING, cast

from autocontext.redaction import redact
from autocontext.text import printable

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

LEVELS = ("debug", "info", "warning", "error")


class _Stderr:
    def write(self, line: str) -> None:
        print(printable(redact(line)), file=sys.stderr)

    debug = info = warning = error = exception = write


def logger() -> FilteringBoundLogger:
    level = os.environ.get("AUTOCONTEXT_LOG_LEVEL", "").lower()
    return _logger(level if level in LEVELS else "warning")


@cache
def _logger(level: str) -> FilteringBoundLogger:
    import structlog

    # Wrapped rather than configured: the global configuration belongs to the program that imports us.
    wrapped = structlog.wrap_logger(
        _Stderr(),
        processors=[structlog.processors.add_log_level, structlog.dev.ConsoleRenderer(colors=False)],
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    return cast("FilteringBoundLogger", wrapped.bind())
