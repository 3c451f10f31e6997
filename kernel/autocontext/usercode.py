"""Imports code that the user names: `module`, `path.py`, either with `:attribute`."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from autocontext.errors import InputError
from autocontext.plugins import FOREIGN_FAILURES, describe


def import_reference(reference: str, folder: Path) -> Any:
    """Import `reference`, looking in `folder` after the installed packages."""
    source, colon, attribute = reference.rpartition(":")
    if not colon or not all(part.isidentifier() for part in attribute.split(".")):
        source, attribute = reference, ""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = _import_file(folder / source) if source.endswith(".py") else import_module(source)
        return reduce(getattr, attribute.split("."), module) if attribute else module
    except FOREIGN_FAILURES as error:
        raise InputError(f"Cannot load {reference}: {describe(error)}") from error


def _import_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"autoctx_user_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def signature(function: Callable[..., object]) -> inspect.Signature:
    """Its annotations may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
