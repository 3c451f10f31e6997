"""A declarative engine for interactive environments."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.worlds.api import *
else:
    __getattr__ = lazy_exports("autocontext.worlds.api")
