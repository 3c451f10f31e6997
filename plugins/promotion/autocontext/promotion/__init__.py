"""Candidates, their evaluations and the statistics that promote them."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.promotion.api import *
else:
    __getattr__ = lazy_exports("autocontext.promotion.api")
