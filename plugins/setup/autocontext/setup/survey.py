"""`providers` and `models`."""

import asyncio

import attrs

from autocontext.calls import Directory, ModelOptions, Preset, Roles, stages
from autocontext.errors import InputError
from autocontext.operations import Call, Nothing, Result, param
from autocontext.text import aligned, one_line


@attrs.frozen
class Readiness:
    name: str
    summary: str
    ready: bool | None
    """None if it was not looked for."""
    detail: str
    default_model: str = ""
    aliases: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    base_url: str = ""


@attrs.frozen
class Providers(Result):
    providers: tuple[Readiness, ...]

    def render(self) -> str:
        marks = {True: "ready", False: "no", None: "?"}
        rows = [(p.name, marks[p.ready], p.default_model, one_line(p.detail or p.summary, 110)) for p in self.providers]
        return aligned([("PROVIDER", "READY", "MODEL", ""), *rows])


@attrs.frozen(kw_only=True)
class Which:
    provider: str = param("A backend or preset. If not given, the one in use.", "", metavar="NAME")
    base_url: str = param("Its address.", "", metavar="URL", local_only=True)


@attrs.frozen
class Models(Result):
    provider: str
    default: str
    models: tuple[str, ...]

    def render(self) -> str:
        names = dict.fromkeys(filter(None, (self.default, *self.models)))
        return "\n".join(name + " (default)" * (name == self.default) for name in names) or "It lists no models."


async def providers(params: Nothing, call: Call) -> Providers:
    """It looks for keys, local servers and agents' logins. No model and no hosted API is called."""
    directory = Directory(call.app)
    names = dict.fromkeys([*directory.backends, *directory.presets.entries])
    return Providers(tuple(await asyncio.gather(*(readiness(directory, name) for name in names))))


async def readiness(directory: Directory, name: str) -> Readiness:
    try:
        route = await directory.route(Preset(name))
    except InputError as error:
        return Readiness(name, "", False, str(error))
    backend = route.backend
    summary = f"A preset for {backend.name}." if route.ref.preset else backend.summary
    # What the user has not asked to be looked for is left alone, if looking takes a connection or a process.
    intrusive = not backend.key_variables and (route.address or (backend.kind == "agent" and route.ref.model))
    left_alone = intrusive and not route.ref.preset and not any(backend in stage for stage in stages(directory))
    obstacle = "" if left_alone else await route.obstacle(directory.app)
    ready = None if left_alone else not obstacle
    return Readiness(
        name, summary, ready, obstacle, route.ref.model, backend.aliases, backend.key_variables, route.address
    )


async def models(params: Which, call: Call) -> Models:
    """The provider is asked, which costs nothing."""
    route = await Roles(call.app, ModelOptions(provider=params.provider, base_url=params.base_url)).route("competitor")
    route.require_key()
    provider = route.open(call.app)
    try:
        return Models(route.ref.provider, route.ref.model, tuple(await provider.models()))
    finally:
        await provider.close()
