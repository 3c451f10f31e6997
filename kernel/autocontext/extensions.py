"""The event bus, and the adapter that puts `AUTOCONTEXT_EXTENSIONS` modules on it."""

import inspect
from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from autocontext import logs
from autocontext.errors import BlockedError, InputError, PluginError
from autocontext.hooks import hookimpl
from autocontext.plugins import FOREIGN_FAILURES, Plugins, describe
from autocontext.usercode import import_reference, signature

EVERY_EVENT = "*"


class HookEvents(StrEnum):
    RUN_START = auto()
    RUN_END = auto()
    GENERATION_START = auto()
    GENERATION_END = auto()
    CONTEXT_COMPONENTS = auto()
    BEFORE_COMPACTION = auto()
    AFTER_COMPACTION = auto()
    CONTEXT = auto()
    BEFORE_PROVIDER_REQUEST = auto()
    AFTER_PROVIDER_RESPONSE = auto()
    BEFORE_JUDGE = auto()
    AFTER_JUDGE = auto()
    ARTIFACT_WRITE = auto()


@attrs.frozen
class HookResult:
    payload: Mapping[str, Any] | None = None
    metadata: Mapping[str, Any] | None = None
    replace_payload: bool = False
    block: bool = False
    reason: str = ""


@attrs.frozen
class HookError:
    event_name: str
    handler: str
    message: str


@attrs.define
class Event:
    name: str
    payload: dict[str, Any]
    metadata: dict[str, Any] = attrs.Factory(dict)
    errors: list[HookError] = attrs.Factory(list)
    blocked: bool = False
    block_reason: str = ""

    def absorb(self, result: object) -> None:
        if isinstance(result, Mapping):
            self.payload.update(result)
        elif isinstance(result, HookResult):
            if result.payload is not None:
                self.payload = {**({} if result.replace_payload else self.payload), **result.payload}
            self.metadata.update(result.metadata or {})
            if result.block:
                self.blocked, self.block_reason = True, result.reason


Handler = Callable[[Event], object]


@attrs.frozen(eq=False)
class _Subscription:
    """One extension handler, dressed as a plugin."""

    event_name: str
    handler: Handler

    @hookimpl
    def on_event(self, event: Event) -> object:
        return self.handler(event) if self.event_name in (event.name, EVERY_EVENT) else None


class Bus:
    """Carries events to plugins and extensions. It is also the `api` that an extension is given."""

    def __init__(self, plugins: Plugins, *, fail_fast: bool = False) -> None:
        self._manager = plugins.manager
        self._fail_fast = fail_fast
        self.extensions: list[str] = []

    def on(self, name: str, handler: Handler | None = None) -> Any:
        """Subscribe to an event, or to `*` for all of them. Without a handler this is a decorator."""
        if handler is None:
            return lambda handler: self.on(name, handler)
        self._manager.register(_Subscription(name, handler))
        return handler

    def hears(self, name: str) -> bool:
        """Whether a payload is worth building."""
        return any(_subject(impl.plugin) in (name, EVERY_EVENT) for impl in self._manager.hook.on_event.get_hookimpls())

    def emit(
        self, name: str, payload: Mapping[str, Any] | None = None, metadata: Mapping[str, Any] | None = None
    ) -> Event:
        event = Event(str(name), dict(payload or {}), dict(metadata or {}))
        impls = self._manager.hook.on_event.get_hookimpls()
        for impl in sorted(impls, key=lambda i: _subject(i.plugin) == EVERY_EVENT):
            try:
                event.absorb(impl.function(event))
            except FOREIGN_FAILURES as error:
                own = impl.plugin.handler if isinstance(impl.plugin, _Subscription) else impl.function
                handler = f"{own.__module__}.{getattr(own, '__qualname__', type(own).__name__)}"
                if self._fail_fast:
                    raise PluginError(f"extension hook {handler} failed on {name}: {describe(error)}") from error
                event.errors.append(HookError(event.name, handler, str(error)))
                logs.logger().warning("extension hook failed", on=event.name, handler=handler, error=describe(error))
            if event.blocked:
                break
        return event

    def announce(self, name: HookEvents, /, **payload: Any) -> dict[str, Any]:
        """Emit an event of ours and return its payload as the handlers left it, unless one blocked it."""
        event = self.emit(name, payload)
        if event.blocked:
            reason = f": {event.block_reason}" if event.block_reason else ""
            raise BlockedError(f"extension hook blocked {name}{reason}")
        return payload | event.payload

    def load(self, reference: str, folder: Path) -> None:
        """Load one item of `AUTOCONTEXT_EXTENSIONS`."""
        entry = import_reference(reference, folder)
        if isinstance(entry, ModuleType):
            found = (getattr(entry, name, None) for name in ("register", "configure", "setup"))
            if (entry := next(filter(callable, found), None)) is None:
                raise InputError(f"Extension {reference} needs a function called register(api).")
        try:
            if inspect.isclass(entry):
                entry = entry()
            if not hasattr(entry, "register"):
                entry = entry(self) if _needs_argument(entry) else entry()
            if hasattr(entry, "register"):
                entry.register(self)
        except FOREIGN_FAILURES as error:
            raise PluginError(f"Extension {reference} failed to register: {describe(error)}") from error
        self.extensions.append(reference)


def _subject(plugin: object) -> str:
    return getattr(plugin, "event_name", EVERY_EVENT)


def _needs_argument(function: Callable[..., object]) -> bool:
    return any(p.default is p.empty for p in signature(function).parameters.values())
