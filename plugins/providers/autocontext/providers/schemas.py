"""Fits a JSON Schema to the hosted APIs, whose strict modes take only part of the standard."""

from typing import Any


def without_bounds(schema: Any) -> Any:
    if isinstance(schema, list):
        return [without_bounds(part) for part in schema]
    if isinstance(schema, dict):
        bounds = {key for key in ("maxLength", "maxItems") if isinstance(schema.get(key), int)}
        return {key: without_bounds(part) for key, part in schema.items() if key not in bounds}
    return schema
