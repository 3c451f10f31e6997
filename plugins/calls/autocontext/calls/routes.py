"""How to reach one model: its backend, its address and the key that may go there."""

import re
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import urlsplit

import attrs

from autocontext import Backend
from autocontext.app import App
from autocontext.calls.credentials import Credentials, Login
from autocontext.calls.presets import Preset, Presets
from autocontext.errors import InputError
from autocontext.models import Endpoint, Provider
from autocontext.redaction import protect
from autocontext.text import is_loopback


@attrs.frozen
class ModelRef:
    """Names a model without giving access to it, so it may be stored."""

    provider: str
    model: str
    base_url: str = ""
    """Empty for the provider's own."""
    preset: str = ""
    effort: str = ""

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def with_effort(self) -> str:
        return f"{self} at {self.effort} effort" if self.effort else str(self)


@attrs.frozen
class Route:
    ref: ModelRef
    backend: Backend
    api_key: str = attrs.field(default="", repr=False)
    key_source: str = ""
    preset: Preset = attrs.Factory(Preset)
    spares: tuple[Route, ...] = ()
    """To fall back on, in order."""
    discovered: bool = False
    notes: tuple[str, ...] = ()
    """What was asked for and passed over."""

    @property
    def address(self) -> str:
        return self.ref.base_url or self.backend.base_url

    @property
    def missing_key(self) -> str:
        if self.api_key or not self.backend.key_variables:
            return ""
        name = self.backend.name
        if self.ref.preset and self.ref.base_url:
            return f"The preset {self.ref.preset} needs a key of its own, since it has its own address: add `api_key`."
        return f"{name} needs a key. Set {self.backend.key_variables[0]}, or run: autoctx login --provider {name}"

    def require_key(self) -> None:
        if self.missing_key:
            raise InputError(self.missing_key)

    def require_address(self, asked: str) -> None:
        if self.backend.kind == "agent":
            raise InputError(f"{self.backend.name} finds its own server, so it takes no base URL.")
        if self.address != asked:
            raise InputError(f"The preset {self.ref.preset} has its own address or key, so it takes no base URL.")

    def open(self, app: App) -> Provider:
        remote = self.backend.kind == "agent" or (self.address and not is_loopback(self.address))
        if remote and app.settings.flag("OFFLINE"):
            raise InputError(f"{self.backend.name} would leave this machine, and AUTOCONTEXT_OFFLINE is set.")
        timeout = self.preset.timeout or app.settings.whole_number("TIMEOUT") or Endpoint().timeout
        endpoint = Endpoint(
            self.address, self.api_key, timeout, self.backend.name, self.preset.options, app.settings.environ
        )
        provider: Provider = app.plugins.load(self.backend)(endpoint)
        return provider

    async def obstacle(self, app: App) -> str:
        """Why it cannot be used now, or "". No model is called, and no hosted API."""
        if self.missing_key:
            return self.missing_key
        try:
            provider = self.open(app)
        except InputError as error:
            return str(error)
        try:
            return await provider.obstacle()
        finally:
            await provider.close()


@attrs.frozen
class Directory:
    """What can be named as a provider, and what the user has set up for each."""

    app: App

    @cached_property
    def backends(self) -> dict[str, Backend]:
        return self.app.plugins.offers("providers", Backend)

    @cached_property
    def presets(self) -> Presets:
        return Presets.load(self.app.settings)

    @cached_property
    def logins(self) -> dict[str, Login]:
        return Credentials.of(self.app.settings).logins()

    def protect_keys(self) -> None:
        """Reading the presets and logins makes their keys known to redaction."""
        _ = self.presets, self.logins

    def backend(self, name: str) -> Backend:
        spelled = name.strip().lower().replace("_", "-")
        known = (backend for backend in self.backends.values() if name == backend.name or spelled in backend.aliases)
        try:
            return next(known, None) or self.app.plugins.find("providers", Backend, spelled)
        except InputError as error:
            if self.presets.entries:
                raise InputError(f"{error} The presets are: {', '.join(self.presets.entries)}.") from error
            raise

    async def route(self, wish: Preset, flag_key: str = "") -> Route:
        """Fill in what `wish` leaves out: from a preset of that name, the provider's variables, then a saved login."""
        name = wish.provider.strip().lower()
        if named := self.presets.get(name):
            wish, flag_key = named.updated(wish), "" if named.base_url else flag_key
        backend = self.backend(wish.provider)
        login = self.logins.get(backend.name, Login())
        own_url = self._variable(backend.url_variables)
        if own_url and backend.kind == "server" and "://" not in own_url:
            own_url = _as_url(own_url, backend.base_url)
        base_url = checked_url(wish.base_url or own_url or login.base_url)
        model = wish.model or self._variable(backend.model_variables) or login.model or backend.default_model
        # A preset or a login with an address of its own is another party, whatever protocol it speaks.
        by_preset = named and named.base_url and named.base_url != own_url
        its_address = base_url == checked_url(login.base_url) and base_url not in ("", backend.base_url, own_url)
        variables = () if by_preset or (login.api_key and its_address) else backend.key_variables
        keys = {"its own setting": wish.api_key} | {name: self._variable([name]) for name in variables}
        source, key = next(((s, k) for s, k in (keys | {"--api-key": flag_key}).items() if k), ("", ""))
        if not key and base_url == checked_url(login.base_url):
            source, key = "the saved login", await login.key(self.app.settings)
        ref = ModelRef(backend.name, model, base_url, name if named else "", wish.effort)
        return Route(ref, backend, checked_key(key, backend), source if key else "", wish)

    def _variable(self, names: Iterable[str]) -> str:
        return next(filter(None, (self.app.settings.environ.get(name, "").strip() for name in names)), "")


def _as_url(host: str, default: str) -> str:
    """As OLLAMA_HOST is written. The address that a server listens on everywhere is reached here."""
    host = re.sub(r"^(0\.0\.0\.0|\[::\]|(?=:))", "localhost", host)
    return f"http://{host}" + ("" if re.search(r":\d+(/|$)", host) else f":{urlsplit(default).port}")


def checked_key(key: str, backend: Backend) -> str:
    protect(key)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {backend.name} has characters that no key has. Copy it again.")
    return key


def checked_url(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and base_url.isprintable()
    except ValueError:
        usable = False
    if base_url and (
        not usable or parts.username or parts.password or not re.fullmatch(r"(api-version=[\w-]+)?", parts.query)
    ):
        raise InputError(
            "A base URL looks like http://localhost:8080/v1, with no password or query. "
            "A key belongs in AUTOCONTEXT_AGENT_API_KEY."
        )
    return base_url.rstrip("/")
