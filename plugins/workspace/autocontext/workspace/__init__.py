"""Runs other programs for autoctx, within limits."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.workspace.api import *
else:
    __getattr__ = lazy_exports("autocontext.workspace.api")
