"""Decides which provider, model, address and key a role uses."""

from urllib.parse import urlsplit

import attrs

from autocontext import Backend
from autocontext.app import App
from autocontext.calls.options import ModelOptions
from autocontext.errors import InputError
from autocontext.redaction import protect
from autocontext.settings import Settings


class NoProviderError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "No model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a provider with "
            "--provider or AUTOCONTEXT_AGENT_PROVIDER (`local` and `ollama` need no key)."
        )


@attrs.frozen
class ModelRef:
    """Names a model without giving access to it, so it may be stored."""

    provider: str
    model: str
    base_url: str = ""

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


@attrs.frozen
class Route:
    ref: ModelRef
    backend: Backend
    api_key: str = attrs.field(repr=False)

    def require_key(self) -> None:
        if self.backend.key_variables and not self.api_key:
            raise InputError(f"{self.backend.name} needs a key. Set {self.backend.key_variables[0]}.")


@attrs.frozen
class _Layer:
    """What one source of settings says."""

    provider: str = ""
    model: str = ""
    base_url: str = ""
    key: str = ""

    def over(self, lower: "_Layer") -> "_Layer":
        """Fill gaps from `lower`, but never with what was meant for another provider or address."""
        if self.provider and lower.provider and self.provider != lower.provider:
            return self
        moved = self.base_url and lower.base_url and self.base_url != lower.base_url
        return _Layer(
            self.provider or lower.provider,
            self.model or lower.model,
            self.base_url or lower.base_url,
            self.key or ("" if moved else lower.key),
        )


def route_for(
    app: App, role: str, options: ModelOptions, *, main: bool = True, fallback: ModelRef | None = None
) -> Route:
    """Resolve a role. Flags outrank the `main` role's own variables, and are only a default for other roles."""
    flags = _Layer(options.provider.lower(), options.model, options.base_url.rstrip("/"))
    shared = flags.over(_shared(app.settings))
    own = _own(app.settings, role)
    if fallback and not (shared.provider or shared.base_url):
        # A fallback may come from a stranger's file, so only that provider's own key follows it.
        shared = _Layer(fallback.provider, shared.model)
    if not shared.provider:
        shared = attrs.evolve(shared, provider=_implied_provider(app, shared))
    if not shared.provider and own.provider:
        shared = _Layer(model=flags.model)
    chosen = flags.over(own.over(shared)) if main else own.over(shared)
    if not chosen.provider:
        raise NoProviderError
    backend = app.plugins.find("providers", Backend, chosen.provider)
    if fallback and fallback.provider == chosen.provider:
        chosen = chosen.over(_Layer(model=fallback.model))
    ref = ModelRef(backend.name, chosen.model or backend.default_model, _checked(chosen.base_url))
    return Route(ref, backend, _key(app.settings, backend, chosen.key))


def pinned_route(app: App, role: str, ref: ModelRef) -> Route:
    """The route to a model chosen earlier. Today's key goes there only if it was not set for somewhere else."""
    backend = app.plugins.find("providers", Backend, ref.provider)
    key = next(
        (
            layer.key
            for layer in (_own(app.settings, role), _shared(app.settings))
            if layer.key and layer.provider in ("", ref.provider) and layer.base_url in ("", ref.base_url)
        ),
        "",
    )
    return Route(ref, backend, _key(app.settings, backend, key))


def _own(settings: Settings, role: str) -> _Layer:
    return _from_environment(settings, role.upper(), settings.get(f"{role.upper()}_MODEL"))


def _shared(settings: Settings) -> _Layer:
    environment = _from_environment(settings, "AGENT", settings.get("AGENT_DEFAULT_MODEL"))
    environment = attrs.evolve(environment, provider=environment.provider or settings.get("PROVIDER").lower())
    project = _Layer(settings.get(project_key="provider").lower(), settings.get(project_key="model"))
    merged = environment.over(project)
    # The project file may be a stranger's, so it must not decide who receives a key.
    steered = project.provider and not environment.provider and not environment.base_url
    return attrs.evolve(merged, key="") if steered else merged


def _from_environment(settings: Settings, prefix: str, model: str) -> _Layer:
    provider, base_url, key = (settings.get(f"{prefix}_{name}") for name in ("PROVIDER", "BASE_URL", "API_KEY"))
    return _Layer(provider.lower(), model, base_url.rstrip("/"), key)


def _implied_provider(app: App, layer: _Layer) -> str:
    if layer.base_url:
        return "openai-compatible"
    if layer.key:
        return ""  # Whose key it is cannot be told, and a guess could send it to the wrong company.
    backends = app.plugins.offers("providers", Backend).values()
    return next((backend.name for backend in backends if _key(app.settings, backend, "")), "")


def _key(settings: Settings, backend: Backend, given: str) -> str:
    own = (settings.environ.get(name, "").strip() for name in backend.key_variables)
    key = given or next(filter(None, own), "")
    protect(key)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {backend.name} has characters that no key has. Copy it again.")
    return key


def _checked(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if base_url and (not usable or parts.username or parts.password or parts.query):
        raise InputError(
            "A base URL looks like http://localhost:8080/v1, with no password or query. "
            "A key belongs in AUTOCONTEXT_AGENT_API_KEY."
        )
    return base_url
