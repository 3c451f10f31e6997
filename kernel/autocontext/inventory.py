"""The kernel's one operation: what is installed."""

from collections.abc import Iterator
from typing import get_args, get_type_hints

import attrs

from autocontext.hooks import Hooks
from autocontext.operations import Call, Nothing, Result


@attrs.frozen
class Plugin:
    name: str
    distribution: str
    version: str
    offers: dict[str, tuple[str, ...]]
    problems: tuple[str, ...]


@attrs.frozen
class Inventory(Result):
    plugins: tuple[Plugin, ...]

    def render(self) -> str:
        lines = []
        for plugin in self.plugins:
            lines.append(f"{plugin.name} ({plugin.distribution} {plugin.version})")
            lines += [f"  {hook}: {', '.join(names)}" for hook, names in plugin.offers.items()]
            lines += [f"  BROKEN: {problem}" for problem in plugin.problems]
        return "\n".join(lines) or "No plugins are installed."


def _registering_hooks() -> Iterator[tuple[str, object]]:
    unnamed = Hooks.sections, Hooks.on_event
    return ((name, spec) for name, spec in vars(Hooks).items() if not name.startswith("_") and spec not in unnamed)


async def list_plugins(params: Nothing, call: Call) -> Inventory:
    plugins = call.app.plugins
    kinds = {name: get_args(get_type_hints(spec)["return"])[0] for name, spec in _registering_hooks()}
    offered = {hook: [*plugins.offers(hook, kind).values()] for hook, kind in kinds.items()}
    return Inventory(
        tuple(
            Plugin(
                name,
                entry.dist.name if entry.dist else "",
                entry.dist.version if entry.dist else "",
                {
                    hook: names
                    for hook, entries in offered.items()
                    if (names := tuple(offer.name for offer in entries if plugins.owner(offer) == name))
                },
                tuple(fault.problem for fault in plugins.faults if fault.plugin == name),
            )
            for name, entry in plugins.entry_points.items()
        )
    )
