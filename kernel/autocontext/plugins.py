"""Finds plugins and collects what they offer. One that breaks is named and left out."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, distributions, entry_points
from pkgutil import resolve_name
from typing import Any, NamedTuple

import pluggy

from autocontext.errors import InputError, PluginError
from autocontext.hooks import PROJECT, Backend, Hooks, Offer, Op

FOREIGN_FAILURES = (Exception, SystemExit)


class Fault(NamedTuple):
    plugin: str
    problem: str


class Plugins:
    def __init__(self) -> None:
        self.manager = pluggy.PluginManager(PROJECT)
        self.manager.add_hookspecs(Hooks)
        self.entry_points: dict[str, EntryPoint] = {}
        self.faults: list[Fault] = []
        self._offers: dict[str, dict[str, Any]] = {}
        self._owners: dict[str, str] = {}

    @classmethod
    def installed(cls) -> Plugins:
        plugins = cls()
        for entry in _declared(tuple(sys.path)):
            plugins.entry_points.setdefault(entry.name, entry)
            try:
                plugins.add(entry.load(), entry.name)
            except FOREIGN_FAILURES as error:
                plugins.faults.append(Fault(entry.name, describe(error)))
        return plugins

    def add(self, plugin: object, name: str) -> None:
        self.manager.register(plugin, name)
        for hook in self.manager.get_hookcallers(plugin) or []:
            if not hook.has_spec():
                self.manager.unregister(plugin)
                raise PluginError(f"there is no hook called {hook.name!r}")
        self._offers.clear()

    def offers[Entry: (Op, Backend, Offer)](self, hook: str, kind: type[Entry]) -> dict[str, Entry]:
        """Everything that plugins offer through a registering hook, by name."""
        if hook not in self._offers:
            self._offers[hook] = self._collect(hook, kind)
        return self._offers[hook]

    def find[Entry: (Op, Backend, Offer)](self, hook: str, kind: type[Entry], name: str) -> Entry:
        offers = self.offers(hook, kind)
        if name not in offers:
            missing = f"{name!r} is not among the installed {hook}: {', '.join(offers) or 'none'}."
            suites = distributions(name="autoctx-suite")
            if any(name in (suite.metadata.get_all("Provides-Extra") or ()) for suite in suites):
                raise InputError(f'{missing} Install it from your clone of autoctx: pip install ".[{name}]"')
            raise InputError(missing)
        return offers[name]

    def load(self, entry: Op | Backend | Offer) -> Any:
        """Import what an entry refers to."""
        try:
            return resolve_name(entry.target)
        except FOREIGN_FAILURES as error:
            raise PluginError(
                f"plugin {self.owner(entry)!r} cannot load {entry.target}: {describe(error)}. "
                "Reinstall or remove that plugin."
            ) from error

    def owner(self, entry: Op | Backend | Offer) -> str:
        return self._owners[entry.target]

    def _collect[Entry: (Op, Backend, Offer)](self, hook: str, kind: type[Entry]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        # One at a time, because pluggy's own call would let one plugin's exception end everyone's turn.
        for impl in getattr(self.manager.hook, hook).get_hookimpls():
            try:
                for entry in impl.function():
                    if not isinstance(entry, kind):
                        raise TypeError(f"expected {kind.__name__}, got {entry!r}")
                    if entry.name in found:
                        taken = f"{entry.name!r} belongs to plugin {self.owner(found[entry.name])!r}"
                        self.faults.append(Fault(impl.plugin_name, f"in {hook}(): {taken}"))
                        continue
                    found[entry.name] = entry
                    self._owners[entry.target] = impl.plugin_name
            except FOREIGN_FAILURES as error:
                self.faults.append(Fault(impl.plugin_name, f"in {hook}(): {describe(error)}"))
        return found


@cache
def _declared(path: tuple[str, ...]) -> list[EntryPoint]:
    """Looked for once on each `path`. The suite's own go first, so that a stranger cannot take one of their names."""
    return sorted(
        entry_points(group=PROJECT), key=lambda entry: (not entry.module.startswith(f"{PROJECT}."), entry.name)
    )


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
