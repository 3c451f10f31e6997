"""`login`, `logout` and `whoami`. No key is ever part of a result."""

import sys
import threading

import attrs
import click

from autocontext import Backend
from autocontext.calls import (
    Credentials,
    Directory,
    Login,
    ModelOptions,
    ModelRef,
    NoProviderError,
    Preset,
    Roles,
    Route,
    checked_key,
    checked_url,
)
from autocontext.errors import InputError
from autocontext.operations import Call, Result, param
from autocontext.text import aligned


@attrs.frozen(kw_only=True)
class LogIn:
    provider: str = param("The provider. If not given, you are asked.", "", metavar="NAME")
    key: str = param(
        "Its key, or !COMMAND to fetch it each time. If not given, it is asked for, or read from stdin.",
        "",
        flags=("--key", "--api-key"),
    )
    model: str = param("The model to use unless another is named.", "", metavar="NAME")
    base_url: str = param("Its address. The key is sent nowhere else.", "", metavar="URL")


@attrs.frozen
class LogOut:
    provider: str = param("Only this provider's. If not given, all.", "", metavar="NAME")


@attrs.frozen
class LoggedIn(Result):
    provider: str
    path: str
    note: str

    def render(self) -> str:
        return f"Saved the login for {self.provider} in {self.path}. {self.note}".strip()


@attrs.frozen
class LoggedOut(Result):
    removed: tuple[str, ...]

    def render(self) -> str:
        return f"Deleted the login for {', '.join(self.removed)}." if self.removed else "There was no login to delete."


@attrs.frozen
class Identity(Result):
    provider: str
    preset: str
    model: str
    base_url: str
    key_source: str
    discovered: bool
    fallbacks: tuple[str, ...]
    saved_logins: tuple[str, ...]
    problem: str

    def render(self) -> str:
        how = " (found, not named)" if self.discovered else self.preset and f" (the preset {self.preset})"
        lines = [
            ("Provider", self.provider and self.provider + how),
            ("Model", self.model),
            ("Address", self.base_url),
            ("Key", self.key_source and f"from {self.key_source}"),
            ("Fallbacks", ", ".join(self.fallbacks)),
            ("Saved", ", ".join(self.saved_logins)),
        ]
        return "\n".join(filter(None, (aligned(line for line in lines if line[1]), self.problem)))


async def login(params: LogIn, call: Call) -> LoggedIn:
    """The file can be read by you alone. A server is checked first, and a hosted provider is not called."""
    directory = Directory(call.app)
    backend = directory.backend(
        params.provider or _ask("Provider", "Name a --provider. `autoctx providers` lists them.")
    )
    if backend.kind == "agent":
        raise InputError(f"{backend.name} keeps its own login. Log in with its own program.")
    key = params.key.strip()
    if backend.key_variables and not key:
        key = _ask(f"Key for {backend.name}", "Give the key on stdin, or with --key.", secret=True)
    saved = Login(key if key.startswith("!") else checked_key(key, backend), params.model, checked_url(params.base_url))
    if backend.kind == "server":
        address = (await directory.route(Preset(backend.name, base_url=saved.base_url))).address
        saved = attrs.evolve(saved, base_url=address)
    await _require_usable(call, backend, saved)
    credentials = Credentials.of(call.app.settings)
    credentials.save(backend.name, saved)
    variables = backend.key_variables if saved.base_url in ("", backend.base_url) else ()
    outranking = next((name for name in variables if call.app.settings.environ.get(name)), "")
    return LoggedIn(backend.name, str(credentials.path), outranking and f"{outranking} is set, and outranks it.")


async def _require_usable(call: Call, backend: Backend, saved: Login) -> None:
    ref = ModelRef(backend.name, saved.model, saved.base_url)
    if obstacle := await Route(ref, backend, await saved.key(call.app.settings)).obstacle(call.app):
        raise InputError(f"Nothing was saved. {obstacle}")


def _ask(question: str, otherwise: str, *, secret: bool = False) -> str:
    if threading.current_thread() is not threading.main_thread():
        raise InputError(otherwise)  # As a job, as in the TUI, it would share the keystrokes with another reader.
    if sys.stdin.isatty():
        return str(click.prompt(question, hide_input=secret, err=True)).strip()
    if answer := sys.stdin.readline(10_000).strip():
        return answer
    raise InputError(otherwise)


async def logout(params: LogOut, call: Call) -> LoggedOut:
    directory = Directory(call.app)
    name = params.provider.lower()
    name = name if name in ("", *directory.logins) else directory.backend(name).name
    return LoggedOut(tuple(Credentials.of(call.app.settings).remove(name)))


async def whoami(params: ModelOptions, call: Call) -> Identity:
    """No model is called."""
    roles = Roles(call.app, params)
    saved = tuple(roles.directory.logins)
    try:
        route = await roles.route("competitor")
    except NoProviderError as error:
        return Identity("", "", "", "", "", False, (), saved, str(error))
    return Identity(
        provider=route.ref.provider,
        preset=route.ref.preset,
        model=route.ref.model,
        base_url=route.address,
        key_source=route.key_source,
        discovered=route.discovered,
        fallbacks=tuple(spare.ref.preset or str(spare.ref) for spare in route.spares),
        saved_logins=saved,
        problem=route.missing_key,
    )
