"""A context as people read or paste it."""

import json
import re
from collections import Counter
from difflib import unified_diff

from autocontext.context import Context, Item
from autocontext.errors import InputError
from autocontext.knowledge.prompts import INSTRUCTION
from autocontext.knowledge.rendering import CONVERSATION, NEAREST_BY, NEAREST_EXAMPLES, Renderer, joined
from autocontext.models import Message, plain
from autocontext.text import count, one_line

STRATEGY, ANSWER = "strategy", "answer"
"""Parameters."""
HEADINGS = {STRATEGY: "Strategy", ANSWER: "Best answer"}
CHANGES_SHOWN = 10


def playbook(context: Context) -> str:
    """The Markdown view."""
    renderer = Renderer(context)
    texts = {f"Component {name}": part.instruction() for name, part in renderer.parts.items()}
    said = texts.items() or [(f"{message.role.title()} message", message.content) for message in written(context)]
    sections = [f"## {heading}\n\n{fenced(text)}" for heading, text in said]
    sections += [f"## {heading}\n\n{fenced(text)}" for heading, text in works(context).items()]
    if lessons := context.of("lesson", retrieved=True):
        listed = "\n".join(f"- {lesson.text}" for lesson in lessons)
        sections.append(f"## Lessons chosen for each input\n\n{fenced(listed)}")
    if pool := context.of("example", retrieved=True):
        nearest = context.parameter(NEAREST_EXAMPLES)
        by = f"meaning ({model})" if (model := context.parameter(NEAREST_BY)) else "words"
        chosen = f"The {nearest} nearest of {count(len(pool), 'example')}, by {by}."
        sections.append(f"## Examples chosen for each input\n\n{chosen}")
    if renderer.schema:
        sections.append(f"## Reply schema\n\n{fenced(json.dumps(renderer.schema, ensure_ascii=False))}")
    return "\n\n".join(sections)


def works(context: Context) -> dict[str, str]:
    """What is itself the thing improved, by its heading: a game's strategy, or a task's answer."""
    strategy = context.parameter(STRATEGY)
    found = {
        HEADINGS[STRATEGY]: strategy and json.dumps(strategy, indent=2),
        HEADINGS[ANSWER]: context.parameter(ANSWER),
    }
    return {heading: text for heading, text in found.items() if text}


def static_prompt(context: Context) -> str:
    """One prompt to paste, in the form that it was given: text, or chat messages or components as JSON."""
    if not is_static(context):
        raise InputError(
            "This context picks examples for each input or constrains the reply, so no single prompt is what "
            "was measured. Export it with --format bundle, or solve with --static under another --name."
        )
    if len(parts := Renderer(context).parts) > 1:
        return json.dumps({name: part.instruction() for name, part in parts.items()}, indent=2, ensure_ascii=False)
    messages = written(context)
    if len(messages) == 1:
        return messages[0].content
    return json.dumps(plain(messages), indent=2, ensure_ascii=False)


def is_static(context: Context) -> bool:
    return not any(item.retrieved or (item.kind == "parameter" and item.id != CONVERSATION) for item in context.items)


def written(context: Context) -> tuple[Message, ...]:
    """The messages that every input shares, with their placeholders unfilled."""
    instruction = Renderer(context).instruction()
    said = (item for item in context.items if item.kind in ("instruction", "template"))
    return joined([Message(item.role, instruction if item.id == INSTRUCTION else item.text) for item in said])


def fenced(text: str) -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def changed_lines(before: Context, after: Context) -> list[str]:
    """Every line of both playbooks, marked with +, - or a space. None if they are alike."""
    old, new = (playbook(context).splitlines() for context in (before, after))
    lines = list(unified_diff(old, new, n=len(old) + len(new), lineterm=""))[3:]
    return [line for line in lines if not line[1:].startswith("```")]


def changes_beside_playbook(before: Context, after: Context) -> list[str]:
    """In the parameters, templates and examples, which its file does not hold."""
    lines = list[str]()
    for kind in ("parameter", "template", "example"):
        old, new = (
            [_in_words(item) for item in context.items if item.kind == kind and item.id not in HEADINGS]
            for context in (before, after)
        )
        removed, added = (
            list((Counter(ours) - Counter(theirs)).elements()) for ours, theirs in ((old, new), (new, old))
        )
        for sign, changed in (("-", removed), ("+", added)):
            lines += (sign + one_line(text, 200) for text in changed[:CHANGES_SHOWN])
            lines += [f"{sign}and {len(changed) - CHANGES_SHOWN:,} more"] * (len(changed) > CHANGES_SHOWN)
        if kind != "parameter" and old != new and not (removed or added):
            lines.append(f"The {kind}s are in another order.")
    return lines


def _in_words(item: Item) -> str:
    if item.kind != "example":
        return f"{item.kind} {item.id}: {item.text}"
    return f"example{' to choose from' * item.retrieved}: {'; '.join(item.inputs.values())} -> {item.text}"
