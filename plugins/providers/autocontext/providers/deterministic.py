"""A stand-in with no model behind it, for exercising a pipeline offline."""

import json
from math import inf

from autocontext.models import Endpoint, Provider, Reply, Request, Usage
from autocontext.records import Json, digest

_FORMATTED = {"date": "2000-01-01", "date-time": "2000-01-01T00:00:00Z", "uuid": "00000000-0000-4000-8000-000000000000"}


class Deterministic(Provider):
    """Fills in a schema if given one. Otherwise it repeats the last assistant turn, or else the input."""

    features = frozenset(("tools",))
    """It calls none, since made-up arguments could do harm."""

    def __init__(self, endpoint: Endpoint) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        if request.schema:
            text = json.dumps(_instance(request.schema, int(digest(request.messages)[:8], 16)))
        else:
            answers = (message for message in reversed(request.messages) if message.role == "assistant")
            text = next(answers, request.messages[-1]).content
        return Reply(text, Usage(sum(len(m.content.split()) for m in request.messages), len(text.split())))

    def cost(self, model: str, usage: Usage) -> float:
        return 0.0


def _instance(schema: Json, seed: int) -> object:
    match schema:
        case {"const": only}:
            return only
        case {"enum": options}:
            return options[seed % len(options)]
        case {"anyOf": [first, *_]}:
            return _instance(first, seed)
        case {"type": "object"}:
            return {name: _instance(part, seed) for name, part in schema.get("properties", {}).items()}
        case {"prefixItems": parts}:
            return [_instance(part, seed) for part in parts]
        case {"type": "array", "items": items}:
            return [_instance(items, seed)] * (schema.get("minItems") or 1)
        case {"format": str(name)} if name in _FORMATTED:
            return _FORMATTED[name]
        case {"type": "number"}:
            return _bounded(seed % 101 / 100, schema)
        case {"type": "integer"}:
            return _bounded(1, schema)
        case {"type": "boolean"}:
            return True
        case {"type": "null"}:
            return None
    return f"Placeholder {seed % 1000} from the deterministic stand-in."


def _bounded(number: float, schema: Json) -> object:
    above, below = schema.get("exclusiveMinimum", -inf), schema.get("exclusiveMaximum", inf)
    if not above < number < below:
        number = (above + below) / 2 if below - above <= 1 else above + 1 if number <= above else below - 1
    return min(max(number, schema.get("minimum", number)), schema.get("maximum", inf))
