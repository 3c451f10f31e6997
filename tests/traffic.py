"""Made-up production traces."""

import json

from autocontext.production_traces import build_trace, hash_user_id

NOON = "2026-04-17T12:00:00.000Z"


def trace(asked="Hello", answered="Hi", *, system="", user="", at=NOON, **changes):
    said = {"system": system, "user": asked, "assistant": answered}
    parts = {
        "provider": "openai",
        "model": "small",
        "messages": [{"role": role, "content": text, "timestamp": at} for role, text in said.items() if text],
        "timing": {"startedAt": at, "endedAt": at, "latencyMs": 120},
        "usage": {"tokensIn": 10, "tokensOut": 2},
        "env": {"environmentTag": "production", "appId": "shop"},
        "session": {"userIdHash": hash_user_id(user, "salt")} if user else None,
    }
    return build_trace(**parts | changes)


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
