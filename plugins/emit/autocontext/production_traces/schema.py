"""ProductionTrace 1.0. These classes only check a trace, which itself stays a plain dict with camelCase keys."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import UNSET, Meta, UnsetType

Trace = dict[str, Any]
Free = dict[str, Any]
Name = Annotated[str, Meta(min_length=1)]
Slug = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]*\Z")]
Tag = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*\Z")]
Ulid = Annotated[str, Meta(pattern=r"^[0-9A-HJKMNP-TV-Z]{26}\Z")]
Hash = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, le=2**40)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Number = Annotated[float, Meta(ge=-1e300, le=1e300)]
MOST_FAULTS = 20


class _Part(msgspec.Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    pass


class _Sdk(_Part):
    name: Name
    version: Name


class _Source(_Part):
    emitter: Name
    sdk: _Sdk
    hostname: str | UnsetType = UNSET


class _Provider(_Part):
    name: Literal["openai", "anthropic", "openai-compatible", "langchain", "vercel-ai-sdk", "litellm", "other"]
    endpoint: str | UnsetType = UNSET
    provider_version: str | UnsetType = UNSET


class _Env(_Part):
    environment_tag: Tag
    app_id: Slug
    task_type: str | UnsetType = UNSET
    deployment_meta: Free | UnsetType = UNSET


class _ToolCall(_Part):
    tool_name: Name
    args: Free
    result: Any = UNSET
    duration_ms: Amount | UnsetType = UNSET
    error: str | UnsetType = UNSET


class _Message(_Part):
    role: Literal["user", "assistant", "system", "tool"]
    content: str
    timestamp: Time
    tool_calls: list[_ToolCall] | UnsetType = UNSET
    metadata: Free | UnsetType = UNSET


class _Timing(_Part):
    started_at: Time
    ended_at: Time
    latency_ms: Amount
    time_to_first_token_ms: Amount | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.ended_at < self.started_at:
            raise ValueError("endedAt is before startedAt")


class _Usage(_Part):
    tokens_in: Count
    tokens_out: Count
    estimated_cost_usd: Amount | UnsetType = UNSET
    provider_usage: Free | UnsetType = UNSET


class _Feedback(_Part):
    kind: Literal["thumbs", "rating", "correction", "edit", "custom"]
    submitted_at: Time
    ref: str
    score: Number | UnsetType = UNSET
    comment: str | UnsetType = UNSET


class _Links(_Part):
    scenario_id: Slug | UnsetType = UNSET
    run_id: str | UnsetType = UNSET
    eval_example_ids: list[str] | UnsetType = UNSET
    training_record_ids: list[str] | UnsetType = UNSET


class _Redaction(_Part):
    path: Name
    reason: Literal["pii-email", "pii-name", "pii-ssn", "secret-token", "pii-custom"]
    detected_by: Literal["client", "ingestion", "operator"]
    detected_at: Time
    category: str | UnsetType = UNSET


class _Session(_Part):
    user_id_hash: Hash | UnsetType = UNSET
    session_id_hash: Hash | UnsetType = UNSET
    request_id: str | UnsetType = UNSET


class _Error(_Part):
    type: str
    message: str
    stack: str | UnsetType = UNSET


class _Outcome(_Part):
    label: Literal["success", "failure", "partial", "unknown"] | UnsetType = UNSET
    score: Annotated[float, Meta(ge=0, le=1)] | UnsetType = UNSET
    reasoning: str | UnsetType = UNSET
    signals: dict[str, Number] | UnsetType = UNSET
    error: _Error | UnsetType = UNSET


class _Route(_Part):
    provider: Name
    model: Name
    endpoint: str | UnsetType = UNSET


class _Routing(_Part):
    chosen: _Route
    reason: Literal["default", "matched-route", "fallback"]
    evaluated_at: Time
    matched_route_id: str | UnsetType = UNSET
    fallback_reason: Literal["budget-exceeded", "latency-breached", "provider-error", "no-match"] | UnsetType = UNSET


class _Trace(_Part):
    schema_version: Literal["1.0"]
    trace_id: Ulid
    source: _Source
    provider: _Provider
    model: Name
    env: _Env
    messages: Annotated[list[_Message], Meta(min_length=1)]
    tool_calls: list[_ToolCall]
    timing: _Timing
    usage: _Usage
    feedback_refs: list[_Feedback]
    links: _Links
    redactions: list[_Redaction]
    session: _Session | UnsetType = UNSET
    outcome: _Outcome | UnsetType = UNSET
    routing: _Routing | UnsetType = UNSET
    metadata: Free | UnsetType = UNSET


class ValidationError(ValueError):
    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__(fields)
        self.fields = fields
        """What is wrong, by the path of each faulty field."""

    def __str__(self) -> str:
        return "; ".join(f"{path}: {fault}" if path else fault for path, fault in self.fields.items())


def validate_trace(trace: object) -> None:
    try:
        msgspec.convert(trace, _Trace)
    except msgspec.ValidationError:
        faults = zip(range(MOST_FAULTS), _faults(trace, _Trace, ""), strict=False)
        raise ValidationError({path.lstrip("."): fault for _, (path, fault) in faults}) from None


def _faults(value: object, kind: Any, path: str) -> Iterator[tuple[str, str]]:
    """msgspec stops at the first, so each part is put to it alone."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        inner = list(_inner_faults(value, kind, path))
        yield from inner or [(path, str(error))]


def _inner_faults(value: object, kind: Any, path: str) -> Iterator[tuple[str, str]]:
    while get_args(kind) and get_origin(kind) not in (list, dict, Literal):
        kind = get_args(kind)[0]
    if isinstance(value, list) and get_origin(kind) is list:
        for number, part in enumerate(value):
            yield from _faults(part, get_args(kind)[0], f"{path}[{number}]")
    elif isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, _Part):
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        yield from ((f"{path}.{name}", "Unknown field") for name in value if name not in fields)
        for name, field in fields.items():
            if name in value:
                yield from _faults(value[name], field.type, f"{path}.{name}")
            elif field.required:
                yield f"{path}.{name}", "Missing"
