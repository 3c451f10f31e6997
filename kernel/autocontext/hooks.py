"""Everything a plugin can hook into.

Registering hooks return lazy `"module:attribute"` references, so listing them imports no plugin's work.
The records are named tuples because importing attrs would add a fifth to the cost of `autoctx --help`.
"""

from enum import Flag, auto
from typing import TYPE_CHECKING, Literal, NamedTuple

import pluggy

if TYPE_CHECKING:
    from autocontext.extensions import Event, HookResult

PROJECT = "autocontext"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Effect(Flag):
    """What an operation may do. Doors derive their annotations from it."""

    READS = auto()
    WRITES = auto()
    SPENDS = auto()
    EXECUTES = auto()
    UNDOES = auto()
    """It deletes, ends or replaces something."""


class Op(NamedTuple):
    """An operation. `target` is `async def (params, call: Call) -> Result`, with attrs at both ends."""

    name: str
    summary: str
    target: str
    effects: Effect = Effect.READS
    tool: str = ""
    """Its name where there is no `autoctx` before it to give context. Defaults to `name`."""
    local_only: bool = False
    """Whether to withhold it from doors that a model or a network can reach."""
    family: str = ""
    """What `--tools` selects it by. Defaults to its plugin's name."""
    fixed: tuple[tuple[str, object], ...] = ()
    """Arguments that are settled, which makes it a narrower view of its target."""
    command: bool = True
    """False for one that only programs want, or that a command covers already."""

    @property
    def is_long(self) -> bool:
        return bool(self.effects & (Effect.SPENDS | Effect.EXECUTES))


class Backend(NamedTuple):
    """A model provider. `target` takes an `Endpoint` and returns a `Provider`."""

    name: str
    summary: str
    target: str
    default_model: str = ""
    key_variables: tuple[str, ...] = ()
    """Where its own key is looked for. A backend that names any needs a key."""
    stand_in: bool = False
    """True when no model is behind it, so that its results are kept apart from real ones."""
    kind: Literal["", "server", "agent"] = ""
    """A local server or an agent's program is looked for when no provider is named, as is a key."""
    aliases: tuple[str, ...] = ()
    base_url: str = ""
    url_variables: tuple[str, ...] = ()
    model_variables: tuple[str, ...] = ()


class Offer(NamedTuple):
    """Any other named thing; the hook says what `target` must be."""

    name: str
    summary: str
    target: str


class Section(NamedTuple):
    """A heading in `autoctx --help`, and the first words of the commands under it."""

    title: str
    commands: tuple[str, ...]


class Hooks:
    """The lists of all plugins are joined. Of two entries with one name, the first plugin's stands."""

    @hookspec
    def operations(self) -> list[Op]:
        """Operations, each of which appears at every door."""
        raise NotImplementedError

    @hookspec
    def commands(self) -> list[Offer]:
        """Plain click commands, for what only a terminal can run. `ctx.obj` is the `Plugins`."""
        raise NotImplementedError

    @hookspec
    def sections(self) -> list[Section]:
        """How the commands are listed. The first is all that `autoctx` alone shows."""
        raise NotImplementedError

    @hookspec
    def providers(self) -> list[Backend]:
        """Model providers."""
        raise NotImplementedError

    @hookspec
    def scorers(self) -> list[Offer]:
        """Scorers. A target takes a `Scoring` and returns a `Scorer`."""
        raise NotImplementedError

    @hookspec
    def proposers(self) -> list[Offer]:
        """Sources of edits for a search, which take turns in this order. A target is a `Proposer`."""
        raise NotImplementedError

    @hookspec
    def scenario_kinds(self) -> list[Offer]:
        """Scenarios that are not files of cases. A target is an `Arena`, made from a task of that kind."""
        raise NotImplementedError

    @hookspec
    def scenario_sources(self) -> list[Offer]:
        """Where `run NAME` looks. A target takes an app and a name, and returns a `Task`, a `Draft` or None."""
        raise NotImplementedError

    @hookspec
    def interceptors(self) -> list[Offer]:
        """What stands between an app and its model for `solve --app`. A target is an `Interceptor`."""
        raise NotImplementedError

    @hookspec
    def trainers(self) -> list[Offer]:
        """Backends of `train`. A target is a `Trainer`."""
        raise NotImplementedError

    @hookspec
    def couriers(self) -> list[Offer]:
        """By an operation's name, what lets another machine's worker do it. A target is a `Courier`."""
        raise NotImplementedError

    @hookspec
    def detectors(self) -> list[Offer]:
        """Kinds of client that `instrument` wraps. A target is a `Detector`."""
        raise NotImplementedError

    @hookspec
    def subjects(self) -> list[Offer]:
        """Kinds of result for `analyze`. A target takes an app and an id, and returns a `Subject`."""
        raise NotImplementedError

    @hookspec
    def evidence(self) -> list[Offer]:
        """Records that `investigate --include` can read. A target takes an app, and yields rows with an `id`."""
        raise NotImplementedError

    @hookspec
    def on_event(self, event: Event) -> HookResult | dict[str, object] | None:
        """See or change an event. Handlers run in order, each seeing the changes of those before it."""
        raise NotImplementedError
