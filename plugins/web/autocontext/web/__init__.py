"""The guard that autoctx's HTTP servers share."""

from typing import TYPE_CHECKING

from autocontext import lazy_exports

if TYPE_CHECKING:
    from autocontext.web.api import *
else:
    __getattr__ = lazy_exports("autocontext.web.api")
