"""Text search for autoctx."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.retrieval.api import *
else:
    __getattr__ = lazy_exports("autocontext.retrieval.api")
