"""An experiment in the user's own working tree. It touches only the files in scope, and saves them before it does."""

import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from posixpath import join, normpath
from typing import Any, Literal

import attrs
from filelock import FileLock, Timeout

from autocontext.errors import InputError
from autocontext.experiments.files import Files
from autocontext.experiments.journal import Journal
from autocontext.files import read_text, write_atomically
from autocontext.missions import EXPERIMENT_FILES, Reading, compare
from autocontext.operations import Call
from autocontext.records import digest, dumps, loads
from autocontext.workspace import Finished, Git, Limits, finds_any, matches_any, run_process

REFS = "refs/autoresearch"


@attrs.frozen
class Measured:
    command: str
    seconds: float
    reading: Reading
    checks_failed: bool
    tree: str
    """Of all the files that had changed, in scope or not."""
    refusal: str = ""


@attrs.frozen
class Swap:
    """A comparison that is under way, so that one which is killed can be put right."""

    incumbent: str
    challenger: str
    paths: tuple[str, ...]


@attrs.frozen
class State:
    version: Literal[1] = 1
    scope: tuple[str, ...] = ()
    head: str = ""
    snapshot: str = ""
    """With `head`: the last commit when the experiment began, and a commit of the user's uncommitted work then."""
    last: Measured | None = None
    swap: Swap | None = None
    mission: str = ""
    """That of `experiment loop`."""


