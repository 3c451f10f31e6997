"""The way back to one client, and the end of the work when it hangs up."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping

import attrs
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from autocontext.errors import (
    AutoctxError,
    BlockedError,
    BudgetError,
    InputError,
    PluginError,
    RejectedError,
    TransientError,
)
from autocontext.gateway.wires import Chat, Messages
from autocontext.records import Json
from autocontext.redaction import redact
from autocontext.web import Guard, NotFoundError, json_body

MOST_BODY_BYTES = 50_000_000
EVENT_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}
_STATUSES = {
    NotFoundError: 404,
    BlockedError: 400,
    InputError: 400,
    RejectedError: 400,
    BudgetError: 429,
    PluginError: 500,
}


@attrs.define
class Outlet:
    request: Request
    _send: Send
    headers: dict[str, str] = attrs.Factory(dict)
    begun: bool = False
    last: bytes = b""
    """Sent once the work is over, so that a client which then hangs up at once cancels nothing."""

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.begun = True
        pairs = [(name.encode(), value.encode()) for name, value in {**headers, **self.headers}.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": pairs})

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def whole(self, content: bytes, status: int, headers: Mapping[str, str]) -> None:
        await self.begin(status, {"content-type": "application/json", **headers, "content-length": str(len(content))})
        self.last = content

    async def json(self, content: object, status: int = 200) -> None:
        await self.whole(json.dumps(content).encode(), status, {})


Handler = Callable[[Json, Outlet], Awaitable[None]]


@attrs.frozen
class Endpoint:
    """An ASGI application, made of a function that takes the body's JSON."""

    handle: Handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        outlet = Outlet(request := Request(scope, receive), send)
        try:
            work = asyncio.ensure_future(self.handle(await json_body(request), outlet))
            hang_up = asyncio.ensure_future(receive())
            hang_up.add_done_callback(lambda _: work.cancel())
            try:
                await work
            except asyncio.CancelledError:
                if hang_up.done() or outlet.begun:
                    return
                raise HTTPException(503, "The gateway is stopping.") from None
            finally:
                hang_up.cancel()
        except ClientDisconnect:
            return
        except (AutoctxError, HTTPException) as error:
            status, why = explained(error)
            outlet.headers |= _advice(error)
            await outlet.json(complaint(request, status, why), status)
        await send({"type": "http.response.body", "body": outlet.last})


def guarded(app: ASGIApp, token: str, hosts: tuple[str, ...] = (), public: frozenset[str] = frozenset()) -> Guard:
    return Guard(app, token, hosts, public, most_bytes=MOST_BODY_BYTES, complaint=complaint)


def complaint(request: HTTPConnection, status: int, why: str) -> Json:
    """In the shape that this client expects."""
    anthropic = request.scope["path"].startswith(Messages.path) or "anthropic-version" in request.headers
    return (Messages if anthropic else Chat).error(status, why)


def explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    usual = 429 if getattr(_transient(error), "status", None) == 429 else 502
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), usual), redact(str(error))


def _advice(error: Exception) -> dict[str, str]:
    """Both official SDKs obey these."""
    if not (cause := _transient(error)):
        return {"x-should-retry": "false"}
    return {"retry-after": f"{cause.wait:.0f}"} if cause.wait else {}


def _transient(error: Exception) -> TransientError | None:
    return next((one for one in (error, error.__cause__) if isinstance(one, TransientError)), None)
