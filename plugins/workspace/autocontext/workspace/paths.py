"""Which paths of a workspace are hidden, and which may only be read."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import cached_property
from glob import iglob
from itertools import product
from pathlib import Path, PurePosixPath

import attrs

from autocontext.errors import InputError

SECRETS = (
    *(".env", ".env.*", ".envrc", ".netrc", ".npmrc", ".pypirc", ".git-credentials", ".ssh", ".aws", ".gnupg"),
    *("*.pem", "id_rsa", "id_ecdsa", "id_ed25519", "credentials.json", "autocontext.sqlite3*"),
)
CONTROLS = (".git", ".autoctx", ".autoctx.json", ".claude", ".codex", ".gemini", ".cursor", ".mcp.json")
"""What is written there is later run outside the workspace, with no one looking."""
MOST_GLOBSTARS = 6


class RefusedError(InputError):
    """A path or a command that the workspace does not allow."""


@attrs.frozen
class PathRules:
    """A pattern with a slash is matched from the root, and any other at every depth. Both cover what lies below."""

    deny: tuple[str, ...] = SECRETS
    protect: tuple[str, ...] = CONTROLS
    read_only: bool = False

    def hides(self, path: PurePosixPath) -> bool:
        return _matches(path, *self._denied)

    def protects(self, path: PurePosixPath) -> bool:
        return _matches(path, *self._protected)

    def check(self, path: PurePosixPath, *, writing: bool) -> None:
        if self.hides(path):
            raise RefusedError(f"{path} is a denied path.")
        if writing and (self.read_only or self.protects(path)):
            raise RefusedError(f"{path} may only be read.")

    @property
    def are_stricter_than_usual(self) -> bool:
        return self.read_only or not set(self.deny) <= set(SECRETS)

    @cached_property
    def _denied(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        return _compiled(self.deny)

    @cached_property
    def _protected(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        return _compiled(self.protect)


def matches_any(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test of paths, by the same rule."""
    compiled = _compiled(patterns)
    return lambda path: _matches(PurePosixPath(path), *compiled)


def finds_any(folder: Path, pattern: str, *, deep: bool = True) -> bool:
    """Only if `deep` does `**` walk the whole tree."""
    found = (iglob(one, root_dir=folder, recursive=deep, include_hidden=True) for one in _readings(pattern))  # noqa: PTH207
    return any(map(any, found))


def _compiled(patterns: Iterable[str]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Whatever the case, since many file systems ignore it."""
    bare = [one for pattern in patterns for one in _spellings(pattern.removesuffix("/**").rstrip("/"))]
    names, rooted = (
        [p.removeprefix("./").lstrip("/") for p in bare if ("/" in p) == slashed] for slashed in (False, True)
    )
    anywhere, from_root = (
        re.compile("|".join(map(translate, group)) or "(?!)", re.IGNORECASE) for group in (names, rooted)
    )
    return anywhere, from_root


def _spellings(pattern: str) -> set[str]:
    """`**/` may stand for no folder at all, which `fnmatch` does not know."""
    first, *rest = pattern.split("**/", MOST_GLOBSTARS)
    tails = product(*((part, f"*/{part}") for part in rest))
    return {reading for tail in tails for reading in _readings(first + "".join(tail))}


def _readings(pattern: str) -> set[str]:
    """Brackets may be a choice of letters, or part of a name, as in app/[id]/page.tsx."""
    return {pattern, pattern.replace("[", "[[]")}


def _matches(path: PurePosixPath, names: re.Pattern[str], rooted: re.Pattern[str]) -> bool:
    parts = path.parts
    return any(names.match(part) or rooted.match("/".join(parts[:depth])) for depth, part in enumerate(parts, 1))
