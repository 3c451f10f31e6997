"""The user's own types, as tools' parameters and tasks' outputs: their JSON Schema, and values read into them."""

import dataclasses
import json
from contextlib import suppress
from datetime import date, datetime
from functools import partial, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAliasType, cast, get_args, get_origin, get_type_hints, is_typeddict

import attrs
import cattrs

from autocontext.errors import InputError
from autocontext.records import Json, closed_object, new_converter, schema_of, structure
from autocontext.text import clip

_DATES = {date: "date", datetime: "date-time"}
_LENGTH = "minItems", "maxItems"


def shape_of(kind: Any, within: tuple[Any, ...] = ()) -> Json:
    """Raises `TypeError` for a type that JSON cannot carry."""
    if kind in within:
        raise TypeError(f"{getattr(kind, '__name__', kind)} contains itself")
    origin, arguments, of_part = get_origin(kind), get_args(kind), partial(shape_of, within=(*within, kind))
    if isinstance(kind, TypeAliasType):
        return of_part(kind.__value__)
    if origin is Annotated:
        said = next(({"description": note} for note in arguments[1:] if isinstance(note, str)), {})
        return of_part(arguments[0]) | said
    if origin and not arguments:
        raise TypeError(f"{kind} does not say what it holds")
    if _is_fixed(kind):
        return {"type": "array", "items": of_part(reduce(or_, arguments))} | dict.fromkeys(_LENGTH, len(arguments))
    if origin is dict and of_part(arguments[0]).get("type", "string") != "string":
        raise TypeError(f"the keys of {kind} are not text")
    if isinstance(kind, type) and kind in _DATES:
        return {"type": "string", "format": _DATES[kind]}
    if _is_pydantic(kind):
        return _shape_of_model(kind)
    if not _is_record(kind):
        return schema_of(kind, of_part)
    kinds, required = _fields(kind)
    return closed_object({name: of_part(part) for name, part in kinds.items()}) | {"required": required}


def require_output(kind: object) -> None:
    if not _is_record(kind):
        raise InputError("output must be an attrs class, a dataclass, a TypedDict or a pydantic model.")
    try:
        shape_of(kind)
    except (TypeError, NameError) as error:
        raise InputError(f"Cannot describe the output: {error}. Use plainer types.") from error


def _is_record(kind: object) -> bool:
    checks = attrs.has, dataclasses.is_dataclass, is_typeddict, _is_pydantic
    return isinstance(kind, type) and any(check(kind) for check in checks)


def read_as[T](data: object, kind: type[T]) -> T:
    """Raises a `ValueError` that names each faulty field."""
    return structure(data, kind, _converter)


def as_plain(value: object) -> object:
    return _converter.unstructure(value)


def _fields(kind: Any) -> tuple[dict[str, Any], list[str]]:
    """Their types, and the names of those with no default."""
    hints = get_type_hints(kind, include_extras=not is_typeddict(kind))
    if is_typeddict(kind):
        return hints, [name for name in hints if name in kind.__required_keys__]
    if attrs.has(kind):
        needed = {field.name: field.default is attrs.NOTHING for field in attrs.fields(kind) if field.init}
        hints = {field.name: field.type or Any for field in attrs.fields(kind)} | hints
    else:
        needed = {one.name: one.default is one.default_factory for one in dataclasses.fields(kind) if one.init}
    return {name: hints[name] for name in needed}, [name for name in needed if needed[name]]


def _is_pydantic(kind: object) -> bool:
    return hasattr(kind, "model_validate")


def _shape_of_model(kind: Any) -> Json:
    try:
        schema = kind.model_json_schema()
    except RuntimeError as error:
        raise TypeError(f"{kind.__name__}: {str(error).splitlines()[0]}") from error
    return dict(_inlined(schema, schema.pop("$defs", {})))


def _inlined(schema: Any, definitions: Json, within: tuple[str, ...] = ()) -> Any:
    """Not every provider follows a reference, and one inside another schema would lead nowhere."""
    if isinstance(schema, list):
        return [_inlined(part, definitions, within) for part in schema]
    if not isinstance(schema, dict):
        return schema
    rest = {key: _inlined(part, definitions, within) for key, part in schema.items() if key != "$ref"}
    # The hosted APIs take only closed objects, and no tagged union.
    if rest.get("type") == "object" and "properties" in rest:
        rest.setdefault("additionalProperties", False)
    if isinstance(rest.get("oneOf"), list):
        rest["anyOf"] = rest.pop("oneOf")
        rest.pop("discriminator", None)
    if not (name := schema.get("$ref", "").rpartition("/")[2]):
        return rest
    if name in within:
        raise TypeError(f"{name} contains itself")
    return _inlined(definitions[name], definitions, (*within, name)) | rest


def _as_model(value: object, kind: Any) -> object:
    """Through JSON, which is the only way that a strict model takes a date or an enum."""
    try:
        return kind.model_validate_json(json.dumps(value))
    except ValueError as error:
        faults = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in cast("Any", error).errors()[:5])
        raise ValueError("; ".join(faults)) from error


def _is_fixed(kind: object) -> bool:
    return get_origin(kind) is tuple and ... not in get_args(kind)


def _as_fixed(value: object, kind: Any) -> tuple[object, ...]:
    if not isinstance(value, list) or len(value) != len(parts := get_args(kind)):
        raise ValueError(f"expected a list like {kind}, got {clip(repr(value), 60)}")
    return tuple(map(_converter.structure, value, parts, strict=True))


def _either(value: object, union: Any) -> object:
    """The first option that fits. A whole number fits `float` too, so its own type goes first."""
    for option in sorted(get_args(union), key=lambda option: option is not type(value)):
        with suppress(ValueError, TypeError, LookupError, AttributeError, cattrs.BaseValidationError):
            if (option is NoneType) == (value is None):
                return None if value is None else _converter.structure(value, option)
    raise ValueError(f"expected {union}, got {clip(repr(value), 60)}")


def _is_set(kind: object) -> bool:
    return getattr(kind, "__origin__", kind) in (set, frozenset)


def _in_order(members: set[object]) -> list[object]:
    """A set's own order differs in each process, so the ledger would not know a request that quotes it."""
    return sorted(map(as_plain, members), key=repr)


def _is_choice(kind: object) -> bool:
    """cattrs has only `X | None`."""
    return get_origin(kind) is UnionType and len(set(get_args(kind)) - {NoneType}) > 1


_converter = new_converter()
_converter.register_structure_hook(date, lambda text, kind: kind.fromisoformat(text))
_converter.register_structure_hook_func(_is_pydantic, _as_model)
_converter.register_structure_hook_func(_is_fixed, _as_fixed)
_converter.register_unstructure_hook_func(_is_pydantic, lambda model: model.model_dump(mode="json"))
_converter.register_structure_hook_func(_is_choice, _either)
_converter.register_unstructure_hook_func(_is_set, _in_order)