@attrs.define
class Desk:
    files: Files
    git: Git
    journal: Journal
    state: State
    _state_file: Path

    def save(self, **changes: Any) -> None:
        self.state = attrs.evolve(self.state, **changes)
        write_atomically(self._state_file, dumps(self.state))

    async def run(self, command: str, seconds: float) -> Finished:
        return await run_process(
            ["bash", "-c", command],
            "",
            cwd=self.files.folder,
            environment=os.environ,
            limits=Limits(seconds, 200_000_000),
        )

    async def begin(self, scope: Collection[str]) -> None:
        """Notes what is the user's own. Only tracked files, and those in scope, are copied for that."""
        self.save(scope=tuple(scope), last=None, mission="")
        head, tracked, named = (
            await self.git.line("rev-parse", "HEAD"),
            await self.git.uncommitted(untracked=False),
            matches_any(self.scope),
        )
        theirs = [*tracked, *filter(named, await self._uncommitted())]
        self.save(
            head=head,
            snapshot=await self.keep_safe(f"start-{self.journal.segment}", await self.git.tree_of(head, theirs)),
        )

    @property
    def scope(self) -> list[str]:
        return self.rooted(self.state.scope or self.files.scope)

    def describe_scope(self) -> str:
        self.require_inside(paths := self.state.scope or self.files.scope)
        if not paths:
            return "In scope: the tracked files that you had no uncommitted work in at init."
        source = "--scope" if self.state.scope else self.files.name("manifest")
        absent = "".join(f" {path} matches no file yet." for path in paths if not self.has(path))
        return f"In scope, by {source}: {', '.join(paths)}.{absent}"

    def rooted(self, patterns: Collection[str]) -> list[str]:
        """As given from the experiment's folder."""
        folder, top = self.files.folder, self.git.folder
        inside = folder.relative_to(top).as_posix()
        relative = (
            os.path.relpath(pattern, folder) if pattern.startswith(f"{top}/") else pattern for pattern in patterns
        )
        return ["*" if (path := normpath(join(inside, p))) == "." else f"/{path}" for p in relative]

    def require_inside(self, patterns: Collection[str]) -> None:
        for pattern in patterns:
            if not Path(normpath(self.files.folder / pattern)).is_relative_to(self.git.folder):
                raise InputError(f"{pattern} is outside the repository, {self.git.folder}.")

    def has(self, pattern: str) -> bool:
        return finds_any(self.git.folder, self.rooted([pattern])[0].lstrip("/"))

    def is_experiments(self, path: str) -> bool:
        return not matches_any(EXPERIMENT_FILES)(path) and (not self.scope or matches_any(self.scope)(path))

    async def incumbent(self) -> str:
        """The last commit, with the user's uncommitted work wherever no commit since has touched that."""
        state = self.state
        if not state.snapshot:
            return "HEAD"
        theirs = set(await self.git.differing(state.head, state.snapshot)).difference(
            await self.git.differing(state.head, "HEAD")
        )
        return await self.git.mixed("HEAD", state.snapshot, theirs)

    async def changes(self, also: Collection[str] = ()) -> tuple[list[str], list[str]]:
        """The files that differ from the incumbent: those that are the experiment's, and those that are not.

        With no scope, the experiment's are the tracked ones that the user had no work in when it began.
        """
        state, incumbent = self.state, await self.incumbent()
        tracked, theirs = await self.git.uncommitted(untracked=False), await self.git.differing("HEAD", incumbent)
        in_scope, named = matches_any(self.scope), matches_any(self.rooted(also))
        usual = set(tracked).difference(theirs) if state.snapshot and not self.scope else set()
        candidates = [
            path
            for path in dict.fromkeys([*await self._uncommitted(), *theirs])
            if not matches_any(EXPERIMENT_FILES)(path)
        ]
        ours = [path for path in candidates if in_scope(path) or named(path) or path in usual]
        changed = await self.git.differing(incumbent, await self.git.tree_of(incumbent, ours))
        return changed, [path for path in candidates if path not in ours and path not in theirs]

    async def fingerprint(self) -> str:
        """Changes with any file that a measurement could have depended on."""
        paths = [path for path in await self._uncommitted() if not matches_any(EXPERIMENT_FILES)(path)]
        tracked = set(await self.git.uncommitted(untracked=False))
        return await self.git.tree_of(
            "HEAD", [path for path in paths if path in tracked or matches_any(self.scope)(path)]
        )

    async def confirm(self, measured: Measured, incumbent: str, paths: Collection[str]) -> tuple[bool, str]:
        """The files are swapped in place, since anywhere else the two would not meet the same caches and installs."""
        assert self.journal.config is not None
        measure = self.journal.config.measure(measured.command)
        challenger = await self.keep_safe("challenger", await self.git.tree_of(incumbent, paths))
        self.save(swap=Swap(await self.keep_safe("incumbent", incumbent), challenger, tuple(paths)))

        async def take(challenging: bool) -> Reading:
            await self._swap_in(challenger if challenging else incumbent)
            return await measure.take(lambda command: self.run(command, measured.seconds))

        try:
            return await compare(measure, take)
        finally:
            await self.end_swap()

    async def end_swap(self) -> None:
        if swap := self.state.swap:
            await self._swap_in(swap.challenger)
            self.save(swap=None)

    async def commit(self, paths: Collection[str], message: str) -> None:
        """Whatever else the user has staged stays staged, and out of the commit."""
        await self.git("update-index", "--add", "--remove", "-z", "--stdin", stdin="\0".join(paths))
        differing = set(await self.git.paths("diff-index", "--cached", "--name-only", "HEAD")).intersection(paths)
        await (await self.git.signed()).on_paths(differing, "commit", "--quiet", "--only", f"--message={message}")

    async def discard(self, paths: Collection[str], run: int) -> str:
        """Returns the name under which they can be found again."""
        incumbent = await self.incumbent()
        name = f"discarded/{run}-{(tree := await self.git.tree_of(incumbent, paths))[:7]}"
        await self.keep_safe(name, tree)
        staged, otherwise = [
            await self.git.paths("diff-index", "--cached", "--name-only", one) for one in ("HEAD", tree)
        ]
        await self.git.put(incumbent, paths)
        # Or the user's next commit would ship it.
        await self.git.on_paths(set(paths).intersection(staged).difference(otherwise), "reset", "--quiet")
        return f"{REFS}/{name}"

    async def keep_safe(self, name: str, tree: str) -> str:
        commit = await self.git.commit(f"{tree}^{{tree}}", "HEAD", f"autoresearch: {name}\n")
        await self.git("update-ref", "--create-reflog", f"{REFS}/{name}", commit)
        return commit

    async def _swap_in(self, wanted: str) -> None:
        """A file that is neither side's has been edited by someone meanwhile, and is left as it is."""
        swap = self.state.swap
        assert swap is not None
        now = await self.git.tree_of(wanted, swap.paths)
        differing = [set(await self.git.differing(now, side)) for side in (wanted, swap.incumbent, swap.challenger)]
        await self.git.put(wanted, differing[0] - (differing[1] & differing[2]))

    async def _uncommitted(self) -> list[str]:
        return [path for path in await self.git.uncommitted() if not path.endswith("/") and "__pycache__/" not in path]


@asynccontextmanager
async def desk_for(call: Call, *, beginning: bool = False) -> AsyncIterator[Desk]:
    """One command at a time may work at it."""
    files = Files.around(call.app.settings.cwd)
    if not beginning and (nearest := Files.nearest(call.app.settings.cwd)) != files:
        raise InputError(f"The experiment is in {nearest.folder}. Run this there.")
    git = await Git.around(files.folder)
    state_file = Path(
        await git.line("rev-parse", "--absolute-git-dir"),
        "autoresearch",
        f"{digest(str(files.folder.relative_to(git.folder)))[:12]}.json",
    )
    state_file.parent.mkdir(exist_ok=True)
    try:
        held = FileLock(state_file.with_suffix(".lock"), thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise InputError("Another command is at work on this experiment. Wait for it to end.") from error
    with held:
        try:
            state = loads(read_text(state_file), State) if state_file.exists() else State()
        except ValueError as error:
            raise InputError(f"{state_file} is damaged or from a newer autoctx. Delete it, and init again.") from error
        desk = Desk(files, git, Journal.read(files.path("log")), state, state_file)
        if state.swap:
            call.listener.say(f"A comparison was cut short. Its change is put back, and is also in {REFS}/challenger.")
        await desk.end_swap()
        yield desk
