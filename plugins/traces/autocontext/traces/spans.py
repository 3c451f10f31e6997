"""Makes traces of OpenTelemetry's GenAI spans, as OTLP JSON or the console exporter writes them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from ulid import ULID

from autocontext.production_traces import Trace, build_trace, hash_user_id, timestamp
from autocontext.records import Json

_SOURCE = {"emitter": "opentelemetry", "sdk": {"name": "gen-ai", "version": "1"}}
_CHATS = (None, "chat", "text_completion", "generate_content")
_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_FLAT_MESSAGE = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(role|content)")


def are_spans(value: Json) -> bool:
    return "resourceSpans" in value or {"context", "attributes"} <= value.keys()


def spans_in(value: Json) -> Iterator[Json]:
    """In the console exporter's shape."""
    if "resourceSpans" not in value:
        yield value
        return
    for resource in value["resourceSpans"]:
        about = {"attributes": _pairs(resource.get("resource", {}).get("attributes"))}
        for span in (span for scope in resource.get("scopeSpans", ()) for span in scope.get("spans", ())):
            status = span.get("status", {})
            yield {
                "context": {"trace_id": span["traceId"], "span_id": span["spanId"]},
                "start_time": _time(span["startTimeUnixNano"]),
                "end_time": _time(span["endTimeUnixNano"]),
                "status": {"status_code": str(status.get("code")), "description": status.get("message")},
                "attributes": _pairs(span.get("attributes")),
                "events": [{"attributes": _pairs(event.get("attributes"))} for event in span.get("events", ())],
                "resource": about,
            }


def trace_of(span: Json, salt: Callable[[], str]) -> Trace | None:
    """None for a span that is no call of a model."""
    facts = dict(span.get("resource", {}).get("attributes") or {})
    for part in (*(span.get("events") or ()), span):
        facts |= part.get("attributes") or {}
    model = facts.get("gen_ai.request.model") or facts.get("gen_ai.response.model")
    if not model or facts.get("gen_ai.operation.name") not in _CHATS or facts.get("llm.request.type") == "embedding":
        return None

    def fact(*names: str) -> Any:
        return next((facts[name] for name in names if facts.get(name)), None)

    started, ended = (datetime.fromisoformat(span[name]) for name in ("start_time", "end_time"))
    asked, answered = _messages(facts)
    ids = "".join(span["context"][name].lower().removeprefix("0x") for name in ("trace_id", "span_id"))
    people = {
        "userIdHash": fact("user.id", "enduser.id"),
        "sessionIdHash": fact("gen_ai.conversation.id", "session.id"),
    }
    provider = fact("gen_ai.provider.name", "gen_ai.system")
    return build_trace(
        trace_id=str(ULID(round(started.timestamp() * 1000).to_bytes(6) + sha256(ids.encode()).digest()[:10])),
        source=_SOURCE,
        provider=str(provider).lower() if str(provider).lower() in ("openai", "anthropic") else "other",
        model=model,
        messages=[
            *(said | {"timestamp": timestamp(started)} for said in asked or [{"role": "user", "content": ""}]),
            *(said | {"timestamp": timestamp(ended)} for said in answered[:1]),
        ],
        tool_calls=answered[0].get("toolCalls") if answered else None,
        timing={
            "startedAt": timestamp(started),
            "endedAt": timestamp(ended),
            "latencyMs": round((ended - started).total_seconds() * 1000),
        },
        usage={
            "tokensIn": int(fact("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens") or 0),
            "tokensOut": int(fact("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens") or 0),
        },
        env={
            "appId": _slug(fact("service.name")) or "app",
            "environmentTag": _slug(fact("deployment.environment.name", "deployment.environment")) or "production",
        },
        session={name: hash_user_id(str(given), salt()) for name, given in people.items() if given} or None,
        outcome=_outcome(span.get("status") or {}, fact("error.type")),
        metadata={"responseId": facts["gen_ai.response.id"]} if fact("gen_ai.response.id") else None,
    )


def _outcome(status: Json, error: str | None) -> Json:
    if not (error or status.get("status_code") in ("ERROR", "STATUS_CODE_ERROR", "2")):
        return {"label": "success"}
    return {"label": "failure", "error": {"type": error or "uncategorized", "message": status.get("description") or ""}}


def _messages(facts: Json) -> tuple[list[Json], list[Json]]:
    """What was asked, and what was answered."""
    flat: dict[str, dict[int, Json]] = defaultdict(lambda: defaultdict(dict))
    for found in filter(None, map(_FLAT_MESSAGE.fullmatch, facts)):
        flat[found[1]][int(found[2])][found[3]] = facts[found[0]]
    asked, answered = (
        _listed(facts.get(f"gen_ai.{name}.messages")) or [said for _, said in sorted(flat[old].items())]
        for name, old in (("input", "prompt"), ("output", "completion"))
    )
    system = [{"role": "system", "parts": parts}] if (parts := _listed(facts.get("gen_ai.system_instructions"))) else []
    return [_message(said, "user") for said in (*system, *asked)], [_message(said, "assistant") for said in answered]


def _message(said: Json, usual_role: str) -> Json:
    role = str(said.get("role") or usual_role).lower()
    texts, calls, attachments = [], [], []
    for part in said.get("parts") or [{"type": "text", "content": said.get("content")}]:
        if part["type"] == "text":
            texts.append(part.get("content") or "")
        elif part["type"] == "tool_call":
            arguments = part.get("arguments") or {}
            calls.append(
                {"toolName": part["name"], "args": arguments if isinstance(arguments, dict) else {"raw": arguments}}
            )
        elif part["type"] == "tool_call_response":
            role, result = "tool", part.get("response", part.get("result"))
            texts.append(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))
        elif part["type"] != "reasoning":
            attachments.append(part["type"])
    extras = {"toolCalls": calls, "metadata": attachments and {"attachments": attachments}}
    return {"role": _ROLES.get(role, role), "content": "\n".join(texts)} | {k: v for k, v in extras.items() if v}


def _listed(value: Any) -> list[Json]:
    """An exporter with no nested attributes writes them as JSON text."""
    if isinstance(value, str):
        return json.loads(value) if value.startswith("[") else [{"type": "text", "content": value}]
    return list(value or ())


def _pairs(pairs: list[Json] | None) -> Json:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: Json) -> Any:
    if "kvlistValue" in typed:
        return _pairs(typed["kvlistValue"].get("values"))
    if "arrayValue" in typed:
        return list(map(_value, typed["arrayValue"].get("values", ())))
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def _time(nanoseconds: str | int) -> str:
    return datetime.fromtimestamp(int(nanoseconds) // 1000 / 1e6, UTC).isoformat()


def _slug(name: object) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", str(name or "").lower()).strip("_-")
