"""How a mission goes to another machine's worker, and its branch comes home. Its repository travels as a bundle."""

import shutil
from collections.abc import Callable
from pathlib import Path

from autocontext.app import App
from autocontext.errors import InputError
from autocontext.missions.records import Mission, Missions
from autocontext.records import Json
from autocontext.sessions import Journal
from autocontext.travel import Courier, Luggage
from autocontext.workspace import Git

_BUNDLE, _WAY_UP = "repository.bundle", "way-up"


class MissionCourier(Courier):
    @property
    def subject(self) -> str:
        return self._mission.id

    def pinned(self, job_id: str) -> Json:
        if self._mission.after:
            raise InputError(f"{self._mission.id} waits for others, so it is run with its campaign.")
        return {}

    def stage(self) -> str:
        return str(len(Missions(self.app.store).steps(self.params.id)))

    async def needs(self) -> Luggage:
        mission, folder = self._mission, _folder(self.app, self._mission) / "luggage"
        git, base = Git(Path(mission.folder)), f"refs/autoctx/base/{mission.id}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _WAY_UP).write_text(await git.line("rev-parse", "--show-cdup"))
        await git("update-ref", base, mission.base)
        branch = await git.line("for-each-ref", "--format=%(refname)", f"refs/heads/{mission.branch}")
        await git("bundle", "create", str(folder / _BUNDLE), base, *filter(None, [branch]))
        rows = {"missions_missions": ["id = ?", mission.id], "missions_steps": ["mission = ?", mission.id]}
        return Luggage([folder, folder.with_name("checkpoints")], rows)

    async def arrive(self, moved: Callable[[Path], Path]) -> None:
        luggage, place = _folder(self.app, self._mission) / "luggage", moved(Path(self._mission.folder))
        place.mkdir(parents=True, exist_ok=True)
        git = Git((place / (luggage / _WAY_UP).read_text()).resolve())
        await git("init", "--quiet")
        await git("fetch", "--quiet", str(luggage / _BUNDLE), "refs/*:refs/*")
        await git("update-ref", "--no-deref", "HEAD", self._mission.base)
        Missions(self.app.store).change(self.params.id, folder=str(place))

    async def yields(self) -> Luggage:
        return await self.needs()

    async def deliver(self, there: App, result: Json) -> Json:
        ours, theirs, mission = Missions(self.app.store), Missions(there.store), self._mission
        with self.app.store.exclusively(mission.id, f"{mission.id} is running here too.", patience=0.5):
            known, steps = ours.steps(mission.id), theirs.steps(mission.id)
            if known != steps[: len(known)]:
                raise InputError(f"{mission.id} has been run here meanwhile, so the worker's steps cannot be added.")
            git, bundle = Git(Path(mission.folder)), _folder(there, mission) / "luggage" / _BUNDLE
            # Not forced, so commits that the user has added to the branch are never lost.
            await git(
                "fetch",
                "--quiet",
                "--no-write-fetch-head",
                str(bundle),
                f"refs/heads/{mission.branch}*:refs/heads/{mission.branch}*",
            )
            for step in steps[len(known) :]:
                ours.record(mission.id, step)
            ended = theirs.get(mission.id)
            names = "state", "reason", "spent", "unanswered", "allowance", "llm"
            ours.change(mission.id, **{name: getattr(ended, name) for name in names})
        await git("update-ref", "-d", f"refs/autoctx/base/{mission.id}")
        shutil.rmtree(_folder(self.app, mission) / "luggage", ignore_errors=True)
        Journal(self.app.store).note("mission", "mission_ended", {"mission_id": mission.id, "status": ended.state})
        return result

    @property
    def _mission(self) -> Mission:
        return Missions(self.app.store).get(self.params.id)


def _folder(app: App, mission: Mission) -> Path:
    return app.runs_folder / "missions" / mission.id
