"""The way in for a deployed program."""

from os import PathLike
from pathlib import Path

from autocontext.app import App
from autocontext.knowledge.bundle import Bundle
from autocontext.knowledge.shelf import Shelf
from autocontext.promotion import Registry


def load(name_or_bundle: str | PathLike[str], environment: str = "") -> Bundle:
    """A bundle file, or a scenario's active context in this project: in production, unless you say."""
    if is_bundle_path(name_or_bundle):
        return Bundle.read(Path(name_or_bundle))
    with App() as app:
        return Shelf(Registry(app.store)).active(str(name_or_bundle), environment)


def is_bundle_path(name: str | PathLike[str]) -> bool:
    """Scenario names have neither dots nor slashes."""
    return not isinstance(name, str) or any(mark in name for mark in "./\\")
