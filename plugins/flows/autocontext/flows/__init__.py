"""Flows, swarms and packs of agents."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.flows.api import *
else:
    __getattr__ = lazy_exports("autocontext.flows.api")
