"""Reads files of examples for autoctx, as people save them."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.datasets.api import *
else:
    __getattr__ = lazy_exports("autocontext.datasets.api")
