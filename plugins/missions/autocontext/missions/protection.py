"""Which files decide a mission, and so are not its agent's to change."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from posixpath import dirname, join, normpath

from autocontext.errors import InputError
from autocontext.missions.records import Mission
from autocontext.workspace import Git, matches_any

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
_SHELL_FILE = re.compile(r"(?:\.(?:ba)?sh|[Mm]akefile|justfile)$")
_TASK_FILES = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile",),
}


async def protected(mission: Mission, inside: str, git: Git) -> Callable[[str], bool]:
    """`inside` is the way from the repository's top to where the commands run.

    A script may be the very thing to improve, which the user says by naming it as the scope.
    """
    scripts = {*await _reporters(mission, git), *await _scripts_run(mission, inside, git)}
    own = (f"/{script}" for script in scripts.difference(normpath(path).lstrip("/") for path in mission.scope))
    usual = CHECKS if mission.checks or mission.measure else ()
    guarded, freed, in_scope = map(matches_any, ([*usual, *own], mission.allow, mission.scope))
    named = matches_any(mission.protect)
    return lambda path: (
        named(path) or (guarded(path) and not freed(path)) or (bool(mission.scope) and not in_scope(path))
    )


async def _reporters(mission: Mission, git: Git) -> list[str]:
    with suppress(InputError):  # git fails where it finds none
        found = await git.paths("grep", "-lIF", "METRIC ", mission.base) if mission.measure else []
        return [path.partition(":")[2] for path in found]
    return []


async def _scripts_run(mission: Mission, inside: str, git: Git) -> set[str]:
    """By the checks, and in turn by the shell scripts and task runners that those start."""
    commands = [*mission.checks.values(), *(text for name, text in mission.extras.items() if "checks" in name)]
    waiting = [(command, inside) for command in commands]
    found: set[str] = set()
    while waiting:
        text, home = waiting.pop()
        runners = (name for word in re.findall(r"\w+", text) for name in _TASK_FILES.get(word, ()))
        names = (re.sub(r"^\$\S+?/", "", name) for name in (*_scripts([text]), *runners))
        for path in {normpath(join(folder, name)) for name in names for folder in (inside, home)} - found:
            found.add(path)
            with suppress(InputError):
                content = await git("cat-file", "blob", f"{mission.base}:{path}")
                if path.endswith("package.json"):
                    waiting.append((content.replace('"', "\n"), dirname(path)))
                elif _SHELL_FILE.search(path) or re.match(r"#!.*sh\b", content):
                    waiting.append((content, dirname(path)))
    return found


def _scripts(commands: Iterable[str]) -> Iterator[str]:
    """What a command runs: its script, or whatever file could take the place of the module that it names."""
    for part in (part for command in commands for part in re.split(r"[;&|\n]+", command)):
        words = [word.strip("\"'()@") for word in part.split() if not re.match(r"\w+=", word)]
        yield from (word for word in words[:1] if "/" in word)
        yield from (f"{name}{ending}" for flag, name in pairwise(words) if flag == "-m" for ending in ("", ".py"))
        operands = [word for word in words if not word.startswith("-")]
        if "-c" not in words and "-m" not in words:
            yield from (script for program, script in pairwise(operands) if _INTERPRETER.fullmatch(program))
