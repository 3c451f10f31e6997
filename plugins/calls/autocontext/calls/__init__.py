"""Model calls for autoctx: ledger, budget, retries and structured output."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.calls.api import *
else:
    __getattr__ = lazy_exports("autocontext.calls.api")
