"""The two ways to the operations: in this process, or through a server."""

from typing import Protocol
from urllib.parse import parse_qs

import httpx

from autocontext.doors import Door
from autocontext.errors import AutoctxError, InputError
from autocontext.records import Json
from autocontext.redaction import protect
from autocontext.text import is_loopback


class Client(Protocol):
    local: bool
    place: str

    async def call(self, tool: str, arguments: Json) -> Json: ...

    async def start(self, tool: str, arguments: Json) -> str:
        """The id of its job."""


class Local:
    local = True

    def __init__(self, door: Door) -> None:
        self._door, self.place = door, str(door.app.settings.root)

    async def call(self, tool: str, arguments: Json) -> Json:
        return await self._door.perform(tool, arguments)

    async def start(self, tool: str, arguments: Json) -> str:
        return self._door.start(tool, arguments).id


class Remote:
    local = False

    def __init__(self, url: str, token: str) -> None:
        self.place = url
        self._http = httpx.AsyncClient(
            base_url=url, headers=_bearing(token), timeout=120, trust_env=not is_loopback(url)
        )

    async def call(self, tool: str, arguments: Json) -> Json:
        try:
            response = await self._http.post(f"/api/tools/{tool}", json=arguments)
            answer: Json = response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise AutoctxError(f"Cannot reach {self.place}.") from error
        if response.is_error:
            raise AutoctxError(str(answer.get("error")))
        return answer

    async def start(self, tool: str, arguments: Json) -> str:
        return str((await self.call(f"{tool}?wait=0", arguments))["job_id"])


def attached(link: str, token: str, *, required: bool) -> Remote | None:
    """`link` may be the one that `serve` prints, with its token."""
    url, _, fragment = link.partition("#")
    protect(token := token or parse_qs(fragment).get("token", [""])[0])
    try:
        response = httpx.post(
            f"{url.rstrip('/')}/api/tools/list_jobs", headers=_bearing(token), trust_env=not is_loopback(url)
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if required:
            raise InputError(f"Cannot reach {url}: {error}. Is `autoctx serve` running there?") from error
        return None
    if response.is_error:
        raise InputError(f"{url} answered {response.status_code}. If it is `autoctx serve`, give its --token.")
    return Remote(url.rstrip("/"), token)


def _bearing(token: str) -> dict[str, str]:
    if not token.isascii():
        raise InputError("That is not a token from `autoctx serve`. Copy it again.")
    return {"authorization": f"Bearer {token}"} if token else {}
