"""Takes secrets and personal data out of a trace."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex

from autocontext.errors import InputError
from autocontext.production_traces import Trace, timestamp
from autocontext.records import Json
from autocontext.redaction import MASK, without_secrets
from autocontext.settings import PROJECT_FILE, Settings
from autocontext.traces.patterns import GROUPS, TELLING_KEYS, Detector

SECONDS_FOR_A_PATTERN = 2
LONGEST_REMEMBERED = 50_000
_FREE_PARTS = ("messages", "toolCalls", "outcome", "metadata", "env", "provider", "routing", "session", "feedbackRefs")
_OUR_KEYS = {
    "role",
    "timestamp",
    "submittedAt",
    "evaluatedAt",
    "userIdHash",
    "sessionIdHash",
    "appId",
    "environmentTag",
}
_JSON_OPENING = re.compile(r"[\s\[]{0,200}+\{")
_REASONS = {"email": "pii-email", "ssn": "pii-ssn", "secret": "secret-token", "name": "pii-name"}


class Redactor:
    def __init__(self, patterns: Sequence[str] = (), *, only: str = "") -> None:
        """`only` names the one category to look for in text."""
        self._groups = [(sign, [one for one in group if only in ("", one.category)]) for sign, group in GROUPS]
        self._custom = [regex.compile(pattern) for pattern in patterns]
        # The same system prompt comes in trace after trace.
        self._remembered = lru_cache(256)(self._masked)

    @classmethod
    def of(cls, settings: Settings) -> Redactor:
        patterns = settings.project.get("redact_patterns") or []
        try:
            if not (isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns)):
                raise ValueError("it is not a list of texts")
            return cls(patterns)
        except (ValueError, regex.error) as error:
            raise InputError(f"redact_patterns in {PROJECT_FILE} must be regular expressions: {error}.") from error

    def text(self, text: str) -> str:
        return self._masked(text)[0]

    def reply(self, text: str) -> str:
        """If it is JSON, by its keys too."""
        return str(self._part(text, "", [], False))

    def trace(self, trace: Trace) -> Trace:
        """A copy, whose `redactions` say what was taken and where."""
        found: list[tuple[str, str]] = []
        parts = {name: self._part(trace[name], name, found, True) for name in _FREE_PARTS if name in trace}
        noted = {"detectedBy": "ingestion", "detectedAt": timestamp()} if found else {}
        notes = ({"path": at, "reason": _REASONS.get(it, "pii-custom"), "category": it, **noted} for at, it in found)
        return trace | parts | {"redactions": [*trace["redactions"], *notes]}

    def _part(self, value: Any, path: str, found: list[tuple[str, str]], ours: bool) -> Any:
        """While the keys are `ours`, they are the format's own, and say nothing of their values."""
        if isinstance(value, str) and _JSON_OPENING.match(value):
            # A tool's result is most often JSON in a text.
            with suppress(ValueError):
                inner = json.loads(value)
                masked = self._part(inner, path, found, False)
                return (
                    value
                    if masked == inner
                    else json.dumps(masked, ensure_ascii=False).encode(errors="replace").decode()
                )
        if isinstance(value, int) and abs(value) > 10**13:
            return value if (text := self._part(str(value), path, found, ours)) == str(value) else text
        if isinstance(value, str):
            text, categories = (self._remembered if len(value) <= LONGEST_REMEMBERED else self._masked)(value)
            found += ((path, category) for category in categories)
            return text
        if isinstance(value, list):
            return [self._part(part, f"{path}[{place}]", found, ours) for place, part in enumerate(value)]
        if isinstance(value, dict):
            return self._object(value, path, found, ours and not path.endswith(("metadata", "Meta", "args", "result")))
        return value

    def _object(self, value: Json, path: str, found: list[tuple[str, str]], ours: bool) -> Json:
        masked: Json = {}
        for key, part in value.items():
            if ours:
                masked[key] = part if key in _OUR_KEYS else self._part(part, f"{path}.{key}", found, True)
                continue
            if (name := self._part(key, path, found, False)) in masked:
                name = f"{name} {len(masked)}"
            if part and not isinstance(part, bool) and (category := told_by(key)):
                found += [(f"{path}.{name}", category)] * (part != f"[{category}]")
                masked[name] = f"[{category}]"
            else:
                masked[name] = self._part(part, f"{path}.{name}", found, False)
        return masked

    def _masked(self, text: str) -> tuple[str, tuple[str, ...]]:
        masked = without_secrets(text)
        categories = ["secret"] if masked != text else []
        for sign, detectors in self._groups:
            for detector in detectors if detectors and sign.search(masked) else ():
                if (after := _apply(detector, masked)) != masked:
                    masked = after
                    categories.append(detector.category)
        for pattern in self._custom:
            try:
                after = pattern.sub(lambda match: match[0] and MASK, masked, timeout=SECONDS_FOR_A_PATTERN)
            except TimeoutError as error:
                raise InputError(f"The pattern {pattern.pattern!r} in redact_patterns is too slow.") from error
            categories += ["custom"] * (after != masked)
            masked = after
        return masked, tuple(dict.fromkeys(categories))


def _apply(detector: Detector, text: str) -> str:
    group = "it" if "it" in detector.pattern.groupindex else 0

    def mask(match: re.Match[str]) -> str:
        if not detector.confirm(match[group]):
            return match[0]
        before, after = text[match.start() : match.start(group)], text[match.end(group) : match.end()]
        return f"{before}[{detector.category}]{after}"

    return detector.pattern.sub(mask, text)


@lru_cache(1024)
def told_by(key: str) -> str:
    """What a field of that name holds, if that is private."""
    return next((detector.category for detector in TELLING_KEYS if detector.pattern.search(key[-60:])), "")
