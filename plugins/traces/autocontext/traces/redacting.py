"""Takes secrets and personal data out of a trace. Every pattern is anchored and bounded, so its time is linear."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import regex

from autocontext.errors import InputError
from autocontext.production_traces import Trace, timestamp
from autocontext.records import Json
from autocontext.redaction import MASK, without_secrets
from autocontext.settings import PROJECT_FILE, Settings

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
_REASONS = {"email": "pii-email", "ssn": "pii-ssn", "secret": "secret-token", "name": "pii-name"}


class Detector(NamedTuple):
    category: str
    pattern: re.Pattern[str]
    """What is masked is its group `it`, if it has one."""
    confirm: Callable[[str], bool] = bool


def _is_card(text: str) -> bool:
    digits = [int(digit) for digit in reversed(re.sub(r"\D", "", text))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    packed = text.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in packed[4:] + packed[:4])) % 97 == 1


def _is_ipv6(text: str) -> bool:
    return ("::" in text or text.count(":") == 7) and len(re.findall(r"\w+", text)) > 2


def _detectors(*rows: tuple[str, str] | tuple[str, str, Callable[[str], bool]]) -> list[Detector]:
    return [Detector(category, re.compile(pattern), *rest) for category, pattern, *rest in rows]


_SECRET_NAMES = r"pass(?:word|wd|phrase|code)|secret(?:[_ -]?(?:access[_ -]?)?key)?|(?:api|private)[_ -]?key|[_-]token"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# Each group is tried only on text that shows its sign, and most text shows none.
_GROUPS = [
    (
        re.compile(r"[-_]|AKIA|ASIA|AIza|eyJ|Bearer|Basic|://"),
        _detectors(
            ("secret", r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w\s+/=\\:,]*+(?:-----END [A-Z ]{0,30}KEY-----)?"),
            (
                "secret",
                r"(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|hf_|gsk_|gh[pousr]_|github_pat_|glpat-|xox\w-)[\w-]{16,}",
            ),
            ("secret", r"(?<![\w-])(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
            ("secret", r"(?:Bearer|Authorization: Basic) (?P<it>(?=[A-Za-z]{0,40}[\d._=A-Z-])[\w.~+/=-]{12,})"),
            ("secret", r"://[^\s:/@]{0,100}:(?P<it>[^\s/@]{1,200})@"),
        ),
    ),
    (
        re.compile("[Pp]ass|PASS|ecret|ECRET|[Kk]ey|KEY|oken|OKEN"),
        _detectors(
            ("secret", rf"""(?i)(?:{_SECRET_NAMES})["']? ?[:=] ?["']?(?P<it>[^\s"',;&]{{4,}})"""),
            (
                "secret",
                rf"""(?i)(?:{_SECRET_NAMES}) (?:is|was) ["']?(?P<it>(?=[a-z]{{0,40}}[\d!@#$%*])[^\s"']{{4,}})""",
            ),
        ),
    ),
    (re.compile("@"), _detectors(("email", r"(?<![\w.+%'-])[\w.+%'-]++@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"))),
    (
        re.compile(r"\d[\d .()-]{6}|[A-Z]\d\d"),
        _detectors(
            ("iban", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _is_iban),
            ("card", r"(?<![\w.-])[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})(?![\w-])", _is_card),
            ("ssn", r"(?<![\w-])\d{3}([- ])\d\d\1\d{4}(?![\w-])"),
            ("ip", rf"(?<![\w.])(?:{_OCTET}\.){{3}}{_OCTET}(?!\.?\w)"),
            ("phone", r"(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){7,14}(?!\d)"),
            ("phone", r"(?<![\w.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\w-])"),
            ("phone", r"(?<![\w.-])0[1-9](?:\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}|(?:[ .]\d\d){4})(?![\w-])"),
            (
                "phone",
                r"(?i)\b(?:phone|tel|mobile|cell|call|text|whatsapp)\b[^\d\n]{0,20}(?P<it>\d(?:[ -]?\d){8,11})\b",
            ),
        ),
    ),
    (re.compile(r":[\da-f]{0,4}:"), _detectors(("ip", r"(?<![\w:])(?:[\da-f]{0,4}:){2,7}[\da-f]{1,4}\b", _is_ipv6))),
]
_TELLING_KEYS = _detectors(
    ("secret", rf"(?i)(?:{_SECRET_NAMES}|^token|(?<=[a-z])(?-i:Token)|authorization|cookie|^cv[cv]|^pin)$"),
    ("name", r"(?i)^(?:first|last|full|given|family|sur|customer|user)[_ -]?name$"),
    ("phone", r"(?i)(?:phone|mobile)(?:[_ -]?number)?$"),
    ("address", r"(?i)^(?:street|(?:street|home|postal|billing|shipping|mailing)?[_ -]?address)$"),
    ("birth-date", r"(?i)^(?:dob|birth[_ -]?da(?:te|y)|date[_ -]?of[_ -]?birth)$"),
    ("card", r"(?i)card[_ -]?number$"),
    ("ssn", r"(?i)^ssn$"),
)


class Redactor:
    def __init__(self, patterns: Sequence[str] = (), *, only: str = "") -> None:
        """`only` names the one category to look for in text."""
        self._groups = [(sign, [one for one in group if only in ("", one.category)]) for sign, group in _GROUPS]
        self._custom = [regex.compile(pattern) for pattern in patterns]
        # The same system prompt comes in trace after trace.
        self._remembered = lru_cache(256)(self._masked)

    @classmethod
    def of(cls, settings: Settings) -> "Redactor":
        patterns = settings.project.get("redact_patterns") or []
        try:
            if not (isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns)):
                raise ValueError("it is not a list of texts")
            return cls(patterns)
        except (ValueError, regex.error) as error:
            raise InputError(f"redact_patterns in {PROJECT_FILE} must be regular expressions: {error}.") from error

    def text(self, text: str) -> str:
        return self._masked(text)[0]

    def trace(self, trace: Trace) -> Trace:
        """A copy, whose `redactions` say what was taken and where."""
        found: list[tuple[str, str]] = []
        parts = {name: self._part(trace[name], name, found, True) for name in _FREE_PARTS if name in trace}
        noted = {"detectedBy": "ingestion", "detectedAt": timestamp()} if found else {}
        notes = ({"path": at, "reason": _REASONS.get(it, "pii-custom"), "category": it, **noted} for at, it in found)
        return trace | parts | {"redactions": [*trace["redactions"], *notes]}

    def _part(self, value: Any, path: str, found: list[tuple[str, str]], ours: bool) -> Any:
        """While the keys are `ours`, they are the format's own, and say nothing of their values."""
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
            if part and not isinstance(part, bool) and (category := _told_by(key)):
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
def _told_by(key: str) -> str:
    return next((detector.category for detector in _TELLING_KEYS if detector.pattern.search(key[-60:])), "")
