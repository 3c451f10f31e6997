"""A mission's own checkout. Its branch moves only to what was verified, and the user's files are only ever read."""

import os
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import attrs

from autocontext.errors import InputError
from autocontext.missions.protection import protected
from autocontext.missions.records import Mission
from autocontext.workspace import (
    Finished,
    Git,
    Limits,
    LocalSandbox,
    Sandbox,
    SandboxError,
    Unconfined,
    Workspace,
    local_workspace,
    toolchain_folders,
)

DEPENDENCIES = ("node_modules", ".venv", "venv")
"""Git does not have them, so the user's own are lent."""


@attrs.define
class Bench:
    mission: Mission
    git: Git
    inside: str
    lent: dict[str, Path]
    sandbox: Sandbox
    is_protected: Callable[[str], bool]
    tip: str = ""

    @property
    def workspace(self) -> Workspace:
        return local_workspace(self.git.folder, sandbox=self.sandbox).scope(self.inside)

    async def run(self, command: str) -> Finished:
        """Nothing is hidden from a check: all that is here is committed."""
        everything = local_workspace(self.git.folder, sandbox=self.sandbox, deny=()).scope(self.inside)
        return await everything.exec(command, Limits(self.mission.confinement.seconds))

    async def show(self, commit: str) -> None:
        """Exactly that commit, so that nothing left lying about can sway a check."""
        await self.git("reset", "--quiet", "--hard", commit)
        await self.git("clean", "-ffdxq")
        (self.git.folder / self.inside).mkdir(parents=True, exist_ok=True)
        for path, source in self.lent.items():
            if not os.path.lexists(link := self.git.folder / path) and link.parent.resolve() == link.parent:
                link.symlink_to(source)
        for path, text in self.mission.extras.items():
            local_workspace(self.git.folder).scope(self.inside).write(path, text)

    async def candidate(self, message: str) -> tuple[str, list[str]]:
        """A commit of what the agent was free to change, or "" if that is nothing; and the files that it was not."""
        await self.git("reset", "--quiet", "--mixed", self.tip)
        ours = {*self.lent, *(os.path.normpath(Path(self.inside, path)) for path in self.mission.extras)}
        changed = [path for path in await self.git.uncommitted() if path not in ours and not _is_litter(path)]
        undone = list(filter(self.is_protected, changed))
        tree = await self.git.tree_of(self.tip, set(changed).difference(undone))
        differs = await self.git.differing(self.tip, tree)
        return await self.git.commit(tree, self.tip, message) if differs else "", undone

    async def advance(self, commit: str) -> None:
        await self.git("update-ref", f"refs/heads/{self.mission.branch}", commit)
        self.tip = commit

    async def merge(self, branch: str) -> None:
        await self.show(self.tip)
        try:
            await (await self.git.signed())(
                "merge", "--quiet", "--no-edit", "--ff", "--allow-unrelated-histories", branch
            )
        except InputError as error:
            raise InputError(
                f"{branch}, which it depends on, does not merge. In {self.mission.folder}, run "
                f"`git switch -C {self.mission.start_branch} {self.tip[:12]} && "
                f"git merge --allow-unrelated-histories {branch}`. "
                "Settle the conflict, commit, `git switch -`, and run this again: it will start from that branch."
            ) from error
        self.tip = await self.git.line("rev-parse", "HEAD")


@asynccontextmanager
async def bench_for(mission: Mission, tree: Path, tip: str, path_variable: str) -> AsyncIterator[Bench]:
    """The checkout is made afresh and removed afterwards, so a crash leaves nothing that matters."""
    repository, folder = await Git.around(Path(mission.folder)), Path(mission.folder)
    inside = folder.relative_to(repository.folder).as_posix()
    places = (place / name for place in dict.fromkeys((repository.folder, folder)) for name in DEPENDENCIES)
    lent = {place.relative_to(repository.folder).as_posix(): place for place in places if place.is_dir()}
    await _require_own_branch(repository, mission, tip)
    await _remove(repository, tree)
    await repository("worktree", "add", "--force", "--detach", str(tree), tip)
    # Fixed now, since an agent could point the checkout's .git at settings of its own.
    git = Git(tree, {"GIT_DIR": await Git(tree).line("rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": str(tree)})
    rules, sandbox = mission.confinement, Sandbox()
    if rules.sandbox == "none":
        sandbox = Unconfined({"HOME": str(Path.home()), "LANG": "C.UTF-8"})
    else:
        readable = [*toolchain_folders(path_variable, apart_from=repository.folder), *lent.values(), *rules.readable]
        sandbox = LocalSandbox(rules.network, list(map(str, readable)), {"PATH": path_variable})
    bench = Bench(mission, git, inside, lent, sandbox, await protected(mission, inside, git), tip)
    try:
        await bench.show(tip)
        await bench.run("true")
        yield bench
    except SandboxError as error:
        raise SandboxError(f"{error} Or, to run the agent's code with all your powers: --sandbox none") from error
    finally:
        await _remove(repository, tree)


async def _require_own_branch(repository: Git, mission: Mission, tip: str) -> None:
    found = await repository.line(
        "for-each-ref", "--format=%(objectname) %(worktreepath)", f"refs/heads/{mission.branch}"
    )
    commit, _, checkout = found.partition(" ")
    if checkout or (commit and await repository.line("rev-list", "--max-count=1", f"{tip}..{commit}")):
        raise InputError(f"You have {mission.branch} checked out, or have added to it. Rename it, and run this again.")


async def _remove(repository: Git, tree: Path) -> None:
    shutil.rmtree(tree, ignore_errors=True)
    with suppress(InputError):
        await repository("worktree", "remove", "--force", "--force", str(tree))


def _is_litter(path: str) -> bool:
    return any(
        part == "__pycache__" or (part[0] == "." and part.endswith("_cache")) for part in path.split("/") if part
    )
