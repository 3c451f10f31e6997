"""Failures that a user can act on. Each message says what to do next."""

import errno

_FREE_SPACE = " Free some space, and try again."
_NEEDS_ACCESS = " Choose a place that you may use. For runs, AUTOCONTEXT_RUNS_ROOT names one."
_RESTORE = " Restore a backup, try sqlite3's .recover, or move it aside to start afresh."
_REMEDIES: dict[object, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, "SQLITE_FULL"), _FREE_SPACE),
    **dict.fromkeys((errno.EACCES, errno.EROFS, "SQLITE_READONLY", "SQLITE_CANTOPEN"), _NEEDS_ACCESS),
    "SQLITE_IOERR": " Check the disk's space and limits, and try again.",
    **dict.fromkeys(("SQLITE_CORRUPT", "SQLITE_NOTADB"), _RESTORE),
}


def remedy(error: BaseException) -> str:
    """What to add to an error of the system's or of SQLite's."""
    family = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])  # As of SQLITE_READONLY_DIRECTORY.
    return _REMEDIES.get(getattr(error, "errno", None) or family, "")


class AutoctxError(Exception):
    exit_code = 3
    """1 is kept for a command that worked and has bad news, such as a regression."""
    cost_usd: float | None = None
    """Of work that was paid for, and is lost."""


class InputError(AutoctxError):
    """An argument, setting or file cannot be used as it is."""

    exit_code = 2


class PluginError(AutoctxError):
    """A plugin, an extension or other foreign code failed."""


class BlockedError(PluginError):
    """An extension refused something, on purpose."""


class BudgetError(AutoctxError):
    """The next call would pass a ceiling, so it was not sent."""


class ProviderError(AutoctxError):
    """A provider cannot be used at all: no further call would fare better."""


class TransientError(ProviderError):
    """The same call may succeed later."""

    def __init__(
        self, message: str, *, status: int | None = None, wait: float | None = None, billable: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, if the provider answered at all."""
        self.wait = wait
        """Seconds that the provider asked us to wait."""
        self.billable = billable
        """True when the provider may have done the work, as after a time-out."""


class CallError(AutoctxError):
    """One call gave nothing usable. Others may still succeed."""

    def __init__(self, message: str, *, billable: bool = False) -> None:
        super().__init__(message)
        self.billable = billable


class RejectedError(CallError):
    """The provider will not take this request, for instance because it is too long."""
