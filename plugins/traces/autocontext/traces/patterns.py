"""What secrets and personal data look like. Every pattern is anchored and bounded, so its time is linear."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Detector(NamedTuple):
    category: str
    pattern: re.Pattern[str]
    """What is masked is its group `it`, if it has one."""
    confirm: Callable[[str], bool] = bool


def _is_card(text: str) -> bool:
    digits = [int(digit) for digit in reversed(re.sub(r"\D", "", text))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    """A short word after one, such as a currency, looks like its last group."""
    groups = text.split()
    for packed in ("".join(groups), "".join(groups[:-1])):
        if len(packed) > 14 and int("".join(str(int(sign, 36)) for sign in packed[4:] + packed[:4])) % 97 == 1:
            return True
    return False


def _is_ipv6(text: str) -> bool:
    return ("::" in text or text.count(":") == 7) and len(re.findall(r"\w+", text)) > 2


def _is_address(text: str) -> bool:
    return not text.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"))


def _detectors(*rows: tuple[str, str] | tuple[str, str, Callable[[str], bool]]) -> list[Detector]:
    """In ASCII, since scripts without spaces run straight into a number. `~` is a space of any width."""
    return [Detector(kind, re.compile(text.replace("~", " \xa0\u202f"), re.ASCII), *rest) for kind, text, *rest in rows]


_NAMES = r"pass(?:word|wd|phrase|code)|\bpwd|secret(?:[_ -]?(?:access[_ -]?)?key)?|(?:api|private)[_ -]?key"
_NAMES += r"""|[_?&-]token|\btoken(?==)|token(?=["'])|(?:authorization|cookie)(?=["'])"""
_OCTET, _LETTER = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)", r"\wÀ-ɏ"
_NO_SENTENCE = r"(?!(?-i:[a-z]{1,20} [a-z]{1,20}\b)(?![:=]))"
GROUPS = [
    (
        re.compile(r"[-_]|AKIA|ASIA|AIza|eyJ|[Bb]earer|Basic|[Cc]ookie|://"),
        _detectors(
            ("secret", r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\w\s+/=\\:,]*+(?:-----END [A-Z ]{0,30}KEY-----)?"),
            (
                "secret",
                r"(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|hf_|gsk_|gh[pousr]_|github_pat_|glpat-|xox\w-)[\w-]{16,}",
            ),
            ("secret", r"(?<![\w-])(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
            ("secret", r"(?:[Bb]earer|[Aa]uthorization: Basic) (?P<it>(?=[A-Za-z]{0,40}[\d._=A-Z-])[\w.+/=-]{12,})"),
            ("secret", r"[Cc]ookie: (?P<it>[\w-]{1,100}=[^\r\n\"]{4,})"),
            ("secret", r"://[^\s:/@]{0,100}:(?P<it>[^\s/@]{1,200})@"),
        ),
    ),
    (
        re.compile("[Pp]ass|PASS|pwd|PWD|ecret|ECRET|[Kk]ey|KEY|oken|OKEN|ookie|uthorization"),
        _detectors(
            ("secret", rf"""(?i)(?:{_NAMES})["']? ?[=:] ?(["'])(?P<it>(?:(?!\1)[^\r\n]){{4,200}})\1"""),
            (
                "secret",
                rf"""(?i)(?:{_NAMES})["'*]{{0,2}} ?(?:=|:\**+ ?+{_NO_SENTENCE}) ?["']?(?P<it>[^\s"',;&]{{4,}})""",
            ),
            ("secret", rf"""(?i)(?:{_NAMES}) (?:is|was) ["']?(?P<it>(?=[a-z]{{0,40}}[\d!@#$%*])[^\s"']{{4,}})"""),
        ),
    ),
    (
        re.compile("@|%40"),
        _detectors(
            (
                "email",
                rf"(?<![{_LETTER}.+%'-])[{_LETTER}.+%'-]{{1,64}}(?:@|%40)(?:[{_LETTER}-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}\b",
                _is_address,
            )
        ),
    ),
    (
        re.compile(r"\d\d\d|\d\.\d{1,2}\.|\d\d[ .]\d\d"),
        _detectors(
            (
                "iban",
                r"(?i)\b[A-Z]{2}\d\d(?:[~]?[A-Z\d]{4}){2,7}?(?:[~]?(?=[A-Z]{0,3}\d)[A-Z\d]{1,4}){0,6}\b",
                _is_iban,
            ),
            ("card", r"(?<![\w.-])[2-6]\d{3}([~-]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})(?![\w-])", _is_card),
            ("secret", r"(?i)\b(?:cv[cv]2?|pin(?: code| number)?|security code)(?: is)?[ :=#]{1,3}(?P<it>\d{3,8})\b"),
            ("ssn", r"(?<![\w-])\d{3}([~-])\d\d\1\d{4}(?![\w-])"),
            ("ssn", r"(?i)\b(?:ssn|social security)\b[^\d\n]{0,20}(?P<it>\d{9})\b"),
            ("ip", rf"(?i)(?<![\w.])(?<!version )(?<!chrome[ /])(?:{_OCTET}\.){{3}}{_OCTET}(?!\.?\w)"),
            ("phone", r"(?<![\w+])\+[1-9](?:[~.()-]{0,2}\d){7,14}+(?!\d| ?(?:EUR|USD|GBP|[€$£]))"),
            ("phone", r"(?<![\w.-])(?:1[~.-])?(?:\([2-9]\d\d\)[~]?|[2-9]\d\d[~.-])\d{3}[~.-]\d{4}(?![\w-])"),
            ("phone", r"(?<![\w.-])0[1-9](?:\d{1,3}[~-]\d{3,4}[~-]?\d{3,4}|(?:[~.]\d\d){4})(?![\w-])"),
            (
                "phone",
                r"(?i)\b(?:phone|tel|mobile|cell|call|whatsapp|my number)\b[^\d\n]{0,20}(?P<it>\d(?:[~-]?\d){8,11})\b",
            ),
        ),
    ),
    (re.compile(r":[\da-f]{0,4}:"), _detectors(("ip", r"(?<![\w:])(?:[\da-f]{0,4}:){2,7}[\da-f]{1,4}\b", _is_ipv6))),
]
"""Each group is tried only on text that shows its sign, and most text shows none."""
TELLING_KEYS = _detectors(
    ("secret", rf"(?i)(?:{_NAMES}|^token|(?<=[a-z])(?-i:Token)|authorization|cookie|^cv[cv]|^pin)$"),
    ("name", r"(?i)^(?:first|last|full|given|family|sur|customer|user)[_ -]?name$"),
    ("phone", r"(?i)(?:phone|mobile)(?:[_ -]?number)?$"),
    ("address", r"(?i)^(?:street|(?:street|home|postal|billing|shipping|mailing)?[_ -]?address)$"),
    ("birth-date", r"(?i)^(?:dob|birth[_ -]?da(?:te|y)|date[_ -]?of[_ -]?birth)$"),
    ("card", r"(?i)card[_ -]?number$"),
    ("ssn", r"(?i)^ssn$"),
)
MARK = re.compile(r"\[(?:secret|email|iban|card|ssn|ip|phone|name|address|birth-date|redacted)\]")
