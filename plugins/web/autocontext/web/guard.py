"""Keeps web pages and other machines away from a local server."""

import hmac
import secrets
from collections.abc import Callable, Mapping

import attrs
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from autocontext.redaction import protect
from autocontext.text import is_loopback

MOST_BODY_BYTES = 10_000_000


@attrs.frozen
class Guard:
    """ASGI middleware. A foreign Host is how DNS rebinding looks, and a foreign Origin is another site's page."""

    app: ASGIApp
    token: str = attrs.field(default="", repr=False)
    hosts: tuple[str, ...] = ()
    """Names that it may be reached by, besides loopback's."""
    public: frozenset[str] = frozenset()
    """Paths that need no token."""
    limits: Mapping[str, int] = attrs.Factory(dict)
    """For paths that take larger bodies."""
    most_bytes: int = MOST_BODY_BYTES
    complaint: Callable[[HTTPConnection, int, str], object] = lambda request, status, why: {"ok": False, "error": why}
    """The JSON of a refusal."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(HTTPConnection(scope)):
            await JSONResponse(self.complaint(HTTPConnection(scope), *refusal), refusal[0])(scope, receive, send)
        else:
            await self.app(scope, _limited(receive, self.limits.get(scope["path"], self.most_bytes)), send)

    def _refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not (
            ("/" not in host and is_loopback(f"http://{host}")) or host.rsplit(":", 1)[0] in map(str.lower, self.hosts)
        ):
            return 403, "This server does not answer to that Host. See --allow-host."
        if origin is not None and origin.lower().partition("://")[2] != host:
            return 403, "This server does not answer pages of another Origin."
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            # A page cannot give a socket headers.
            offered = request.query_params.get("token", "") if request.scope["type"] == "websocket" else ""
        # The models' own SDKs send a key in other headers.
        keys = (key.encode() for key in (offered, headers.get("x-api-key", ""), headers.get("api-key", "")))
        if (
            self.token
            and path not in self.public
            and not any(hmac.compare_digest(k, self.token.encode()) for k in keys)
        ):
            return 401, "Send the server's token, as: Authorization: Bearer TOKEN"
        length, most = headers.get("content-length", ""), self.limits.get(path, self.most_bytes)
        return (413, _too_large(most)) if length.isdecimal() and int(length) > most else None


def _limited(receive: Receive, most: int) -> Receive:
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > most:
            raise HTTPException(413, _too_large(most))
        return message

    return counting


def _too_large(most: int) -> str:
    return f"A body may have {most / 1e6:g} MB at most."


def token_or_new(given: str | None) -> str:
    """It is kept out of logs and results from here on."""
    protect(token := given or secrets.token_urlsafe(24))
    return token
