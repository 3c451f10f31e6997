"""One HTTP exchange with a provider, with its failures sorted by what to do about them."""

import asyncio
import math
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from functools import cached_property
from ssl import SSLContext
from typing import Any, TypeVar

import httpx

from autocontext.errors import AutoctxError, ProviderError, RejectedError, TransientError
from autocontext.records import Json
from autocontext.redaction import redact
from autocontext.text import one_line

T = TypeVar("T")
CONNECT_SECONDS = 10
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_ADVICE = {
    401: "Check the API key.",
    402: "Check the account's billing.",
    403: "Check the API key and its permissions.",
    404: "Check the model name and the base URL.",
}
_OUT_OF_CREDIT = ("insufficient_quota", "credit balance is too low")


class Transport:
    def __init__(self, base_url: str, headers: dict[str, str], timeout: float) -> None:
        self.base_url = base_url
        self._headers = headers
        self._timeout = timeout
        # One small client per call in flight: a single large httpx pool is several times slower.
        self._idle: list[httpx.AsyncClient] = []

    async def exchange(self, path: str, body: Json | None, read: Callable[[Any], T]) -> T:
        """POST `body`, or GET without one, and return what `read` makes of the JSON reply."""
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with asyncio.timeout(self._timeout):
                response = await client.request("GET" if body is None else "POST", self.base_url + path, json=body)
        except _NEVER_SENT as error:
            raise TransientError(f"Cannot reach {self.base_url}: {error}. Is the server running?") from error
        except TimeoutError as error:
            message = f"{self.base_url} did not answer in {self._timeout:g} s (AUTOCONTEXT_TIMEOUT)."
            raise TransientError(message, billable=True) from error
        except httpx.RequestError as error:
            raise TransientError(
                redact(f"Lost the connection to {self.base_url}: {error!r}."), billable=True
            ) from error
        finally:
            self._idle.append(client)
        if not response.is_success:
            raise self._failure(response)
        try:
            return read(response.json())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            message = f"{self.base_url} sent an unreadable reply: {_detail(response)}."
            raise TransientError(message, status=response.status_code, billable=True) from error

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    @cached_property
    def _tls(self) -> SSLContext:
        return httpx.create_ssl_context()

    def _new_client(self) -> httpx.AsyncClient:
        timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
        return httpx.AsyncClient(headers=self._headers, verify=self._tls, timeout=timeout)

    def _failure(self, response: httpx.Response) -> AutoctxError:
        status = response.status_code
        message = f"{self.base_url} answered {status}: {_detail(response)}."
        if any(sign in response.text for sign in _OUT_OF_CREDIT):
            return ProviderError(f"{message} {_ADVICE[402]}")
        should_retry = response.headers.get("x-should-retry")
        if should_retry == "true" or (should_retry != "false" and (status in (408, 409, 429) or status >= 500)):
            return TransientError(message, status=status, wait=_asked_wait(response.headers))
        if status in (400, 413, 422):
            return RejectedError(message)
        return ProviderError(f"{message} {_ADVICE.get(status, '')}".strip())


def _detail(response: httpx.Response) -> str:
    try:
        detail = str(response.json()["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        detail = response.text
    return one_line(redact(detail), 300).rstrip(".") or response.reason_phrase


def _asked_wait(headers: httpx.Headers) -> float | None:
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif headers["retry-after"][:1].isalpha():
            seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        else:
            seconds = float(headers["retry-after"])
    except (KeyError, ValueError):
        return None
    return seconds if math.isfinite(seconds) and seconds > 0 else None
