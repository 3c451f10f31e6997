"""`traces prune`."""

from collections.abc import Iterable
from pathlib import Path

import attrs
import msgspec

from autocontext.errors import InputError
from autocontext.files import writing_atomically
from autocontext.operations import Call, Result, param
from autocontext.store import now
from autocontext.text import count
from autocontext.traces.ingestion import Ingestion, catch_up, files_under, for_users, incoming, state_of
from autocontext.traces.reading import values_in
from autocontext.traces.spans import are_spans
from autocontext.traces.store import Selection, Traces


@attrs.frozen(kw_only=True)
class Prune(Selection):
    older_than: float | None = param("Those from over so many days ago.", None, minimum=0, metavar="DAYS")
    dry_run: bool = param("Count them, and delete nothing.", False)


@attrs.frozen
class Pruned(Result):
    traces: int
    dry_run: bool
    files_deleted: int = 0
    files_rewritten: int = 0
    files_left: tuple[str, ...] = ()
    """Incoming files that still hold a pruned trace, unredacted."""
    copies_left: tuple[str, ...] = ()
    """The user's own files that do: datasets, exports, and what was ingested from elsewhere."""
    runs_kept_in: tuple[str, ...] = ()
    """Where a run on such a file has its rows."""

    def render(self) -> str:
        if self.dry_run:
            return f"It would delete {count(self.traces, 'trace')}."
        lines = [f"Deleted {count(self.traces, 'trace')}, and {count(self.files_deleted, 'incoming file')}."]
        if self.files_rewritten:
            lines.append(f"Took pruned traces out of {count(self.files_rewritten, 'other incoming file')}.")
        remains = {
            "incoming files that are today's, or not as a sink writes them. Prune again tomorrow, or delete them": (
                self.files_left
            ),
            "your own files. Delete them, or make them again": self.copies_left,
            "any run that was made on them, with its report and what it learned. No command deletes a run": (
                self.runs_kept_in
            ),
        }
        for what, places in remains.items():
            lines += [f"Not removed from {what}:", *(f"  {place}" for place in places)] if places else []
        return "\n".join(lines)


async def prune(params: Prune, call: Call) -> Pruned:
    """What the sinks have written is ingested first. The traces go from incoming files too, but for today's. Your
    datasets, exports and runs are not changed: it names those files, and where runs are kept."""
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
        return Pruned(number, dry_run=True)
    traces.delete(params)
    ids_in = Ingestion(app).ids_in

    def is_pruned(value: object) -> bool:
        return any(map(traces.is_pruned, ids_in(value)))

    def holding(files: Iterable[Path]) -> list[Path]:
        return [file for file in files if any(is_pruned(value) for _, value in values_in(file))]

    ours = files_under(incoming(app)) if incoming(app).exists() else []
    theirs = holding(sorted(set(traces.copies()).difference(file.resolve() for file in ours)))
    deleted, rewritten, left = 0, 0, []
    for file in holding(ours):
        closed = _is_ours_to_change(traces, file)
        if closed and all(is_pruned(value) for _, value in values_in(file)):
            file.unlink()
            deleted += 1
        elif closed and file.suffix == ".jsonl":
            with writing_atomically(file, mode=0o600) as out:
                kept = (value for _, value in values_in(file) if not is_pruned(value))
                out.writelines(msgspec.json.encode(value).decode() + "\n" for value in kept)
            rewritten += 1
        else:
            left.append(file)
    runs = (app.store.path, app.runs_folder) if number or theirs else ()
    return Pruned(number, False, deleted, rewritten, *(tuple(map(str, places)) for places in (left, theirs, runs)))


def _is_ours_to_change(traces: Traces, file: Path) -> bool:
    """A sink may still be appending to today's. A bad line would be lost, and so would spans of other things."""
    closed = file.parent.name < now()[:10] and traces.read_whole(file, state_of(file)) is not None
    return closed and not any(isinstance(value, dict) and are_spans(value) for _, value in values_in(file))
