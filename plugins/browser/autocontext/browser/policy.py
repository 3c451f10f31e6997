"""What a browser may do. It is set only in the environment, since a project's file may be a stranger's."""

import os
import re
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

import attrs

from autocontext.errors import InputError
from autocontext.records import Json, structure
from autocontext.settings import is_true, snake_cased

PREFIX = "AUTOCONTEXT_BROWSER_"
_FLAGS = ("allow_auth", "allow_uploads", "allow_downloads", "capture_screenshots", "headless")
_DOMAIN = re.compile(r"(?:\*\.)?[\w-]+(?:\.[\w-]+)*|[\da-f]*:[\da-f]*:[\da-f:]*")


@attrs.frozen(kw_only=True)
class SessionConfig:
    schema_version: Literal["1.0"] = "1.0"
    profile_mode: Literal["ephemeral", "isolated", "user-profile"] = "ephemeral"
    allowed_domains: tuple[str, ...] = ()
    allow_auth: bool = False
    allow_uploads: bool = False
    allow_downloads: bool = False
    capture_screenshots: bool = True
    headless: bool = True
    downloads_root: str | None = None
    uploads_root: str | None = None

    def __attrs_post_init__(self) -> None:
        for domain in (domain for domain in self.allowed_domains if not _DOMAIN.fullmatch(domain.lower())):
            raise ValueError(f"an allowed domain is like example.com or *.example.com, with no port, not {domain!r}")
        if self.profile_mode == "user-profile" and not self.allow_auth:
            raise ValueError("the mode user-profile uses your logins, so it needs ALLOW_AUTH")

    def matching(self, host: str) -> str | None:
        """`*.example.com` covers what is below example.com, and not that itself."""
        host = _plain(host)
        domains = ((domain, _plain(domain.removeprefix("*."))) for domain in self.allowed_domains)
        return next((d for d, bare in domains if (host.endswith(f".{bare}") if d[0] == "*" else host == bare)), None)


def _plain(host: str) -> str:
    try:
        return host.lower().removesuffix(".").encode("idna").decode()
    except UnicodeError:
        return "?"


@attrs.frozen
class Action:
    type: Literal["navigate", "snapshot", "screenshot", "click", "fill", "press", "upload", "download"]
    params: Json = attrs.Factory(dict)


@attrs.frozen
class Decision:
    allowed: bool
    reason: Literal[
        "allowed", "invalid_url", "auth_blocked", "domain_not_allowed", "upload_blocked", "download_blocked"
    ]
    matched_domain: str | None = None


def resolve_browser_session_config(environ: Mapping[str, str] | None = None) -> SessionConfig:
    """From the AUTOCONTEXT_BROWSER_ variables."""
    found = (os.environ if environ is None else environ).get
    given: Json = {
        name: text for name in attrs.fields_dict(SessionConfig) if (text := found(PREFIX + name.upper(), "").strip())
    }
    given |= {name: is_true(given[name], PREFIX + name.upper()) for name in _FLAGS if name in given}
    domains = (domain.strip().lower() for domain in given.get("allowed_domains", "").split(","))
    try:
        return structure(given | {"allowed_domains": list(dict.fromkeys(filter(None, domains)))}, SessionConfig)
    except ValueError as error:
        raise InputError(f"The {PREFIX} variables cannot be used: {error}.") from error


def validate_browser_session_config(data: Json) -> SessionConfig:
    """Keys may be in camelCase. A `ValueError` names each fault."""
    return structure(with_our_keys(data), SessionConfig)


def validate_browser_action(data: Json) -> Action:
    action = structure({key: value for key, value in data.items() if key in ("type", "params")}, Action)
    if action.type == "navigate" and not isinstance(action.params.get("url"), str):
        raise ValueError("params.url: expected text")
    return action


def with_our_keys(data: Json) -> Json:
    return {key: value for key, value in snake_cased(data).items() if key.islower()}


def evaluate_browser_action_policy(config: SessionConfig, action: Json) -> Decision:
    """`action` is like {"type": "navigate", "params": {"url": ...}}."""
    checked = validate_browser_action(action)
    if checked.type == "navigate":
        return _navigation(config, checked.params["url"])
    if (
        checked.type == "fill"
        and with_our_keys(checked.params).get("field_kind") == "password"
        and not config.allow_auth
    ):
        return Decision(False, "auth_blocked")
    if checked.type == "upload" and not config.allow_uploads:
        return Decision(False, "upload_blocked")
    if checked.type == "download" and not config.allow_downloads:
        return Decision(False, "download_blocked")
    return Decision(True, "allowed")


def _navigation(config: SessionConfig, url: str) -> Decision:
    if url == "about:blank":
        return Decision(True, "allowed")
    try:
        parts = urlsplit(url)
        # A browser takes a backslash for a slash, and would find another host than we do.
        valid = parts.scheme in ("http", "https") and parts.port != 0 and "\\" not in parts.netloc
    except ValueError:
        valid = False
    if not (valid and parts.hostname):
        return Decision(False, "invalid_url")
    if (parts.username or parts.password) and not config.allow_auth:
        return Decision(False, "auth_blocked")
    domain = config.matching(parts.hostname)
    return Decision(True, "allowed", domain) if domain else Decision(False, "domain_not_allowed")
