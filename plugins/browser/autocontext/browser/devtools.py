"""Reaches a Chrome, ours or one that is running, and speaks the DevTools protocol to it."""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from autocontext.browser.policy import PREFIX
from autocontext.errors import AutoctxError, InputError
from autocontext.records import Json
from autocontext.workspace import Process

LARGEST_MESSAGE = 64_000_000
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_ON_A_MAC = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_PROXIED_WEBRTC = "--webrtc-ip-handling-policy=disable_non_proxied_udp"
"""WebRTC's UDP ignores a proxy, and DevTools cannot change that once Chrome is running."""
_FLAGS = (
    *("--remote-debugging-port=0", "--no-first-run", "--disable-gpu", "--disable-quic", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-site-isolation-trials"),
    "--disable-features=AutofillServerCommunication",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--force-webrtc-ip-handling-policy", _PROXIED_WEBRTC),
)


class DevTools:
    """One request at a time."""

    def __init__(self, socket: ClientConnection) -> None:
        self.reached: set[tuple[str, str]] = set()
        """The stages that each load of a page has come to."""
        self._socket, self._ids = socket, count(1)

    async def ask(self, method: str, session: str = "", /, **params: object) -> Json:
        asked = await self._send(method, session, params)
        while (message := await self.listen()).get("id") != asked:
            pass
        if "error" in message:
            raise AutoctxError(f"The browser refused {method}: {message['error'].get('message')}.")
        return dict(message["result"])

    async def listen(self) -> Json:
        message: Json = json.loads(await self._socket.recv())
        if message.get("method") == "Page.lifecycleEvent":
            self.reached.add((message["params"]["loaderId"], message["params"]["name"]))
        elif message.get("method") == "Page.javascriptDialogOpening":
            await self._send("Page.handleJavaScriptDialog", message["sessionId"], {"accept": False})
        return message

    async def _send(self, method: str, session: str, params: Json) -> int:
        request = {"id": (number := next(self._ids)), "method": method, "params": params}
        await self._socket.send(json.dumps(request | ({"sessionId": session} if session else {})))
        return number


@asynccontextmanager
async def devtools(environ: Mapping[str, str], *, headless: bool) -> AsyncIterator[DevTools]:
    running = environ.get(f"{PREFIX}DEBUGGER_URL", "").strip()
    try:
        async with (
            _found(running) if running else _started(environ, headless) as address,
            connect(address, max_size=LARGEST_MESSAGE, proxy=None, close_timeout=1) as socket,
        ):
            chrome = DevTools(socket)
            if running and _PROXIED_WEBRTC not in (await chrome.ask("SystemInfo.getInfo"))["commandLine"].split():
                raise InputError(
                    f"In the browser at {running}, a page could reach any host through WebRTC. "
                    f"Start it with {_PROXIED_WEBRTC}, or unset {PREFIX}DEBUGGER_URL."
                )
            yield chrome
    except (WebSocketException, httpx.HTTPError, httpx.InvalidURL, json.JSONDecodeError, ConnectionError) as error:
        raise AutoctxError(f"Cannot use the browser{running and f' at {running}'}: {error}") from error


@asynccontextmanager
async def _found(url: str) -> AsyncIterator[str]:
    async with httpx.AsyncClient(trust_env=False) as client:
        about = (await client.get(f"{url.rstrip('/')}/json/version")).raise_for_status().json()
    yield about.get("webSocketDebuggerUrl", "")


@asynccontextmanager
async def _started(environ: Mapping[str, str], headless: bool) -> AsyncIterator[str]:
    named = environ.get(f"{PREFIX}EXECUTABLE")
    programs = (
        shutil.which(name, path=environ.get("PATH")) for name in ([named] if named else [*_PROGRAMS, _ON_A_MAC])
    )
    if not (program := next(filter(None, programs), None)):
        raise InputError(f"No Chrome or Chromium was found. Install one, or set {PREFIX}EXECUTABLE.")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with TemporaryDirectory(prefix="autoctx-browser-", ignore_cleanup_errors=True) as profile:
        flags = [*_FLAGS, f"--user-data-dir={profile}", *["--headless"] * headless, *["--no-sandbox"] * as_root]
        seen = {
            name: environ[name] for name in ("PATH", "HOME", "DISPLAY", "XAUTHORITY", "SYSTEMROOT") if name in environ
        }
        process = await Process.start([program, *flags, "about:blank"], cwd=Path(profile), environment=seen)
        try:
            announcement = Path(profile, "DevToolsActivePort")
            while not (announcement.exists() and len(said := announcement.read_text().split()) == 2):
                if not process.running:
                    raise AutoctxError(f"{program} did not start: {(await process.stop()).stderr[-300:]}")
                await asyncio.sleep(0.02)
            yield "ws://127.0.0.1:{}{}".format(*said)
        finally:
            await process.stop()
