"""Edits to the form of the reply, when failures show that form is the trouble."""

import json
from collections.abc import Iterator, Sequence

from autocontext.context import Edit, Item
from autocontext.evolve.comparisons import contains, json_object
from autocontext.evolve.proposing import BROAD, Brief, Proposal
from autocontext.knowledge import CHOICES, OUTPUT_SCHEMA
from autocontext.records import Json, closed_object, schema_of
from autocontext.scenario import Case
from autocontext.text import count, normalise

FORMAT_LESSON = "format"
SHARE_OF_FAILURES = 0.2


async def constrain(brief: Brief) -> list[Proposal] | None:
    """Saying the format comes before enforcing it, which asks more of the program that uses the context."""
    if brief.components:
        return None
    enforceable = not (brief.setting.static or brief.setting.task.has_program)
    for edit in _remedies(brief, [(case, outcome.output or "") for case, outcome in brief.incumbent.known_failures()]):
        if brief.is_new(edit) and (enforceable or edit.put[0].kind != "parameter"):
            return [Proposal(edit, reach=BROAD, costly=edit.put[0].kind == "parameter")]
    return None


def _remedies(brief: Brief, failures: Sequence[tuple[Case, str]]) -> Iterator[Edit]:
    def common(symptoms: int) -> bool:
        return symptoms >= max(2, SHARE_OF_FAILURES * len(failures))

    setting = brief.setting
    if setting.task.scorer == "json":
        objects = [json_object(case.expected or "") or {} for case in setting.cases]
        fields = list(dict.fromkeys(name for found in objects for name in found))
        if common(sum(not (json_object(reply) or {}).keys() & fields for _, reply in failures)):
            yield _say(f"Reply with one JSON object and nothing else. Its keys: {', '.join(fields[:50])}.")
            if schema := _flat_schema(objects, fields):
                yield _enforce("Constrain the reply to a JSON schema.", OUTPUT_SCHEMA, schema)
    elif setting.task.scorer == "regex":
        return
    elif labels := setting.labels:
        allowed = set(map(normalise, labels))
        if common(sum(normalise(reply) not in allowed for _, reply in failures)):
            yield _say(f"Reply with exactly one of these and nothing else: {', '.join(labels)}")
            yield _enforce(f"Constrain the reply to one of {count(len(labels), 'label')}, in JSON.", CHOICES, labels)
    elif common(sum(bool(case.expected and contains(reply, case.expected)) for case, reply in failures)):
        yield _say("Reply with the answer alone: no sentence around it, no quotes and no explanation.")


def _flat_schema(objects: Sequence[Json], fields: Sequence[str]) -> Json | None:
    properties = {}
    for name in fields:
        kinds = {float if type(found.get(name)) is int else type(found.get(name)) for found in objects}
        if kinds & {list, dict}:
            return None
        options = [schema_of(kind) for kind in sorted(kinds, key=str)]
        properties[name] = options[0] if len(options) == 1 else {"anyOf": options}
    return closed_object(properties)


def _say(rule: str) -> Edit:
    return Edit(f"State the format: {rule}", (Item(FORMAT_LESSON, "lesson", rule),))


def _enforce(summary: str, parameter: str, value: object) -> Edit:
    return Edit(summary, (Item(parameter, "parameter", json.dumps(value, ensure_ascii=False)),), (FORMAT_LESSON,))
