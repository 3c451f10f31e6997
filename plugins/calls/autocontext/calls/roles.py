"""Decides from flags, variables and the project file which provider a role uses."""

import attrs

from autocontext.app import App
from autocontext.calls.discovery import NoProviderError, chain, discover
from autocontext.calls.options import ModelOptions
from autocontext.calls.presets import Preset
from autocontext.calls.routes import Directory, ModelRef, Route
from autocontext.errors import InputError
from autocontext.settings import Settings


@attrs.frozen
class _Layer:
    """What one source of settings says."""

    provider: str = ""
    """A backend or a preset, perhaps as `NAME:MODEL`; or several, with commas between."""
    model: str = ""
    base_url: str = ""
    key: str = ""

    def over(self, lower: _Layer) -> _Layer:
        """Fill gaps from `lower`, but never with what was meant for another provider or address."""
        if self.provider and lower.provider and self.provider.lower() != lower.provider.lower():
            return self
        moved = self.base_url and lower.base_url and self.base_url != lower.base_url
        return _Layer(
            self.provider or lower.provider,
            self.model or lower.model,
            self.base_url or lower.base_url,
            self.key or ("" if moved else lower.key),
        )

    def wishes(self) -> list[Preset]:
        """The other settings are for the first provider alone."""
        names = [entry.strip().partition(":") for entry in self.provider.split(",") if entry.strip()] or [("?", "", "")]
        first, *rest = (Preset(name, model) for name, _, model in names)
        return [Preset(first.provider, first.model or self.model, self.base_url, self.key), *rest]


class Roles:
    """It looks for a backend once, however many roles need one."""

    def __init__(self, app: App, options: ModelOptions) -> None:
        self.directory = Directory(app)
        self._settings, self._options = app.settings, options
        self._resolved: dict[tuple[_Layer, bool], Route] = {}

    async def route(self, role: str, *, main: bool = True, usual: ModelRef | None = None) -> Route:
        """Flags outrank the `main` role's own variables, and are only a default for other roles."""
        options = self._options
        flags = _Layer(options.provider, options.model, options.base_url.rstrip("/"))
        shared, own = flags.over(_shared(self._settings)), _own(self._settings, role)
        assumed = usual if not (shared.provider or shared.base_url) else None
        if assumed:
            # It may come from a stranger's file, so only that provider's own key follows it.
            shared = _Layer(assumed.preset or assumed.provider, shared.model)
        if not shared.provider:
            implied = "openai-compatible" if shared.base_url else self.directory.presets.default
            shared = attrs.evolve(shared, provider=implied)
        if not shared.provider and own.provider:
            shared = _Layer(model=flags.model)
        chosen = flags.over(own.over(shared)) if main else own.over(shared)
        if usual and chosen.provider.lower() in (usual.provider, usual.preset):
            chosen = chosen.over(_Layer(model=usual.model))
        if chosen.base_url and not chosen.provider:
            chosen = attrs.evolve(chosen, provider="openai-compatible")
        flagged = main or (chosen.provider, chosen.base_url) == (shared.provider, shared.base_url)
        if (chosen, flagged) not in self._resolved:
            self._resolved[chosen, flagged] = await self._resolve(chosen, options.api_key if flagged else "")
        route = self._resolved[chosen, flagged]
        if assumed and assumed.base_url and not (own.provider or route.ref.base_url or route.backend.stand_in):
            name = assumed.preset or assumed.provider
            raise InputError(
                f"This was measured through {name} at another address than its own. Say where the data may go: "
                f"--provider {name}, with or without --base-url."
            )
        measured_effort = usual.effort if usual and str(usual) == str(route.ref) else ""
        return _with_effort(route, options.effort or measured_effort) if main else route

    async def pinned(self, role: str, ref: ModelRef) -> Route:
        """The route to a model chosen earlier. Today's key goes there only if it was not set for somewhere else."""
        layers = (_own(self._settings, role), _shared(self._settings))
        meant = (layer for layer in layers if self._names(layer, ref) and layer.base_url in ("", ref.base_url))
        key = next((layer.key for layer in meant if layer.key), "")
        route = await self.directory.route(Preset(ref.preset or ref.provider, ref.model, ref.base_url, key))
        return _with_effort(route, ref.effort)

    def _names(self, layer: _Layer, ref: ModelRef) -> bool:
        name = layer.wishes()[0].provider.lower()
        return not layer.provider or name in (ref.preset, ref.provider, *self.directory.backend(ref.provider).aliases)

    async def _resolve(self, layer: _Layer, flag_key: str) -> Route:
        if layer.provider:
            first, *rest = layer.wishes()
            route = await self.directory.route(first, flag_key)
            if first.base_url == self._options.base_url.rstrip("/") != "":
                route.require_address(first.base_url)
            if flag_key not in ("", route.api_key):
                route = attrs.evolve(route, notes=(f"--api-key is not used. {_outranking(route)}",))
            return await chain(self.directory, [route, *[await self.directory.route(wish) for wish in rest]])
        if layer.key or flag_key:
            # A guess could send it to the wrong company.
            raise NoProviderError(
                "A key is set, but not whose it is. Name its --provider or AUTOCONTEXT_AGENT_PROVIDER."
            )
        return await discover(self.directory, layer.model)


def _outranking(route: Route) -> str:
    if route.ref.preset:
        return f"The preset {route.ref.preset} has its own address or key."
    return "The key in the environment outranks it."


def _with_effort(route: Route, effort: str) -> Route:
    return attrs.evolve(
        route, ref=attrs.evolve(route.ref, effort="" if effort == "default" else effort or route.ref.effort)
    )


def _own(settings: Settings, role: str) -> _Layer:
    return _from_environment(settings, role.upper(), settings.get(f"{role.upper()}_MODEL"))


def _shared(settings: Settings) -> _Layer:
    environment = _from_environment(settings, "AGENT", settings.get("AGENT_DEFAULT_MODEL"))
    environment = attrs.evolve(environment, provider=environment.provider or settings.get("PROVIDER"))
    project = _Layer(settings.get(project_key="provider"), settings.get(project_key="model"))
    merged = environment.over(project)
    # The project file may be a stranger's, so it must not decide who receives a key, or where one is sent.
    if project.provider and not environment.provider:
        merged = attrs.evolve(merged, provider="") if environment.base_url else attrs.evolve(merged, key="")
    return merged


def _from_environment(settings: Settings, prefix: str, model: str) -> _Layer:
    provider, base_url, key = (settings.get(f"{prefix}_{name}") for name in ("PROVIDER", "BASE_URL", "API_KEY"))
    return _Layer(provider, model, base_url.rstrip("/"), key)
