"""The autoctx kernel. Importing it loads nothing else, so that a plugin's light parts stay light."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

__path__ = extend_path(__path__, __name__)
__all__ = ["Backend", "Effect", "Offer", "Op", "Section", "hookimpl", "lazy_exports"]


def lazy_exports(module: str, names: list[str] | None = None) -> Callable[[str], object]:
    """Make a module `__getattr__` that imports `module` when one of its public `names` is first used."""

    def lookup(name: str) -> object:
        if (name.startswith("_") and name != "__all__") or (names is not None and name not in names):
            raise AttributeError(name)
        return getattr(import_module(module), name)

    return lookup


if TYPE_CHECKING:
    from autocontext.hooks import Backend, Effect, Offer, Op, Section, hookimpl
else:
    __getattr__ = lazy_exports("autocontext.hooks", __all__)
