"""A page's text and picture, kept with the policy that they were taken under."""

import asyncio
import json
import re
import secrets
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Literal

import attrs

from autocontext.app import App
from autocontext.browser.devtools import DevTools, devtools
from autocontext.browser.gate import Gate
from autocontext.browser.policy import (
    PREFIX,
    SessionConfig,
    evaluate_browser_action_policy,
    resolve_browser_session_config,
    with_our_keys,
)
from autocontext.errors import AutoctxError, InputError
from autocontext.records import Json, structure, unstructure
from autocontext.store import now

SECONDS, LOADING_SECONDS = 60, 15
LONGEST_TEXT, MOST_FRAMES = 1_000_000, 30
_STATUS = "performance.getEntriesByType('navigation')[0]?.responseStatus ?? 0"
_TEXT = f"(document.body?.innerText ?? '').slice(0, {LONGEST_TEXT}).toWellFormed()"
_READ = f"[document.title, location.href, {_TEXT}, {_STATUS}]"
_ADVICE = {
    "invalid_url": "it is not an http or https address",
    "auth_blocked": f"it holds a login, and {PREFIX}ALLOW_AUTH is not set",
    "domain_not_allowed": f"its host is not in {PREFIX}ALLOWED_DOMAINS",
}


@attrs.frozen(kw_only=True)
class Snapshot:
    schema_version: Literal["1.0"] = "1.0"
    requested_url: str
    url: str
    title: str
    status: int
    captured_at: str
    text_path: str
    text_sha256: str
    screenshot_path: str | None
    blocked_hosts: tuple[str, ...]
    config: SessionConfig


def validate_browser_snapshot(data: Json) -> Snapshot:
    return structure(with_our_keys(data), Snapshot)


def require_allowed(app: App, url: str) -> SessionConfig:
    if not app.settings.flag("BROWSER_ENABLED"):
        raise InputError(f"The browser is off. Set {PREFIX}ENABLED=true, and list hosts in {PREFIX}ALLOWED_DOMAINS.")
    if app.settings.get("BROWSER_BACKEND") not in ("", "chrome-cdp"):
        raise InputError(f"{PREFIX}BACKEND can only be chrome-cdp.")
    config = resolve_browser_session_config(app.settings.environ)
    if not (decision := evaluate_browser_action_policy(config, {"type": "navigate", "params": {"url": url}})).allowed:
        raise InputError(f"The browser may not open {_without_login(url)}: {_ADVICE[decision.reason]}.")
    return config


async def take_snapshot(app: App, url: str, folder: str = "") -> Snapshot:
    """`folder` is where it is kept, among the runs."""
    gate, folder = Gate(config := require_allowed(app, url)), folder or f"browser/{secrets.token_hex(6)}"
    try:
        async with (
            asyncio.timeout(SECONDS),
            gate.open(),
            devtools(app.settings.environ, headless=config.headless) as chrome,
        ):
            session, problem = await _opened(chrome, gate, config, url)
            (title, final, _, status), *_ = frames = await _frames(chrome, session)
            if (
                problem
                or not evaluate_browser_action_policy(config, {"type": "navigate", "params": {"url": final}}).allowed
            ):
                refused = f" It asked for hosts that are not allowed: {', '.join(gate.blocked)}." * bool(gate.blocked)
                raise InputError(f"{_without_login(url)} did not load. {problem}{refused}".strip())
            picture = await chrome.ask("Page.captureScreenshot", session) if config.capture_screenshots else None
    except TimeoutError as error:
        raise AutoctxError(f"{_without_login(url)} gave no snapshot in {SECONDS} seconds.") from error
    shown = (text.strip() for _, place, text, _ in frames if not place.startswith("chrome-error:"))
    text = app.artifacts.write(f"{folder}/page.txt", "\n\n".join(filter(None, shown)) + "\n")
    if picture:
        text.with_name("screenshot.png").write_bytes(b64decode(picture["data"]))
    snapshot = Snapshot(
        requested_url=_without_login(url),
        url=_without_login(final),
        title=title[:500],
        status=int(status),
        captured_at=now(),
        text_path=str(text),
        text_sha256=sha256(text.read_bytes()).hexdigest(),
        screenshot_path=str(text.with_name("screenshot.png")) if picture else None,
        blocked_hosts=tuple(gate.blocked),
        config=config,
    )
    app.artifacts.write(f"{folder}/snapshot.json", json.dumps(unstructure(snapshot), indent=2) + "\n")
    return snapshot


async def _opened(chrome: DevTools, gate: Gate, config: SessionConfig, url: str) -> tuple[str, str]:
    """The page's session, and why it did not load. Its context goes when we hang up, and no other tab is touched."""
    routing = {"proxyServer": gate.address, "proxyBypassList": "<-loopback>"}
    context = await chrome.ask("Target.createBrowserContext", disposeOnDetach=True, **routing)
    await chrome.ask("Browser.setDownloadBehavior", behavior="deny", **context)
    if config.profile_mode == "user-profile":
        # The gate keeps each of them from any host that is not allowed.
        await chrome.ask("Storage.setCookies", **await chrome.ask("Storage.getCookies"), **context)
    target = await chrome.ask("Target.createTarget", url="about:blank", **context)
    session = (await chrome.ask("Target.attachToTarget", flatten=True, **target))["sessionId"]
    await chrome.ask(
        "Emulation.setDeviceMetricsOverride", session, width=1280, height=900, deviceScaleFactor=1, mobile=False
    )
    await chrome.ask("Page.enable", session)
    await chrome.ask("Page.setLifecycleEventsEnabled", session, enabled=True)
    went = await chrome.ask("Page.navigate", session, url=url)
    with suppress(TimeoutError):
        async with asyncio.timeout(LOADING_SECONDS):
            while not (went.get("errorText") or await _is_quiet(chrome, session)):
                await chrome.listen()
    return session, went.get("errorText", "")


async def _is_quiet(chrome: DevTools, session: str) -> bool:
    """A script may have gone on to another page, so it is the load that is current which counts."""
    frame = (await chrome.ask("Page.getFrameTree", session))["frameTree"]["frame"]
    return (frame["loaderId"], "networkIdle") in chrome.reached


async def _frames(chrome: DevTools, session: str) -> list[list[str]]:
    """Each one's title, address, text and status, read where the page's own scripts cannot interfere."""

    def ids(tree: Json) -> Iterator[str]:
        yield tree["frame"]["id"]
        yield from (found for child in tree.get("childFrames", ()) for found in ids(child))

    found = []
    for frame in list(ids((await chrome.ask("Page.getFrameTree", session))["frameTree"]))[:MOST_FRAMES]:
        try:
            world = (await chrome.ask("Page.createIsolatedWorld", session, frameId=frame))["executionContextId"]
            read = await chrome.ask("Runtime.evaluate", session, expression=_READ, contextId=world, returnByValue=True)
            found.append([str(part) for part in read["result"]["value"]])
        except (AutoctxError, KeyError) as error:
            if not found:
                raise AutoctxError("The page kept changing, and could not be read.") from error
    return found


def _without_login(url: str) -> str:
    return re.sub(
        r"(?i)([?&#][\w.-]*(?:key|token|pass|pwd|secret|sig|auth|code)[\w.-]*=)[^&#]+",
        r"\1…",
        re.sub(r"//[^/]*@", "//", url, count=1),
    )
