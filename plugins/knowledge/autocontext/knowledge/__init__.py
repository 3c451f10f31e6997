"""Bundles: the contexts that autoctx ships, and how they render."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.knowledge.api import *
else:
    __getattr__ = lazy_exports("autocontext.knowledge.api")
