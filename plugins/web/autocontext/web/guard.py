"""Keeps web pages and other machines away from a local server."""

import hmac
from collections.abc import Mapping

import attrs
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(HTTPConnection(scope)):
            await JSONResponse({"ok": False, "error": refusal[1]}, refusal[0])(scope, receive, send)
        else:
            await self.app(scope, _limited(receive, self.limits.get(scope["path"], MOST_BODY_BYTES)), send)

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
        if self.token and path not in self.public and not hmac.compare_digest(offered.encode(), self.token.encode()):
            return 401, "Send the server's token, as: Authorization: Bearer TOKEN"
        length, most = headers.get("content-length", ""), self.limits.get(path, MOST_BODY_BYTES)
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
