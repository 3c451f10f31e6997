"""Keeps web pages and other machines away from a local server."""

import hmac

import attrs
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from autocontext.text import is_loopback

MOST_BODY_BYTES = 10_000_000
_TOO_LARGE = f"A body may have {MOST_BODY_BYTES / 1e6:g} MB at most."


@attrs.frozen
class Guard:
    """ASGI middleware. A foreign Host is how DNS rebinding looks, and a foreign Origin is another site's page."""

    app: ASGIApp
    token: str = attrs.field(default="", repr=False)
    hosts: tuple[str, ...] = ()
    """Names that it may be reached by, besides loopback's."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(Headers(scope=scope)):
            await JSONResponse({"ok": False, "error": refusal[1]}, refusal[0])(scope, receive, send)
        else:
            await self.app(scope, _limited(receive), send)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not (("/" not in host and is_loopback(f"http://{host}")) or host.rsplit(":", 1)[0] in self.hosts):
            return 403, "This server does not answer to that Host."
        if origin is not None and origin.lower().partition("://")[2] != host:
            return 403, "This server does not answer pages of another Origin."
        if self.token and not hmac.compare_digest(
            headers.get("authorization", "").encode(), f"Bearer {self.token}".encode()
        ):
            return 401, "Send the server's token, as: Authorization: Bearer TOKEN"
        length = headers.get("content-length", "")
        return (413, _TOO_LARGE) if length.isdecimal() and int(length) > MOST_BODY_BYTES else None


def _limited(receive: Receive) -> Receive:
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > MOST_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
