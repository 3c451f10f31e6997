"""The order that AG-UI's events must keep."""

from collections.abc import Iterable, Iterator
from typing import Any

from autocontext.records import Json

_SPANS = {
    ("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"): "messageId",
    ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END"): "toolCallId",
    ("REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END"): "messageId",
    ("STEP_STARTED", None, "STEP_FINISHED"): "stepName",
}
"""What opens, continues and closes each, and the field that names it."""


def verify_agui_event_sequence(events: Iterable[Any]) -> list[str]:
    """What is wrong with some runs' events, which are their JSON or the SDK's objects. Nothing, if they conform."""
    return list(_faults(e if isinstance(e, dict) else e.model_dump(mode="json", by_alias=True) for e in events))


def _faults(events: Iterable[Json]) -> Iterator[str]:
    run: Json | None = None
    unclosed: set[tuple[str, str]] = set()
    number = 0
    for number, event in enumerate(events, 1):
        kind = event.get("type")
        place = f"Event {number}, {kind},"
        if (kind == "RUN_STARTED") != (run is None) and not (kind == "RUN_ERROR" and number == 1):
            yield f"{place} comes {'during' if run else 'outside'} a run."
        if kind == "RUN_STARTED":
            run = event
        elif kind in ("RUN_FINISHED", "RUN_ERROR"):
            if kind == "RUN_FINISHED":
                yield from (f"{place} comes before {closer} of {name!r}." for closer, name in sorted(unclosed))
                if run and any(event.get(name) != run.get(name) for name in ("threadId", "runId")):
                    yield f"{place} names another run than was started."
            run, unclosed = None, set()
        for (opener, middle, closer), field in _SPANS.items():
            if kind and kind in (opener, middle, closer):
                span = closer, str(event.get(field))
                if (kind == opener) == (span in unclosed):
                    yield f"{place} is for {span[1]!r}, which is {'already' if kind == opener else 'not'} open."
                unclosed = unclosed - {span} if kind == closer else unclosed | {span} if kind == opener else unclosed
    if run or not number:
        yield "The events end without RUN_FINISHED or RUN_ERROR."
