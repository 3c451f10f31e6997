"""Turns one call into one trace. Nothing that goes wrong here reaches the application."""

import logging
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import msgspec
from ulid import ULID

from autocontext.integrations import sessions
from autocontext.integrations.exchange import Exchange, Json, message
from autocontext.production_traces import TraceSink, ValidationError, build_trace, hash_user_id, install_salt, timestamp
from autocontext.production_traces.places import home

SECONDS_BETWEEN_WARNINGS = 60
ERROR_TYPES = {
    "RateLimitError": "rateLimited",
    "APITimeoutError": "timeout",
    "BadRequestError": "badRequest",
    "AuthenticationError": "authentication",
    "PermissionDeniedError": "permissionDenied",
    "NotFoundError": "notFound",
    "APIConnectionError": "apiConnection",
    "ContentFilterFinishReasonError": "contentFilter",
    "LengthFinishReasonError": "lengthCap",
    "APIError": "upstreamError",
}
_warned_at: dict[str, float] = {}


def harmless[**P, T](work: Callable[P, T]) -> Callable[P, T | None]:
    @wraps(work)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return work(*args, **kwargs)
        except Exception as error:  # noqa: BLE001 - the sink and the client are foreign code
            if time.monotonic() >= _warned_at.get(work.__name__, -1e9) + SECONDS_BETWEEN_WARNINGS:
                _warned_at[work.__name__] = time.monotonic()
                logging.getLogger("autocontext").warning("A trace could not be recorded in full: %r", error)
            return None

    return attempt


class Recorder:
    """What all the calls of one client share."""

    def __init__(
        self, provider: str, protocols: dict[str, type[Exchange]], sink: TraceSink, env: Json, root: Path | None = None
    ) -> None:
        _require_valid(provider, env)
        self.provider, self.protocols, self.sink, self.env = provider, protocols, sink, env
        self._root = home(root).parent

    @harmless
    def begin(self, options: Any) -> Recording | None:
        protocol = self.protocols.get(options.url.partition("?")[0])
        if not (protocol and options.method == "post"):
            return None
        # A copy, since the application may add to its messages before a stream ends.
        return Recording(self, protocol(plain({**options.json_data, **(options.extra_json or {})})))

    @harmless
    def hashes(self, session: sessions.Session) -> Json:
        ids = {"userIdHash": session.user_id, "sessionIdHash": session.session_id}
        return {name: hash_user_id(str(id), self._salt) for name, id in ids.items() if id is not None}

    @cached_property
    def _salt(self) -> str:
        return install_salt(self._root)


class Recording:
    def __init__(self, recorder: Recorder, exchange: Exchange) -> None:
        self.recorder, self.exchange, self.id = recorder, exchange, str(ULID())
        self.reading = False
        """Whether the application is waiting for a piece of a stream."""
        self.metadata: Json = {}
        self.unseen = False
        """Whether it read the reply in a way that we cannot follow."""
        self._session, self._unfinished = sessions.current.get(), {os.getpid()}
        self._started_at, self._started = datetime.now(UTC), time.perf_counter()
        self._first_token: float | None = None
        self._last_event: float | None = None
        if self._session:
            self._session.trace_ids.append(self.id)

    @harmless
    def take_reply(self, reply: object) -> None:
        self.exchange.take_reply(plain(reply))

    @harmless
    def take_event(self, event: object) -> None:
        self.exchange.take_event(plain(event))
        self._last_event = time.perf_counter()
        if self._first_token is None and (self.exchange.calls or any(self.exchange.pieces)):
            self._first_token = self._last_event

    @harmless
    def finish(self, error: BaseException | None = None, *, abandoned: bool = False) -> None:
        """Only the first ending counts, and only in the process that began the call."""
        try:
            self._unfinished.remove(os.getpid())
        except KeyError:
            return
        exchange, ended = self.exchange, (abandoned and self._last_event) or time.perf_counter()
        if completion := getattr(error, "completion", None):
            self.take_reply(completion)
        timing = self._timing(ended)
        asked = [said | {"timestamp": timing["startedAt"]} for said in self._asked() or [message("user", "")]]
        reply, outcome = exchange.answered() | {"timestamp": timing["endedAt"]}, self._outcome(error, abandoned)
        replied = reply["content"] or exchange.calls or outcome["label"] == "success"
        tokens_in, tokens_out = exchange.tokens()
        usage = {name: value for name, value in exchange.usage.items() if value is not None}
        facts = {
            "responseId": exchange.id,
            "responseModel": exchange.model != exchange.body.get("model") and exchange.model,
            "finishReason": exchange.finish_reason,
            "continues": exchange.body.get("previous_response_id") or exchange.body.get("conversation"),
        }
        trace = build_trace(
            trace_id=self.id,
            provider=self.recorder.provider,
            model=exchange.body.get("model") or "unknown",
            messages=[*asked, reply] if replied else asked,
            tool_calls=reply.get("toolCalls"),
            timing=timing,
            usage={"tokensIn": tokens_in, "tokensOut": tokens_out, "providerUsage": usage},
            env=self.recorder.env,
            session=(self._session and self.recorder.hashes(self._session)) or None,
            outcome=outcome,
            metadata={name: fact for name, fact in facts.items() if fact} | self.metadata,
        )
        self.recorder.sink.add(trace)

    @harmless
    def _asked(self) -> list[Json]:
        return list(self.exchange.asked())

    def _timing(self, ended: float) -> Json:
        seconds, first = ended - self._started, self._first_token
        return {
            "startedAt": timestamp(self._started_at),
            "endedAt": timestamp(self._started_at + timedelta(seconds=seconds)),
            "latencyMs": round(1000 * seconds),
            **({"timeToFirstTokenMs": round(1000 * (first - self._started))} if first else {}),
        }

    def _outcome(self, error: BaseException | None, abandoned: bool) -> Json:
        if isinstance(error, Exception):
            kinds = (ERROR_TYPES.get(kind.__name__) for kind in type(error).__mro__)
            kind = next(filter(None, kinds), "uncategorized")
            return {"label": "failure", "error": {"type": kind, "message": str(error)}}
        if self.exchange.failure:
            return {"label": "failure", "error": {"type": "upstreamError", "message": self.exchange.failure}}
        if self.unseen and not (self.exchange.finish_reason or self._last_event):
            return {"label": "unknown", "reasoning": "The application read the raw reply itself."}
        if (error or abandoned) and not self.exchange.finish_reason:
            return {"label": "partial", "reasoning": "The application stopped before the reply's end."}
        return {"label": "success"}


def plain(value: object) -> Any:
    """The clients' models are built unchecked, and dumping them the usual way warns of that and is slow."""
    return msgspec.to_builtins(value, str_keys=True, enc_hook=_fields)


def _fields(part: object) -> Json | None:
    """What is no model is a marker such as `omit`, or an open file."""
    return vars(part) if hasattr(part, "model_dump") else None


def _require_valid(provider: str, env: dict[str, str]) -> None:
    """Now, or every trace would be lost."""
    now = timestamp()
    try:
        build_trace(
            provider=provider,
            model="any",
            messages=[{"role": "user", "content": "", "timestamp": now}],
            timing={"startedAt": now, "endedAt": now, "latencyMs": 0},
            usage={"tokensIn": 0, "tokensOut": 0},
            env=env,
        )
    except ValidationError as error:
        raise ValueError(f"app_id and environment_tag take lower-case letters, digits, - and _. {error}") from None
