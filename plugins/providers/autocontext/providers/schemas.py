"""Fits a JSON Schema to the hosted APIs, whose strict modes take only part of the standard."""

from typing import Any

_BOUNDS = (
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)


def without_bounds(schema: Any) -> Any:
    if isinstance(schema, list):
        return [without_bounds(part) for part in schema]
    if isinstance(schema, dict):
        bounds = {key for key in _BOUNDS if isinstance(schema.get(key), int | float)}
        return {key: without_bounds(part) for key, part in schema.items() if key not in bounds}
    return schema


def is_strict(schema: Any) -> bool:
    """Whether every object is closed and requires all its properties. OpenAI's strict mode refuses any other."""
    if isinstance(schema, dict) and schema.get("type") == "object":
        closed = schema.get("additionalProperties") is False
        if not (closed and set(schema.get("required", ())) == set(schema.get("properties", ()))):
            return False
    parts = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return all(map(is_strict, parts))
