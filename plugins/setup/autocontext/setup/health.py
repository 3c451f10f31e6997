"""`doctor` and `version`."""

import os
import pkgutil
import platform
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing
from importlib import import_module, metadata, util

import attrs
from sqlite_utils import Migrations

from autocontext.calls import Ceiling, Credentials, Directory, ModelOptions, Roles, Route, Session, Tally
from autocontext.errors import AutoctxError, InputError, remedy
from autocontext.inventory import list_plugins
from autocontext.models import Message, Request
from autocontext.operations import Call, Nothing, Result, param
from autocontext.redaction import redact
from autocontext.text import aligned, count

ROLES = ("competitor", "analyst", "coach", "architect", "judge")
TRIAL_TOKENS = 16


@attrs.frozen(kw_only=True)
class Doctor(ModelOptions):
    call: bool = param("Also make one tiny call to each model, which proves its key and name.", False)


@attrs.frozen
class Check:
    name: str
    ok: bool
    detail: str


@attrs.frozen
class Health(Result):
    ok: bool
    checks: tuple[Check, ...]

    def render(self) -> str:
        return aligned(("ok" if check.ok else "FAIL", check.name, check.detail) for check in self.checks)

    @property
    def exit_code(self) -> int:
        return int(not self.ok)


@attrs.frozen
class Version(Result):
    version: str
    python: str

    def render(self) -> str:
        return f"autoctx {self.version}"


async def version(params: Nothing, call: Call) -> Version:
    return Version(metadata.version("autoctx-kernel"), platform.python_version())


async def doctor(params: Doctor, call: Call) -> Health:
    """Exits with 1 if a check fails. Without --call it spends nothing."""
    examinations: dict[str, Callable[[Doctor, Call], Awaitable[str]]] = {
        "plugins": _plugins,
        "store": _store,
        "logins": _logins,
        "presets": _presets,
        "models": _models,
    }
    checks = []
    for name, examine in examinations.items():
        try:
            checks.append(Check(name, True, await examine(params, call)))
        except (AutoctxError, OSError, sqlite3.Error) as error:
            checks.append(Check(name, False, f"{redact(str(error)).removesuffix('.')}.{remedy(error)}"))
    return Health(all(check.ok for check in checks), tuple(checks))


async def _plugins(params: Doctor, call: Call) -> str:
    plugins = (await list_plugins(Nothing(), call)).plugins
    if broken := [f"{plugin.name}: {problem}" for plugin in plugins for problem in plugin.problems]:
        raise InputError(f"{'; '.join(broken)}. Reinstall or remove it.")
    return f"{count(len(plugins), 'plugin')} and {count(len(call.app.bus.extensions), 'extension')} load."


async def _store(params: Doctor, call: Call) -> str:
    path = call.app.store.path
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} cannot be written to. Set AUTOCONTEXT_RUNS_ROOT to a folder that can.")
    if nearest != path:
        return f"{path} will be made by the first run."
    with closing(sqlite3.connect(path)) as db:
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise InputError(f"{path} is damaged: {verdict}. Restore a backup, or try sqlite3's .recover.")
        used = db.execute("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'").fetchone()
        names = db.execute("SELECT DISTINCT migration_set FROM _sqlite_migrations").fetchall() if used else []
    for schema in filter(None, (_schema(name) for (name,) in names)):
        call.app.store.open(schema)
    return f"{path} passes SQLite's check, and this version can open it."


def _schema(name: str) -> Migrations | None:
    """Plugins register no migrations, so they are looked for in the one that their name begins with."""
    plugin = name.partition("_")[0]
    if not (plugin.isidentifier() and (package := util.find_spec(f"autocontext.{plugin}"))):
        return None
    for module in pkgutil.iter_modules(package.submodule_search_locations or [], f"{package.name}."):
        if isinstance(found := getattr(import_module(module.name), "SCHEMA", None), Migrations) and found.name == name:
            return found
    return None


async def _logins(params: Doctor, call: Call) -> str:
    saved, path = Directory(call.app).logins, Credentials.of(call.app.settings).path
    if saved and os.name == "posix" and path.stat().st_mode & 0o077:
        raise InputError(f"Others can read {path}. Run: chmod 600 {path}")
    return f"Saved for {', '.join(saved)}." if saved else "None is saved."


async def _presets(params: Doctor, call: Call) -> str:
    presets = Directory(call.app).presets
    faults = []
    for name in presets.entries:
        try:
            presets.get(name)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(" ".join(faults))
    return f"{', '.join(presets.entries)}, in {presets.path}." if presets.entries else "None is defined."


async def _models(params: Doctor, call: Call) -> str:
    roles = Roles(call.app, params)
    routes = [await roles.route(role, main=role == "competitor") for role in ROLES]
    found: list[str] = []
    faults = list(dict.fromkeys(note for route in routes for note in route.notes))
    async with Session(call, ledger=Tally()) as session:
        for route in {one.ref: one for first in routes for one in (first, *first.spares)}.values():
            try:
                found.append(await _model(attrs.evolve(route, notes=()), session, call=params.call))
            except AutoctxError as error:
                faults.append(str(error))
    if faults:
        raise InputError(" ".join([*faults, *found]))
    return " ".join(found)


async def _model(route: Route, session: Session, *, call: bool) -> str:
    if obstacle := await route.obstacle(session.app):
        raise InputError(obstacle)
    model = await session.model("doctor", route, TRIAL_TOKENS)
    if call:
        session.budget.ceiling = Ceiling(session.budget.calls + 1)
        await model.complete(Request((Message("user", "Say ok."),)))
    price = "its cost is known" if model.metered else "its price is unknown, so --max-cost cannot be used"
    return f"{model.ref} {'answered' if call else 'is set up (--call tries it)'}; {price}."
