"""Makes a trace, and spells one the same way in any language."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from ulid import ULID

from autocontext.production_traces.schema import Trace, ValidationError, validate_trace

SOURCE = {"emitter": "sdk", "sdk": {"name": "autoctx-emit", "version": "0.1.0"}}
Part = Mapping[str, Any]


def build_trace(
    *,
    provider: str,
    model: str,
    messages: Sequence[Part],
    timing: Part,
    usage: Part,
    env: Part,
    source: Part | None = None,
    tool_calls: Sequence[Part] | None = None,
    session: Part | None = None,
    outcome: Part | None = None,
    feedback_refs: Sequence[Part] | None = None,
    links: Part | None = None,
    redactions: Sequence[Part] | None = None,
    routing: Part | None = None,
    metadata: Part | None = None,
    trace_id: str | None = None,
) -> Trace:
    """A checked copy of what is given, or a `ValidationError` that names each faulty field."""
    optional = {"session": session, "outcome": outcome, "routing": routing, "metadata": metadata}
    parts = {
        "schemaVersion": "1.0",
        "traceId": str(ULID()) if trace_id is None else trace_id,
        "source": source or SOURCE,
        "provider": {"name": provider},
        "model": model,
        "env": env,
        "messages": messages,
        "toolCalls": tool_calls or [],
        "timing": timing,
        "usage": usage,
        "feedbackRefs": feedback_refs or [],
        "links": links or {},
        "redactions": redactions or [],
        **{name: part for name, part in optional.items() if part is not None},
    }
    try:
        trace: Trace = msgspec.to_builtins(parts, str_keys=True)
    except TypeError, RecursionError:
        trace = {name: _copied(name, part) for name, part in parts.items()}  # Again, to name the part at fault.
    validate_trace(trace)
    return trace


def _copied(name: str, part: object) -> Any:
    try:
        return msgspec.to_builtins(part, str_keys=True)
    except (TypeError, RecursionError) as error:
        raise ValidationError({name: str(error)}) from None


def canonical_json(value: Any) -> str:
    """RFC 8785. What JavaScript could not hold, such as NaN, is a `ValueError`."""
    import rfc8785

    return rfc8785.dumps(value).decode()


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
