"""Tools, made from typed functions."""

import inspect
import json
import re
from annotationlib import Format
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Literal, get_args, get_type_hints, overload

import attrs

from autocontext.agents.shapes import as_plain, read_as, shape_of
from autocontext.background import invoke
from autocontext.errors import InputError
from autocontext.models import Tool
from autocontext.records import Json
from autocontext.usercode import signature
from autocontext.workspace import Workspace

Effect = Literal["read", "write", "execute", "external", "delegate"]
"""Only the first changes nothing. The next two stay in the workspace or memory, and the last is a child task."""
NAME = re.compile(r"[A-Za-z0-9_-]{1,59}")
"""Short enough for every provider, even as the component `tool-NAME`."""


@attrs.frozen
class ActionCall:
    """One use of a tool. A function gets it through a parameter of this type, which the model is not shown."""

    name: str
    arguments: Json
    id: str = ""
    tenant: str = ""
    session: str = ""
    workspace: Workspace | None = None


@attrs.frozen
class ActionResult:
    text: str
    """All that the model sees."""
    data: object = None
    is_error: bool = False


Middleware = Callable[[ActionCall, Callable[[ActionCall], Awaitable[ActionResult]]], Awaitable[ActionResult]]


@attrs.frozen
class Action:
    name: str
    description: str
    parameters: Json = attrs.field(hash=False)
    function: Callable[..., object]
    bind: Callable[[ActionCall], Json]
    """Gives the function's keywords, or raises `ValueError`."""
    effect: Effect = "external"
    needs_approval: bool = False
    final: bool = False
    """Its result is the task's answer."""
    inheritable: bool = False

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)

    @property
    def tool(self) -> Tool:
        return Tool(self.name, self.description, self.parameters)

    async def execute(self, call: ActionCall | Json) -> ActionResult:
        try:
            keywords = self.bind(call if isinstance(call, ActionCall) else ActionCall(self.name, call))
        except ValueError as error:
            return ActionResult(f"Invalid arguments: {error}.", is_error=True)
        returned = await invoke(self.function, **keywords)
        returned = await invoke(list, returned) if inspect.isgenerator(returned) else returned
        return returned if isinstance(returned, ActionResult) else ActionResult(as_text(returned), returned)


@overload
def define_action(function: Callable[..., object], /, **options: Any) -> Action: ...
@overload
def define_action(**options: Any) -> Callable[[Callable[..., object]], Action]: ...
def define_action(function: Callable[..., object] | None = None, /, **options: Any) -> object:
    """Make a tool of a function, sync or async. Its docstring and annotations are what the model is told.

    `options`: name, description, parameters (a JSON Schema, in place of annotations), and the flags of `Action`.
    """
    if unknown := options.keys() - {"parameters", *attrs.fields_dict(Action)}:
        raise InputError(f"A tool has no option {min(unknown)}. Its function comes first: define_action(fn, name=...).")
    if function is None:
        return partial(define_action, **options)
    name = options.pop("name", getattr(function, "__name__", ""))
    if not NAME.fullmatch(name):
        raise InputError(
            f"A tool's name has up to 59 letters, digits, dashes and underscores, not {name!r}. Give name=."
        )
    if options.get("effect", "external") not in get_args(Effect):
        raise InputError(f"The effect of {name} must be one of: {', '.join(get_args(Effect))}.")
    description, given = options.pop("description", inspect.getdoc(function) or ""), options.pop("parameters", None)
    schema, bind = _by_annotations(function, name) if given is None else (given, _by_schema(given))
    return Action(name, description, schema, function, bind, **options)


def by_name(given: Iterable[Action | Callable[..., object]], *, strict: bool = False) -> dict[str, Action]:
    """Of two with one name the later stands, unless `strict`."""
    actions: dict[str, Action] = {}
    for action in (one if isinstance(one, Action) else define_action(one) for one in given):
        if strict and action.name in actions:
            raise InputError(f"Two tools are called {action.name}. Rename one.")
        actions[action.name] = action
    return actions


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(as_plain(value), ensure_ascii=False, default=str)
    return text.encode(errors="replace").decode()


def _by_annotations(function: Callable[..., object], name: str) -> tuple[Json, Callable[[ActionCall], Json]]:
    fields, injected = {}, []
    try:
        hints = get_type_hints(getattr(function, "func", function), include_extras=True, format=Format.FORWARDREF)
        for key, parameter in signature(function).parameters.items():
            kind = hints.get(key, Any)
            if kind is ActionCall:
                injected.append(key)
            elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                default = attrs.NOTHING if parameter.default is parameter.empty else parameter.default
                fields[key] = attrs.field(default=default, type=kind, kw_only=True)
        record = attrs.make_class("Arguments", fields)
        schema = shape_of(record)
    except (TypeError, NameError, ValueError) as error:
        raise InputError(
            f"Cannot describe the parameters of {name}: {error}. Use plainer types, or parameters=."
        ) from error

    def bind(call: ActionCall) -> Json:
        return attrs.asdict(read_as(call.arguments, record), recurse=False) | dict.fromkeys(injected, call)

    return schema, bind


def _by_schema(schema: Json) -> Callable[[ActionCall], Json]:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With an empty registry, a $ref is never fetched.
    validator = Draft202012Validator(schema, registry=Registry())

    def bind(call: ActionCall) -> Json:
        for error in validator.iter_errors(call.arguments):
            raise ValueError(f"{error.json_path}: {error.message[:300]}")
        return call.arguments

    return bind
