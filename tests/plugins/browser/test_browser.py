"""Two loopback servers stand for two sites: 127.0.0.1 is allowed, and localhost is not."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from autocontext.browser import (
    evaluate_browser_action_policy,
    resolve_browser_session_config,
    take_snapshot,
    validate_browser_session_config,
    validate_browser_snapshot,
)
from autocontext.errors import InputError
from tests.server import Server
from tests.servers import free_port, serving

CONFIG = resolve_browser_session_config(
    {"AUTOCONTEXT_BROWSER_ALLOWED_DOMAINS": " Example.com, *.shop.test,example.com"}
)


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("about:blank", "allowed"),
        ("https://EXAMPLE.com:8443/a", "allowed"),
        ("http://a.b.shop.test", "allowed"),
        ("http://shop.test", "domain_not_allowed"),
        ("http://www.example.com", "domain_not_allowed"),
        ("http://example.com.other.test", "domain_not_allowed"),
        ("http://ada:x@example.com", "auth_blocked"),
        ("http://other.test\\@example.com", "invalid_url"),
        ("file:///etc/hostname", "invalid_url"),
        ("http://[", "invalid_url"),
    ],
)
def test_the_policy(url, reason):
    decision = evaluate_browser_action_policy(CONFIG, {"type": "navigate", "params": {"url": url}})
    assert (decision.reason, decision.allowed) == (reason, reason == "allowed")


def test_the_helpers():
    assert (
        validate_browser_session_config({"schemaVersion": "1.0", "allowedDomains": ["example.com", "*.shop.test"]})
        == CONFIG
    )
    assert (
        evaluate_browser_action_policy(CONFIG, {"type": "fill", "params": {"fieldKind": "password"}}).reason
        == "auth_blocked"
    )
    for name, value in (("ALLOWED_DOMAINS", "https://example.com"), ("PROFILE_MODE", "user-profile")):
        with pytest.raises(InputError, match="cannot be used"):
            resolve_browser_session_config({f"AUTOCONTEXT_BROWSER_{name}": value})


@pytest.fixture
def sites(kit, server):
    kit.setenv(AUTOCONTEXT_BROWSER_ENABLED="true", AUTOCONTEXT_BROWSER_ALLOWED_DOMAINS="127.0.0.1")
    with Server() as outside:
        away = outside.url.replace("127.0.0.1", "localhost")
        pages = {
            "/": f"""<title>Status</title><p id=a></p><iframe src=/frame></iframe><iframe src={away}/frame></iframe>
                <img src={away}/image><img src=/away><script src={away}/script></script>
                <link rel=prefetch href={away}/next>
                <script>alert(1); fetch("/data").then(r => r.text()).then(text => a.textContent = text);
                fetch("{away}/fetch"); navigator.sendBeacon("{away}/beacon"); new WebSocket("ws{away[4:]}/socket");
                new Worker("/worker"); window.open("{away}/window")</script>""",
            "/data": "Payments are degraded",
            "/frame": "<p>Since 12:00</p>",
            "/worker": f"fetch('{away}/from-worker')",
            "/script-away": f"<script>location = '{away}/page'</script>",
        }
        moves = {"/away": f"{away}/page", "/home": "/"}

        def respond(request):
            if request.path in moves:
                return 302, "", {"location": moves[request.path]}
            return (
                200,
                pages.get(request.path, ""),
                {"content-type": "text/javascript" if "worker" in request.path else "text/html"},
            )

        server.respond = respond
        yield server.url, outside


def snapshot(kit, url):
    return asyncio.run(take_snapshot(kit.app(), url))


@pytest.mark.slow
def test_a_page_is_read_and_nothing_leaves_the_allow_list(kit, sites):
    url, outside = sites
    found = snapshot(kit, f"{url}/home")
    assert (found.title, found.url, found.blocked_hosts, outside.requests) == ("Status", f"{url}/", ("localhost",), [])
    assert Path(found.text_path).read_text().split("\n\n") == ["Payments are degraded", "Since 12:00\n"]
    assert Path(found.screenshot_path).read_bytes().startswith(b"\x89PNG")
    assert validate_browser_snapshot(json.loads(Path(found.text_path).with_name("snapshot.json").read_text())) == found

    kit.setenv(AUTOCONTEXT_BROWSER_ALLOWED_DOMAINS="127.0.0.1,localhost")
    snapshot(kit, url)
    assert {"/frame", "/image", "/page", "/fetch", "/beacon", "/socket", "/from-worker"} <= {
        r.path for r in outside.requests
    }


@pytest.mark.slow
@pytest.mark.parametrize("path", ["away", "script-away"])
def test_a_redirect_to_another_host_is_refused(kit, sites, path):
    with pytest.raises(InputError, match="not allowed: localhost"):
        snapshot(kit, f"{sites[0]}/{path}")
    assert sites[1].requests == []


def running_browser(kit, *flags):
    debugger = f"http://127.0.0.1:{(port := free_port())}"
    kit.setenv(AUTOCONTEXT_BROWSER_DEBUGGER_URL=debugger)
    flags += (
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--remote-debugging-port={port}",
        f"--user-data-dir={kit.folder}/profile",
        *["--no-sandbox"] * (os.geteuid() == 0),
    )
    return serving([shutil.which("chromium"), *flags], f"{debugger}/json/version", kit.folder)


@pytest.mark.slow
def test_a_running_browser_whose_webrtc_ignores_the_proxy_is_refused(kit, sites, server):
    with running_browser(kit), pytest.raises(InputError, match="Start it with --webrtc"):
        snapshot(kit, sites[0])
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["ephemeral", "user-profile"])
def test_a_running_browser_is_used_for_evidence(kit, sites, mode):
    kit.setenv(AUTOCONTEXT_BROWSER_PROFILE_MODE=mode, AUTOCONTEXT_BROWSER_ALLOW_AUTH="1")
    cited = {
        "source": f"{sites[0]}/",
        "line": 1,
        "quote": "Payments are degraded",
        "summary": "",
        "supports": [1],
        "contradicts": [],
    }
    report = {"hypotheses": ["Payments.", "Us."], "evidence": [cited], "unknowns": [], "next_steps": []}
    kit.model(lambda request: json.dumps({"calls": [{"tool": "report", "arguments": report}]}))
    with running_browser(kit, "--webrtc-ip-handling-policy=disable_non_proxied_udp"):
        found = kit.json("investigate", "-d", "checkout is failing", "--browser-url", sites[0])
    assert (found["evidence"][0]["kind"], Path(found["artifacts"]["snapshot_path"]).exists(), sites[1].requests) == (
        "browser",
        True,
        [],
    )
