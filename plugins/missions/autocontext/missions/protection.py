"""Which files decide a mission, and so are not its agent's to change."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from posixpath import join, normpath

from autocontext.missions.records import Mission
from autocontext.workspace import matches_any

CHECKS = (
    *(
        "test",
        "tests",
        "__tests__",
        "spec",
        "testdata",
        "test[._-]*",
        "tests.*",
        "*[._-]test.*",
        "*[._]spec.*",
        "*.snap",
    ),
    *("bench", "benches", "bench[._-]*", "benchmark*", "autoresearch.*", ".auto", ".github", ".gitattributes"),
    *(
        "conftest.py",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "tox.ini",
        "noxfile.py",
        "setup.cfg",
        "pyproject.toml",
    ),
    *(
        "sitecustomize*",
        "usercustomize*",
        "*.pth",
        "*.dist-info",
        "*.egg-info",
        "ruff.toml",
        ".ruff.toml",
        "mypy.ini",
        ".flake8",
    ),
    *("package.json", ".npmrc", "*.config.?js", "*.config.[jt]s", ".eslint*", ".mocharc*", "tsconfig*.json"),
    *("Makefile", "GNUmakefile", "justfile", "Cargo.toml", ".cargo", "build.gradle*", "pom.xml"),
)
_INTERPRETER = re.compile(r"(?:.*/)?(?:(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl|source|\.)")


def protected(mission: Mission, inside: str, reporters: Iterable[str]) -> Callable[[str], bool]:
    """`inside` is the way from the repository's top to where the commands run, and `reporters` print the measure.

    Such a file may be the very thing to improve, which the user says by naming it as the scope.
    """
    commands = [*mission.checks.values(), *(text for name, text in mission.extras.items() if "checks" in name)]
    scripts = {*reporters, *(normpath(join(inside, script)) for script in _scripts(commands))}
    own = (f"/{script}" for script in scripts.difference(normpath(path).lstrip("/") for path in mission.scope))
    guarded, freed, in_scope = map(matches_any, ([*CHECKS, *own], mission.allow, mission.scope))
    named = matches_any(mission.protect)
    return lambda path: (
        named(path) or (guarded(path) and not freed(path)) or (bool(mission.scope) and not in_scope(path))
    )


def _scripts(commands: Iterable[str]) -> Iterator[str]:
    """What a command runs: its script, or whatever file could take the place of the module that it names."""
    for part in (part for command in commands for part in re.split(r"[;&|\n]+", command)):
        words = [word.strip("\"'()") for word in part.split() if not re.match(r"\w+=", word)]
        yield from (word for word in words[:1] if "/" in word)
        yield from (f"{name}{ending}" for flag, name in pairwise(words) if flag == "-m" for ending in ("", ".py"))
        operands = [word for word in words if not word.startswith("-")]
        if "-c" not in words and "-m" not in words:
            yield from (script for program, script in pairwise(operands) if _INTERPRETER.fullmatch(program))
