"""Puts a context in the place of the texts that an application sends."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from autocontext.gateway.wires import Slot, Wire
from autocontext.knowledge import Bundle, Original
from autocontext.models import plain
from autocontext.records import digest


class Steered(NamedTuple):
    wire: Wire
    constraint: Bundle | None = None
    """One whose schema the reply is held to, and whose `answer` the client gets."""


def matched(wire: Wire, originals: Sequence[Original]) -> list[tuple[Original, Slot]]:
    """Nothing, unless the prompt and every tool that is known are still as they were."""
    system, descriptions = wire.system(), wire.descriptions()
    prompts = [original for original in originals if not original.tool]
    found = [(original, descriptions[original.tool]) for original in originals if original.tool in descriptions]
    if any(not original.is_in(slot.text) for original, slot in found):
        return []
    if not (system and prompts):
        return found
    same = next((one for one in prompts if one.is_in(system.text)), None)
    return [(same, system), *found] if same else []


def swapped(wire: Wire, originals: Sequence[Original], texts: Mapping[str, str]) -> Wire:
    """A copy. What is recorded is the application's own request."""
    copy = _copy(wire)
    for original, slot in matched(copy, originals):
        slot.holder[slot.key] = original.replaced_in(slot.text, texts[original.component])
    return copy


def fits(wire: Wire, bundle: Bundle) -> bool:
    task = bundle.task
    if task.originals:
        return bool(matched(wire, task.originals))
    system = wire.system()
    if not (system and digest(system.text.strip()) == task.replaced_system):
        return False
    # A plain prompt was measured on text alone, and on an input that no template of the app's had wrapped.
    request = wire.request()
    said = request.turns
    return (
        len(task.input_columns) == 1
        and not (request.tools or bundle.context.of("template") or (request.schema and bundle.schema))
        and not any(one.images or one.tool_calls for one in said)
        and not (wire.body.get("previous_response_id") or request.system != system.text)
        and said[-1].role == "user"
        and (len(said) == 1 or bool(bundle.renderer.conversation))
    )


def steered(wire: Wire, bundle: Bundle) -> Steered:
    """For a request that it `fits`."""
    if originals := bundle.task.originals:
        inputs = dict.fromkeys(bundle.task.input_columns, (wire.said() or [""])[-1])
        if bundle.renderer.conversation:
            inputs = bundle.inputs(inputs)
        return Steered(swapped(wire, originals, bundle.renderer.components(inputs)))
    said, copy = wire.request().turns, _copy(wire)
    copy.converse(bundle.messages(list(plain(said)) if bundle.renderer.conversation else said[0].content))
    return Steered(copy, bundle if bundle.schema else None)


def _copy(wire: Wire) -> Wire:
    return type(wire)(json.loads(json.dumps(wire.body)))
