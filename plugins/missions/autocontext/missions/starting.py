"""The terms on which a mission works, and making one."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import attrs

from autocontext.calls import ModelOptions
from autocontext.errors import InputError
from autocontext.missions.driver import llm_of
from autocontext.missions.records import SCHEMA, Allowance, Confinement, Mission, Missions
from autocontext.operations import Call, param
from autocontext.redaction import without_secrets
from autocontext.text import count, one_line
from autocontext.workspace import SECRETS, Git, matches_any

USUAL_STEPS, USUAL_MINUTES = 20, 480
EXPERIMENT_FILES = ("autoresearch.*", ".auto", ".autoresearch-active")


@attrs.frozen(kw_only=True)
class Budgeted(ModelOptions):
    max_steps: int | None = param(
        f"Attempts in all; a mission begins with {USUAL_STEPS}.", None, minimum=1, maximum=100_000
    )
    max_minutes: float | None = param(f"Working time in all; {USUAL_MINUTES} if not given.", None, minimum=0)
    max_cost: float | None = param("US dollars in all; 10 if not given.", None, minimum=0, metavar="USD")

    def over(self, before: Allowance | None = None) -> Allowance:
        given: dict[str, Any] = {n: v for n in attrs.fields_dict(Allowance) if (v := getattr(self, n)) is not None}
        return attrs.evolve(before or Allowance(USUAL_STEPS, USUAL_MINUTES, None), **given)


@attrs.frozen(kw_only=True)
class Working(Budgeted):
    protect: tuple[str, ...] = param("A path that may not change, beside tests and their settings. Repeatable.", ())
    allow: tuple[str, ...] = param("One of those that may change after all. Repeatable.", ())
    include_dirty: bool = param("Start from your files as they are, not from the last commit.", False)
    timeout: float | None = param("Seconds for one check; 600 if not given.", None, minimum=1)
    sandbox: Literal["local", "none"] | None = param("Where the agent's code runs.", None, local_only=True)
    network: bool = param("Let it use the network.", False, local_only=True)
    readable: tuple[Path, ...] = param(
        "A folder that it may read, such as a toolchain's. Repeatable.", (), local_only=True
    )

    def confinement(self, before: Confinement) -> Confinement:
        readable = tuple(str(path.expanduser().resolve()) for path in self.readable)
        for missing in (path for path in readable if not Path(path).exists()):
            raise InputError(f"--readable {missing} does not exist.")
        return Confinement(
            self.sandbox or before.sandbox,
            self.network or before.network,
            readable or before.readable,
            self.timeout or before.seconds,
        )

    def amendments(self, mission: Mission, top: Path) -> dict[str, Any]:
        """For a mission that is taken up again. What is not given stays as it was."""
        return {
            "confinement": self.confinement(mission.confinement),
            "protect": _in_repository(self.protect, top) or mission.protect,
            "allow": _in_repository(self.allow, top) or mission.allow,
        }


async def new_mission(
    call: Call,
    params: Working,
    folder: Path | None,
    *,
    goal: str,
    scope: Iterable[str],
    name: str = "",
    id: str = "",
    **given: Any,
) -> Mission:
    """`given` are further fields of a `Mission`. With no folder, it gets a repository of its own."""
    if not goal.strip():
        raise InputError("Say what is wanted, with --goal.")
    id = id or f"mission-{secrets.token_hex(4)}"
    folder = (folder or await _new_repository(call, id)).resolve()
    git = await Git.around(folder)
    base, dirty, notes = await git.line("rev-parse", "HEAD"), await git.uncommitted(), []
    is_bookkeeping = matches_any(EXPERIMENT_FILES)
    dirty = [path for path in dirty if not (path.endswith("/") or is_bookkeeping(path))]
    if dirty and params.include_dirty:
        secret = set(filter(matches_any(SECRETS), dirty)).difference(await git.uncommitted(untracked=False))
        notes += [f"{path} is left out, since it may hold secrets." for path in sorted(secret)]
        dirty = [path for path in dirty if path not in secret]
        base = await git.commit(await git.tree_of(base, dirty), base, "Work that was not committed\n")
    elif dirty:
        notes.append(
            f"It starts from the last commit, without {count(len(dirty), 'uncommitted file')}. See --include-dirty."
        )
    scope, protect, allow = (_in_repository(paths, git.folder) for paths in (scope, params.protect, params.allow))
    files = await git.paths("ls-tree", "-r", "--name-only", base)
    unmatched = (pattern for pattern in (*scope, *protect, *allow) if not any(map(matches_any([pattern]), files)))
    notes += [f"{pattern} matches no file yet." for pattern in unmatched]
    mission = Mission(
        **{"measure": None, "extras": {}, **given},
        scope=scope,
        id=id,
        name=one_line(without_secrets(name or goal), 80),
        goal=without_secrets(goal),
        folder=str(folder),
        base=base,
        protect=protect,
        allow=allow,
        confinement=params.confinement(Confinement()),
        allowance=params.over(),
        llm=llm_of(params, {}),
        notes=tuple(notes),
    )
    Missions(call.app.store).add(mission)
    return mission


def _in_repository(patterns: Iterable[str], top: Path) -> tuple[str, ...]:
    """A leading slash may mean the machine's root or the repository's."""
    found = []
    for pattern in patterns:
        whole = (top / pattern).resolve()
        if whole.is_relative_to(top):
            pattern = "*" if whole == top else f"/{whole.relative_to(top)}" if pattern.startswith("/") else pattern
        elif not pattern.startswith("/") or (whole.exists() and not (top / pattern[1:]).exists()):
            raise InputError(f"{pattern} is outside the repository, {top}.")
        found.append(pattern)
    return tuple(found)


async def _new_repository(call: Call, id: str) -> Path:
    call.app.store.open(SCHEMA)
    (folder := call.app.runs_folder / "missions" / id / "work").mkdir(parents=True)
    await Git(folder)("init", "--quiet")
    await (await Git(folder).signed())("commit", "--quiet", "--allow-empty", "--message=Start")
    return folder
