"""What an operation is made of. Every door is derived from this."""

import inspect
import json
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_type_hints

import attrs

from autocontext.errors import AutoctxError, InputError, PluginError, remedy
from autocontext.hooks import Op
from autocontext.plugins import Plugins, describe
from autocontext.records import Json, schema_of, structure, unstructure

if TYPE_CHECKING:
    from autocontext.app import App


def param(
    description: str,
    default: Any = attrs.NOTHING,
    *,
    flags: tuple[str, ...] = (),
    positional: bool = False,
    metavar: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    local_only: bool = False,
) -> Any:
    """Declare one parameter of an operation.

    `flags` replace the `--option` made from the field's name. A `local_only` parameter is withheld from
    doors that a model or a network can reach.
    """

    def check_bounds(_: object, field: attrs.Attribute[Any], value: float | None) -> None:
        if value is not None and minimum is not None and value < minimum:
            raise ValueError(f"{field.name} must be at least {minimum:,}")
        if value is not None and maximum is not None and value > maximum:
            raise ValueError(f"{field.name} must be at most {maximum:,}")

    schema = {"description": description, "minimum": minimum, "maximum": maximum}
    if isinstance(default, str | int | float) and default != "":
        schema["default"] = default
    metadata = {
        "schema": {key: value for key, value in schema.items() if value is not None},
        "flags": flags,
        "positional": positional,
        "metavar": metavar,
        "local_only": local_only,
    }
    return attrs.field(default=default, validator=check_bounds, metadata=metadata)


@attrs.frozen
class Nothing:
    """The parameters of an operation that has none."""


class Result:
    """Base of every operation's result record."""

    __slots__ = ()

    def render(self) -> str:
        """The result as a person reads it. One that is meant for programs may leave this as JSON."""
        return json.dumps(unstructure(self), indent=2, ensure_ascii=False)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For notebooks."""
        printer.text(self.render())

    @property
    def exit_code(self) -> int:
        return 0


class Documented(Result):
    """Its first field has a shape that other tools have fixed, which `--output json` prints by itself."""

    __slots__ = ()


class Listener:
    """Hears from an operation while it runs. Each door has its own; this one ignores everything."""

    def say(self, text: str) -> None:
        """Something the caller should know now, such as the plan."""

    def progress(self, done: int, total: int, activity: str) -> None:
        """How far the work has come."""

    def began(self, subject: str) -> None:
        """The id of what it works on, such as a run, by which that can be followed."""


@attrs.frozen
class Call:
    """What an operation is given beside its parameters."""

    app: App
    listener: Listener = attrs.Factory(Listener)
    local: bool = True
    """False when the caller is a model or a network client rather than the user's own shell or program."""


def parameters[P](arguments: Mapping[str, object], kind: type[P], unoffered: Collection[str] = ()) -> P:
    try:
        return structure(dict(arguments), kind)
    except ValueError as error:
        offered = (name for name in attrs.fields_dict(cast(Any, kind)) if name not in unoffered)
        known = f". It takes: {', '.join(offered)}." if "extra fields" in str(error) else ""
        raise InputError(f"Invalid arguments: {error}{known}") from None


@attrs.frozen
class Operation:
    """An `Op` with its code loaded."""

    op: Op
    function: Callable[[Any, Call], Awaitable[Result]]
    params: type[Any]
    result: type[Result]

    @classmethod
    def load(cls, op: Op, plugins: Plugins) -> Operation:
        function = plugins.load(op)
        try:
            hints = get_type_hints(function)
            params, result = hints[next(iter(inspect.signature(function).parameters))], hints["return"]
            schema_of(params), schema_of(result)
        except (KeyError, NameError, StopIteration, TypeError) as error:
            raise PluginError(
                f"plugin {plugins.owner(op)!r}: {op.target} must be annotated with attrs records "
                f"for its parameters and its result ({describe(error)})."
            ) from error
        return cls(op, function, params, result)

    @property
    def description(self) -> str:
        return "\n\n".join(filter(None, (self.op.summary, "" if self.op.fixed else inspect.getdoc(self.function))))

    @property
    def local_only(self) -> set[str]:
        return {field.name for field in attrs.fields(self.params) if field.metadata.get("local_only")}

    def remote_schema(self) -> Json:
        schema = schema_of(self.params)
        for name in (*self.local_only, *dict(self.op.fixed)):
            del schema["properties"][name]
        return schema

    def checked(self, arguments: Mapping[str, object], app: App, *, local: bool) -> Any:
        """Its parameters, if that caller may give them."""
        withheld = {self.op.name} if self.op.local_only else self.local_only & arguments.keys()
        if withheld and not local:
            raise InputError(f"{', '.join(sorted(withheld))} can be given only on the command line or in Python.")
        if settled := arguments.keys() & dict(self.op.fixed):
            raise InputError(f"{self.op.name} takes no {min(settled)}.")
        if not local:
            _require_text(arguments)
        params = parameters({**arguments, **dict(self.op.fixed)}, self.params, () if local else self.local_only)
        if not local:
            require_inside(attrs.astuple(params, recurse=False), app)
        return params

    async def perform(self, arguments: Mapping[str, object], call: Call) -> Result:
        try:
            return await self.function(self.checked(arguments, call.app, local=call.local), call)
        except sqlite3.Error as error:
            raise AutoctxError(f"Cannot use the database {call.app.store.path}: {error}.{remedy(error)}") from error
        except OSError as error:
            raise AutoctxError(f"{error}.{remedy(error)}") from error


def _require_text(arguments: Mapping[str, object]) -> None:
    """JSON can spell what no command line could."""
    try:
        if "\\u0000" in json.dumps(arguments, ensure_ascii=False).encode().decode().replace("\\\\", ""):
            raise ValueError
    except (ValueError, RecursionError) as error:
        raise InputError("The arguments hold a NUL or half a character, or are nested too deeply.") from error


def require_inside(values: Iterable[object], app: App) -> None:
    """A remote caller's paths must stay in the project. An operation checks those that it takes as text."""
    for value in values:
        if isinstance(value, tuple):
            require_inside(value, app)
        elif isinstance(value, Path) and not any(
            map(value.resolve().is_relative_to, (app.settings.root, app.runs_folder.resolve()))
        ):
            raise InputError(f"From here, a file or folder must be inside {app.settings.root}, and {value} is not.")
