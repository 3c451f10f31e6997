"""Takes a snapshot of a web page, within an allow-list."""

from autocontext.browser.policy import (
    Decision,
    SessionConfig,
    evaluate_browser_action_policy,
    resolve_browser_session_config,
    validate_browser_action,
    validate_browser_session_config,
)
from autocontext.browser.snapshots import Snapshot, require_allowed, take_snapshot, validate_browser_snapshot

__all__ = [
    "Decision",
    "SessionConfig",
    "Snapshot",
    "evaluate_browser_action_policy",
    "require_allowed",
    "resolve_browser_session_config",
    "take_snapshot",
    "validate_browser_action",
    "validate_browser_session_config",
    "validate_browser_snapshot",
]
