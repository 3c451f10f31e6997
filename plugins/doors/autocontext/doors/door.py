"""The operations that one door offers, and the jobs that it has started."""

import time
from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Self

import attrs

from autocontext import Effect, Op, logs
from autocontext.app import App
from autocontext.doors.jobs import Job, JobView
from autocontext.errors import AutoctxError, InputError, PluginError
from autocontext.operations import Call, Nothing, Operation, Result, param
from autocontext.records import Json

MOST_RUNNING, MOST_REMEMBERED = 64, 200
CLOSING_SECONDS = 10


class BusyError(AutoctxError):
    pass


def tool_name(op: Op) -> str:
    return op.tool or op.name


@attrs.frozen
class _Which:
    job_id: str = param("The job.")


@attrs.frozen
class _Await(_Which):
    wait_seconds: float = param("How long to wait for its end.", 30.0, minimum=0, maximum=3600)
    with_text: bool = param("Also give the result as a person reads it.", False)


@attrs.frozen
class _Jobs(Result):
    jobs: tuple[JobView, ...]


class Door:
    def __init__(self, app: App, chosen: Collection[str] = (), *, local: bool = False) -> None:
        """`chosen` are families, commands or tools. With none, it offers all."""
        self.app, self._local, self._jobs = app, local, dict[str, Job]()
        offered = [op for op in app.plugins.offers("operations", Op).values() if local or not op.local_only]
        names = {op: {self.family(op), op.name.split()[0], tool_name(op)} for op in offered}
        wanted = {name.lower() for name in chosen}
        if unknown := wanted.difference(*names.values(), self._own, ["jobs"]):
            families = ", ".join(sorted(set(map(self.family, offered))))
            raise InputError(f"There is no family, command or tool {min(unknown)!r}. The families are: {families}.")
        self.ops = {tool_name(op): op for op in offered if not wanted or wanted & names[op]}
        self.operation = cache(self._load)

    def family(self, op: Op) -> str:
        return op.family or self.app.plugins.owner(op)

    @cached_property
    def operations(self) -> dict[str, Operation]:
        """All of them, loaded. One that is broken is left out."""
        loaded = {}
        for tool in self.ops:
            try:
                loaded[tool] = self.operation(tool)
            except PluginError as error:
                logs.logger().warning("tool left out", error=str(error))
        return loaded | self._own

    def start(self, tool: str, arguments: Mapping[str, object]) -> Job:
        operation = self.operation(tool)
        operation.checked(arguments, self.app, local=self._local)
        if sum(not job.over for job in self._jobs.values()) >= MOST_RUNNING and tool not in self._own:
            raise BusyError(f"{MOST_RUNNING} jobs are running. Wait for one, or cancel it.")
        job = Job(self.app, tool, operation, arguments, self._local)
        if tool not in self._own:
            self._jobs[job.id] = job
        return job

    def forget(self, job: Job) -> None:
        """For one whose id nobody was told. Of the rest, the latest are kept."""
        self._jobs.pop(job.id, None)
        for old in [old for old in self._jobs.values() if old.over][:-MOST_REMEMBERED]:
            del self._jobs[old.id]

    async def perform(self, tool: str, arguments: Mapping[str, object]) -> Json:
        job = self.start(tool, arguments)
        try:
            await job.wait()
        finally:
            job.cancel()
            self.forget(job)
        return job.collect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Each job is unwound as by Ctrl-C, so that its processes are stopped and its run can be resumed."""
        jobs, deadline = list(self._jobs.values()), time.monotonic() + CLOSING_SECONDS
        for job in jobs:
            job.cancel()
        for job in jobs:
            job.join(max(deadline - time.monotonic(), 0))

    def _load(self, tool: str) -> Operation:
        if tool not in self.ops and tool not in self._own:
            raise InputError(f"There is no tool {tool!r}. There are: {', '.join(self.ops)}.")
        return self._own.get(tool) or Operation.load(self.ops[tool], self.app.plugins)

    def _job(self, job_id: str) -> Job:
        if job_id not in self._jobs:
            raise InputError(f"There is no job {job_id!r}. Jobs end with their server; its runs are in list_runs.")
        return self._jobs[job_id]

    @cached_property
    def _own(self) -> dict[str, Operation]:
        async def get_job(params: _Await, call: Call) -> JobView:
            await (job := self._job(params.job_id)).wait(params.wait_seconds)
            return job.view(with_text=params.with_text)

        async def cancel_job(params: _Which, call: Call) -> JobView:
            (job := self._job(params.job_id)).cancel()
            await job.wait(CLOSING_SECONDS)
            return job.view()

        async def list_jobs(params: Nothing, call: Call) -> _Jobs:
            jobs = [job for job in list(self._jobs.values()) if self.ops[job.tool].effects != Effect.READS]
            return _Jobs(tuple(attrs.evolve(job.view(), result=None, messages=()) for job in reversed(jobs)))

        operations = (
            Operation(
                Op("get_job", "Wait for a job, and give its progress or result.", "", family="jobs"),
                get_job,
                _Await,
                JobView,
            ),
            Operation(
                Op("cancel_job", "Stop a job. A run can be resumed.", "", Effect.WRITES, family="jobs"),
                cancel_job,
                _Which,
                JobView,
            ),
            Operation(
                Op("list_jobs", "List this server's jobs, newest first.", "", family="jobs"), list_jobs, Nothing, _Jobs
            ),
        )
        return {operation.op.name: operation for operation in operations}
