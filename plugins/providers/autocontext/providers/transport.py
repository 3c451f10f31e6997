"""One HTTP exchange with a provider, with its failures sorted by what to do about them."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext
from typing import Any

import httpx

from autocontext.errors import AutoctxError, CallError, ProviderError, RejectedError, TransientError
from autocontext.models import Relayed
from autocontext.records import Json
from autocontext.redaction import redact
from autocontext.text import one_line

CONNECT_SECONDS = 10
PROBE_SECONDS = 2
MOST_BYTES = 200_000_000
_USUAL_HEADERS = {"content-type": "application/json", "accept-encoding": "gzip", "user-agent": "autoctx"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_ADVICE = {
    401: "Check the API key.",
    402: "Check the account's billing.",
    403: "Check the API key and its permissions.",
    404: "Check the model name and the base URL.",
}
_OUT_OF_CREDIT = ("insufficient_quota", "credit balance is too low")
_BAD_KEY = ("API key not valid", "API_KEY_INVALID")
"""Gemini says so with a 400."""
_NO_IMAGES = "image input is not supported"
"""llama.cpp says so with a 500."""


class Transport:
    def __init__(self, base_url: str, headers: Mapping[str, str], timeout: float, query: str = "") -> None:
        self.base_url = base_url
        self._headers = _USUAL_HEADERS | {name.lower(): value for name, value in headers.items()}
        self._timeout, self._url = timeout, cache(lambda path: httpx.URL(base_url + path + (query and f"?{query}")))
        # One small client per call in flight: a single large httpx pool is several times slower.
        self._idle: list[httpx.AsyncClient] = []

    async def exchange[T](self, path: str, body: Json | None, read: Callable[[Any], T]) -> T:
        """POST `body`, or GET without one, and return what `read` makes of the JSON reply."""
        async with self._reply(path, body) as response:
            content = b"".join([chunk async for chunk in self._chunks(response)])
            return read(self._decoded(content))

    async def stream[T](self, path: str, body: Json, feed: Callable[[Any], None], finish: Callable[[], T]) -> T:
        """Feed each JSON value of a reply in server-sent events or JSON lines."""
        async with self._reply(path, body) as response:
            async for line in _lines(self._chunks(response)):
                if (data := line.removeprefix(b"data:").strip()).startswith(b"{"):
                    feed(self._decoded(data))
            return finish()

    async def probe(self, path: str, recognise: Callable[[Any], str]) -> str:
        """What stands in the way of using this server, if anything."""
        try:
            return await asyncio.wait_for(self.exchange(path, None, recognise), PROBE_SECONDS)
        except TimeoutError:
            return f"{self.base_url} did not answer in {PROBE_SECONDS} s."
        except AutoctxError as error:
            return str(error)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    @asynccontextmanager
    async def relay(self, path: str, body: Json, headers: Mapping[str, str]) -> AsyncIterator[Relayed]:
        """`headers` replace our own, and an empty one is left out. The time-out is for each silence."""

        async def chunks() -> AsyncIterator[bytes]:
            async for chunk in self._chunks(response):
                deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)
                yield chunk

        async with self._response(path, body, headers) as (response, deadline):
            yield Relayed(response.status_code, response.headers, chunks())

    @asynccontextmanager
    async def _reply(self, path: str, body: Json | None) -> AsyncIterator[httpx.Response]:
        async with self._response(path, body, {}) as (response, _):
            if not response.is_success:
                raise self._failure(response, b"".join([chunk async for chunk in self._chunks(response)]))
            if response.headers.get("content-type", "").startswith("text/html"):
                raise ProviderError(f"{self.base_url} answered with a web page. Check the base URL.")
            try:
                yield response
            except _UNREADABLE as error:
                message = f"{self.base_url} sent an unreadable reply: {_detail(str(error))}."
                raise TransientError(message, status=response.status_code, billable=True) from error

    @asynccontextmanager
    async def _response(
        self, path: str, body: Json | None, headers: Mapping[str, str]
    ) -> AsyncIterator[tuple[httpx.Response, asyncio.Timeout]]:
        client = self._idle.pop() if self._idle else httpx.AsyncClient(verify=_tls())
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._url(path),
            headers={name: value for name, value in (self._headers | dict(headers)).items() if value},
            content=None if body is None else json.dumps(body, separators=(",", ":")),
            extensions={"timeout": {"connect": CONNECT_SECONDS}},
        )
        try:
            async with (
                asyncio.timeout(self._timeout) as deadline,
                aclosing(await client.send(request, stream=True)) as response,
            ):
                yield response, deadline
        except _NEVER_SENT as error:
            raise TransientError(f"Cannot reach {self.base_url}: {error}. Is the server running?") from error
        except TimeoutError as error:
            message = f"{self.base_url} did not answer in {self._timeout:g} s (AUTOCONTEXT_TIMEOUT)."
            raise TransientError(message, billable=True) from error
        except httpx.RequestError as error:
            message = redact(f"Lost the connection to {self.base_url}: {error!r}.")
            raise TransientError(message, billable=True) from error
        finally:
            self._idle.append(client)

    async def _chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > MOST_BYTES:
                raise CallError(f"{self.base_url} sent over {MOST_BYTES / 1e6:g} MB in one reply.", billable=True)
            yield chunk

    def _decoded(self, content: bytes) -> Any:
        try:
            found = json.loads(content)
        except ValueError as error:
            raise ValueError(content[:1000].decode(errors="replace") or "it is empty") from error
        if isinstance(found, dict) and found.get("error"):
            message = f"{self.base_url} failed while answering: {_detail(content.decode())}."
            raise TransientError(message, status=httpx.codes.OK, billable=True)
        return found

    def _failure(self, response: httpx.Response, content: bytes) -> AutoctxError:
        status, text = response.status_code, content.decode(errors="replace")
        message = f"{self.base_url} answered {status}: {_detail(text) or response.reason_phrase}."
        for signs, advice in ((_OUT_OF_CREDIT, _ADVICE[402]), (_BAD_KEY, _ADVICE[401])):
            if any(sign in text for sign in signs):
                return ProviderError(f"{message} {advice}")
        if _NO_IMAGES in text:
            return RejectedError(message)
        should_retry = response.headers.get("x-should-retry")
        if should_retry == "true" or (should_retry != "false" and (status in (408, 409, 429) or status >= 500)):
            return TransientError(message, status=status, wait=_asked_wait(response.headers))
        if status in (400, 413, 422):
            return RejectedError(message)
        return ProviderError(f"{message} {_ADVICE.get(status, '')}".strip())


@cache
def _tls() -> SSLContext:
    return httpx.create_ssl_context()


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """httpx's own lines also end at U+2028, which JSON may hold."""
    pending = bytearray()
    async for chunk in chunks:
        first, *others = chunk.split(b"\n")
        pending += first
        for other in others:
            yield bytes(pending)
            pending[:] = other
    yield bytes(pending)


def _detail(text: str) -> str:
    try:
        found = json.loads(text)
        error = (found[0] if isinstance(found, list) else found)["error"]
        text = error if isinstance(error, str) else str(error["message"])
    except _UNREADABLE:
        pass
    return one_line(redact(text[:5000]), 300).rstrip(".")


def _asked_wait(headers: httpx.Headers) -> float | None:
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif headers["retry-after"][:1].isalpha():
            seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        else:
            seconds = float(headers["retry-after"])
    except KeyError, ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds > 0 else None
