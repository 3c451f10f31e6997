"""The contract for an operation that is done later, perhaps on a machine that shares no disk with this one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from autocontext.app import App
from autocontext.operations import Call
from autocontext.records import Json


@attrs.frozen
class Luggage:
    files: Sequence[Path] = ()
    """Or folders. One that is not there is passed over."""
    rows: Mapping[str, Sequence[str]] = attrs.Factory(dict)
    """By table: a condition in SQL, followed by its values. In it, the store's tables are `whole.NAME`."""

    def __add__(self, other: Luggage) -> Luggage:
        return Luggage([*self.files, *other.files], {**self.rows, **other.rows})


class Courier:
    """As it is, it suits an operation that reads only the files that it is given, and leaves only its result."""

    def __init__(self, call: Call, params: Any) -> None:
        self.call, self.app, self.params = call, call.app, params

    @property
    def subject(self) -> str:
        """The id of the run or mission that it drives, which no second job may."""
        return ""

    def pinned(self, job_id: str) -> Json:
        """Arguments to settle when it is queued, so that every attempt is at the same thing."""
        return {}

    def again(self) -> tuple[str, Json] | None:
        """The operation and arguments that go on from what an earlier attempt left in this project.

        Without them, a job that has begun is not attempted again until the user retries it.
        """
        return None

    def stage(self) -> str:
        """How far it has come. When this changes, all its luggage is sent, for another worker to go on from."""
        return ""

    async def needs(self) -> Luggage:
        """Beside the files among its arguments."""
        return Luggage()

    async def arrive(self, moved: Callable[[Path], Path]) -> None:
        """On the worker. `moved` says where one of the submitter's paths now is."""

    async def yields(self) -> Luggage:
        """Files of the runs and knowledge folders are put in their place at home, unless one is there already."""
        return Luggage()

    async def deliver(self, there: App, result: Json) -> Json:
        """At home, take in the rows that have come back. It may be called again. Gives the result as it then stands."""
        return result
