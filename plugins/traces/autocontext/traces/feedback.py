"""`traces feedback`: what people say of a reply, one by one or in a table."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import attrs
from ulid import ULID

from autocontext.app import App
from autocontext.datasets import read_table
from autocontext.errors import InputError
from autocontext.operations import Call, Result, param, parameters
from autocontext.records import Json
from autocontext.store import now
from autocontext.text import column_key, count
from autocontext.traces.ingestion import catch_up
from autocontext.traces.redacting import Redactor
from autocontext.traces.store import BEST_RATING, OUR_REF, SCHEMA, Traces

_ID_COLUMNS = ("trace_id", "traceid", "trace", "response_id", "responseid", "id")
_THUMBS = dict.fromkeys(("👍", "yes", "true", "1", "+1"), "up") | dict.fromkeys(
    ("👎", "no", "false", "0", "-1"), "down"
)


@attrs.frozen
class Feedback:
    trace: str = param("A trace's id, or that of the provider's reply.", "", positional=True)
    correction: str = param("The reply that should have been given.", "", metavar="TEXT")
    thumbs: Literal["up", "down"] | None = param("Whether the reply was good.", None)
    rating: float | None = param("From 1 to 5.", None, minimum=1, maximum=BEST_RATING)
    comment: str = param("A remark.", "", metavar="TEXT")
    file: Path | None = param("A table of these, with a trace_id column.", None)

    def references(self, redactor: Redactor) -> Iterator[Json]:
        def reference(kind: str, **said: object) -> Json:
            return {"kind": kind, "submittedAt": at, "ref": f"{OUR_REF}{ULID()}", **said}

        def clean(text: str) -> str:
            return redactor.reply(text.strip().encode(errors="replace").decode())

        if self.thumbs and self.rating and (self.thumbs == "up") != (self.rating >= BEST_RATING - 1):
            raise InputError(f"For {self.trace}, thumbs {self.thumbs} and a rating of {self.rating:g} disagree.")
        at = now()
        if self.thumbs:
            yield reference("thumbs", score=int(self.thumbs == "up"))
        if self.rating:
            yield reference("rating", score=self.rating)
        if self.correction.strip():
            yield reference("correction", comment=clean(self.correction))
        if self.comment.strip():
            yield reference("custom", comment=clean(self.comment))


@attrs.frozen
class Noted(Result):
    traces: tuple[str, ...]

    def render(self) -> str:
        return f"Recorded feedback on {count(len(self.traces), 'trace')}."


async def feedback(params: Feedback, call: Call) -> Noted:
    """The latest word on a trace stands. A file is taken whole or not at all."""
    if bool(params.trace) == bool(params.file):
        raise InputError("Give either a trace's id or --file.")
    return Noted(_record(call.app, list(_rows_of(params.file)) if params.file else [("", params)]))


def add_feedback(trace: str, **given: Any) -> None:
    """Takes `correction`, `thumbs`, `rating` and `comment`."""
    with App() as app:
        record_feedback(app, {"trace": trace, **given})


def record_feedback(app: App, given: Json) -> str:
    """The id of the trace."""
    return _record(app, [("", parameters(given, Feedback))])[0]


def _record(app: App, given: Sequence[tuple[str, Feedback]]) -> tuple[str, ...]:
    traces, redactor, noted = Traces(app.store), Redactor.of(app.settings), []
    if not all(traces.find(one.trace) for _, one in given):
        catch_up(app)
    with app.store.transaction(SCHEMA):
        for place, one in given:
            if not (trace_id := traces.find(one.trace)):
                raise InputError(f"{place}There is no trace {one.trace!r}. Has its file been ingested?")
            for reference in one.references(redactor):
                traces.add_feedback(trace_id, reference)
                noted.append(trace_id)
        if not noted:
            raise InputError("Give a correction, thumbs, a rating or a comment.")
    return tuple(dict.fromkeys(noted))


def _rows_of(path: Path) -> Iterator[tuple[str, Feedback]]:
    kinds = ("correction", "thumbs", "rating", "comment")
    table = read_table(path, (*_ID_COLUMNS, *kinds))
    columns = list(map(column_key, table.columns))
    if not ((named := next((name for name in _ID_COLUMNS if name in columns), None)) and set(kinds) & set(columns)):
        raise InputError(f"{path} needs a trace_id column, and one or more of: {', '.join(kinds)}.")
    for column in set(columns).difference(kinds):
        for meant in get_close_matches(column.partition("_")[0], set(kinds).difference(columns), 1, cutoff=0.7):
            raise InputError(f"{path}: if the column {column!r} is the {meant}, call it that. If not, remove it.")
    for line, cells in table.rows:
        row, place = dict(zip(columns, cells, strict=True)), f"{path}, line {line}: "
        given: Json = {kind: row[kind] for kind in kinds if row.get(kind, "").lower() not in ("", "-", "n/a")}
        if not given and [kind for kind in kinds if row.get(kind, "").lower() == "n/a"] == ["correction"]:
            raise InputError(f"{place}is N/A the right reply? If so, give it with --correction. If not, remove it.")
        try:
            if thumbs := given.get("thumbs", "").lower():
                given["thumbs"] = _THUMBS.get(thumbs, thumbs)
            if "rating" in given:
                rating = given["rating"].replace(",", ".").removesuffix("/5")
                given["rating"] = float(rating) if re.fullmatch(r"\d+(\.\d+)?", rating) else rating
            if given:
                yield place, parameters(given | {"trace": row[named]}, Feedback)
        except InputError as error:
            raise InputError(f"{place}{error}") from error
