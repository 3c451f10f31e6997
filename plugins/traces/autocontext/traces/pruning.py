"""`traces prune`."""

from collections.abc import Iterator
from pathlib import Path

import attrs

from autocontext.errors import InputError
from autocontext.operations import Call, Result, param
from autocontext.store import now
from autocontext.text import count
from autocontext.traces.ingestion import catch_up, files_under, for_users, incoming, state_of
from autocontext.traces.reading import values_in
from autocontext.traces.store import Selection, Traces


@attrs.frozen(kw_only=True)
class Prune(Selection):
    older_than: float | None = param("Those from over so many days ago.", None, minimum=0, metavar="DAYS")
    dry_run: bool = param("Count them, and delete nothing.", False)


@attrs.frozen
class Pruned(Result):
    traces: int
    files_deleted: int
    files_left: tuple[str, ...]
    """Incoming files that still hold some of those traces, unredacted, beside others."""
    dry_run: bool

    def render(self) -> str:
        if self.dry_run:
            return f"It would delete {count(self.traces, 'trace')}."
        left = [f"{file} still has some of them, beside others." for file in self.files_left]
        done = f"Deleted {count(self.traces, 'trace')}, and {count(self.files_deleted, 'incoming file')}."
        copies = ["Datasets and exports made from them, and runs on those, keep their own copies."] * bool(self.traces)
        return "\n".join([done, *left, *copies])


async def prune(params: Prune, call: Call) -> Pruned:
    """What the sinks have written is ingested first. An incoming file goes too,
    once all its traces have, unless it was written to today."""
    app, traces = call.app, Traces(call.app.store)
    if params.older_than is not None:
        if params.until:
            raise InputError("Give --older-than or --until, not both.")
        params = attrs.evolve(params, until=f"{params.older_than}d")
    if params.where == Selection().where and not params.user:
        raise InputError("Say which, as with --older-than DAYS or --user ID. --older-than 0 means all.")
    catch_up(app)  # Or the next ingest would store what was to be forgotten.
    [(number,)] = traces.query("count(*)", params := for_users(app, params))
    if params.dry_run:
        return Pruned(number, 0, (), True)
    traces.delete(params)
    deleted, left = 0, []
    for file in files_under(incoming(app)) if incoming(app).exists() else ():
        kept = {traces.find(name) is not None for name in _ids_in(file) if traces.known([name])}
        closed = file.parent.name < now()[:10] and traces.read_whole(file, state_of(file)) is not None
        if kept == {False} and closed:
            file.unlink()
            deleted += 1
        elif False in kept and number:
            left.append(str(file))
    return Pruned(number, deleted, tuple(left), False)


def _ids_in(file: Path) -> Iterator[str]:
    return (str(value.get("traceId")) for _, value in values_in(file) if isinstance(value, dict))
