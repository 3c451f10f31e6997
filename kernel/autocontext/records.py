"""Turns attrs records into JSON, JSON into records, and record types into JSON Schema."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from enum import EnumType
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

import attrs
import cattrs

from autocontext.errors import InputError
from autocontext.text import clip

Json = dict[str, Any]
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", Path: "string", NoneType: "null"}
_SEQUENCES: dict[Any, type] = {tuple: tuple, list: list, set: set, frozenset: frozenset, Sequence: list}


def _strictly(wanted: str, *types: type) -> Callable[[Any, Any], Any]:
    def check(value: Any, kind: Any) -> Any:
        if not isinstance(value, types) or (isinstance(value, bool) and kind is not bool):
            raise ValueError(f"expected {wanted}, got {clip(repr(value), 60)}")
        if kind is int and isinstance(value, int) and abs(value) >= 2**63:
            raise ValueError("expected a number of at most 18 digits")
        if kind is float and isinstance(value, int | float) and not abs(value) < 1e300:
            raise ValueError(f"expected a finite number, got {clip(repr(value), 60)}")
        return kind(value)

    return check


def new_converter() -> cattrs.Converter:
    """Left alone, cattrs reads None as "None", 2.9 as 2 and "abc" as three letters."""
    converter = cattrs.Converter(forbid_extra_keys=True)

    def sequence(value: Any, kind: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise ValueError(f"expected a list, got {clip(repr(value), 60)}")
        as_deque: Any = GenericAlias(deque, get_args(kind)[0])
        return _SEQUENCES[get_origin(kind)](converter.structure(value, as_deque))

    converter.register_structure_hook(str, _strictly("text", str))
    converter.register_structure_hook(int, _strictly("a whole number", int))
    converter.register_structure_hook(float, _strictly("a number", int, float))
    converter.register_structure_hook(bool, _strictly("true or false", bool))
    converter.register_structure_hook(Path, _strictly("a path", str, Path))
    converter.register_structure_hook_func(lambda kind: get_origin(kind) in _SEQUENCES, sequence)
    return converter


_converter = new_converter()


def structure[T](data: object, kind: type[T], converter: cattrs.Converter = _converter) -> T:
    """Build a record from plain data, or raise a `ValueError` that names each faulty field."""
    if not isinstance(data, dict):
        raise ValueError(f"expected an object, got {clip(repr(data), 60)}")
    try:
        return converter.structure(data, kind)
    except cattrs.BaseValidationError as error:
        faults = cattrs.transform_error(error, format_exception=_explain)[:5]
        placed = (fault.rpartition(" @ $") for fault in faults)
        raise ValueError("; ".join(f"{at[1:]}: {why}" if at else why for why, _, at in placed)) from error


def structure_known[T](data: Json, kind: type[T]) -> T:
    """For another tool's files: nulls and unknown keys are passed over, at any depth, unless one looks misspelt."""

    def known(value: object, of: Any) -> object:
        if isinstance(value, list) and get_origin(of) is tuple:
            return [known(part, get_args(of)[0]) for part in value]
        if not (isinstance(value, dict) and isinstance(of, type) and attrs.has(of)):
            return value
        fields = attrs.fields_dict(of)
        for key in map(str, value.keys() - fields.keys()):
            for meant in get_close_matches(key, fields.keys() - value.keys(), 1, cutoff=0.88):
                raise ValueError(f"there is no key {key}; it should be {meant}")
        return {key: known(part, fields[key].type) for key, part in value.items() if key in fields and part is not None}

    return structure(known(data, kind), kind)


def _explain(error: BaseException, kind: type | None) -> str:
    for literal in (one for one in (kind, *get_args(kind)) if get_origin(one) is Literal):
        return f"expected one of {', '.join(map(str, get_args(literal)))}"
    return (
        str(error.args[0])
        if type(error) is ValueError or isinstance(error, InputError)
        else cattrs.v.format_exception(error, kind)
    )


def unstructure(record: object) -> Any:
    return _converter.unstructure(record)


def dumps(record: object) -> str:
    return json.dumps(unstructure(record), separators=(",", ":"))


def loads[T](text: str, kind: type[T]) -> T:
    return structure(json.loads(text), kind)


def digest(value: object) -> str:
    """A stable SHA-256 of a record or of plain data."""
    return hashlib.sha256(json.dumps(unstructure(value), sort_keys=True).encode()).hexdigest()


def schema_of(kind: Any, of_part: Callable[[Any], Json] | None = None) -> Json:
    """JSON Schema for the closed set of types that records are made of. `of_part` may know more, for their parts."""
    origin, arguments, of_part = get_origin(kind), get_args(kind), of_part or schema_of
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    if kind in (Any, object, dict, list):
        return {"type": "object"} if kind is dict else {"type": "array", "items": {}} if kind is list else {}
    if origin is Literal or isinstance(kind, EnumType):
        options = list(arguments) or [member.value for member in kind]
        return schema_of(type(options[0])) | {"enum": options}
    if origin is UnionType:
        return {"anyOf": list(map(of_part, arguments))}
    if origin in _SEQUENCES:
        return {"type": "array", "items": of_part(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": of_part(arguments[1])}
    if not attrs.has(kind):
        raise TypeError(f"{kind} has no JSON Schema")
    fields = attrs.fields(attrs.resolve_types(kind))
    properties = {field.name: of_part(field.type) | field.metadata.get("schema", {}) for field in fields}
    return closed_object(properties) | {"required": [field.name for field in fields if field.default is attrs.NOTHING]}


def closed_object(properties: Json) -> Json:
    """The schema of an object with exactly these properties, as providers' strict modes want it."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
