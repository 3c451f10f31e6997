"""Lets handlers see and change provider requests and replies."""

import attrs

from autocontext.errors import PluginError
from autocontext.extensions import Bus, HookEvents
from autocontext.models import Message, Reply, Request
from autocontext.records import Json, structure, unstructure


def announce_request(bus: Bus, role: str, provider: str, request: Request) -> Request:
    if not bus.hears(HookEvents.BEFORE_PROVIDER_REQUEST):
        return request
    before = _payload(request)
    after = bus.announce(HookEvents.BEFORE_PROVIDER_REQUEST, provider=provider, role=role, **_payload(request))
    if all(after[key] == value for key, value in before.items()):
        return request
    system = [{"role": "system", "content": after["system"]}] if after["system"] else []
    turns = (
        after["messages"] if before["multiturn"] else [_spelled(request.messages[-1]) | {"content": after["prompt"]}]
    )
    fields = {name: after[name] for name in ("model", "max_tokens", "temperature")}
    try:
        changed = structure({"messages": [*system, *turns], "schema": after["output_schema"], **fields}, Request)
    except (ValueError, TypeError) as error:
        raise PluginError(f"An extension left an invalid provider request: {error}") from error
    return attrs.evolve(request, **{name: getattr(changed, name) for name in (*fields, "messages", "schema")})


def announce_reply(bus: Bus, role: str, provider: str, request: Request, reply: Reply) -> Reply:
    if not bus.hears(HookEvents.AFTER_PROVIDER_RESPONSE):
        return reply
    after = bus.announce(
        HookEvents.AFTER_PROVIDER_RESPONSE,
        provider=provider,
        role=role,
        model=request.model,
        request=_payload(request),
        text=reply.text,
        usage={"input_tokens": reply.usage.tokens_in, "output_tokens": reply.usage.tokens_out},
        cost_usd=reply.cost_usd,
        stop_reason=reply.stop,
        constrained=request.schema is not None,
    )
    if not isinstance(after["text"], str):
        raise PluginError("An extension replaced a reply with something that is not text.")
    return attrs.evolve(reply, text=after["text"])


def _spelled(message: Message) -> Json:
    return {name: value for name, value in unstructure(message).items() if value or name == "content"}


def _payload(request: Request) -> Json:
    turns = list(map(_spelled, request.messages))
    system = turns.pop(0)["content"] if turns[0]["role"] == "system" else ""
    multiturn = len(turns) != 1
    return {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "output_schema": request.schema,
        "multiturn": multiturn,
        "system": system,
        **({"messages": turns} if multiturn else {"prompt": turns[0]["content"]}),
    }
