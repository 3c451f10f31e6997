"""Agents that improve themselves while they work."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.missions.api import *
else:
    __getattr__ = lazy_exports("autocontext.missions.api")
