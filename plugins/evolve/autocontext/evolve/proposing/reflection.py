"""Edits that a model writes after reading failures."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import batched, islice

import attrs

from autocontext import logs
from autocontext.calls import LONGEST_BOUND, ask_for, fan_out, was_cut
from autocontext.context import Edit
from autocontext.errors import CallError
from autocontext.evolve.proposing import BROAD, Brief, Failure, Proposal
from autocontext.evolve.proposing.roles import (
    FOR_A_PROGRAM,
    FOR_COMPONENTS,
    Analysis,
    Lesson,
    PlacedLesson,
    PlacedRewrite,
    Rewrite,
)
from autocontext.knowledge import INSTRUCTION, lesson_item
from autocontext.models import Message
from autocontext.scenario import input_text
from autocontext.text import abridge, clip, normalise, one_line

FAILURES_PER_LESSON = 3
FAILURES_PER_REWRITE = 6
MOST_STANDING_LESSONS = 24
"""Further lessons are retrieved for each input, where that is allowed."""
MOST_RETRIEVED_LESSONS = 48
"""Beyond this, a new one takes the place of the oldest."""
LESSON_LENGTHS = range(12, 800)
SHORTEST_USEFUL_TOKENS = 12
WORDS_PER_TOKEN = 0.6
LONGEST_DIAGNOSIS = 800
LONGEST_SHOWN = 3000
DEAD_ENDS_SHOWN = 5
DEAD_ENDS_CHECKED = 200
SHORTEST_QUOTATION = 40
_PLACEHOLDER = re.compile(r"\{+ ?\w+ ?\}+")


async def lessons(brief: Brief) -> list[Proposal] | None:
    if brief.room < SHORTEST_USEFUL_TOKENS:
        return None
    failures = await brief.failures(FAILURES_PER_LESSON * brief.size)
    # Mixed failures give a lesson more to mend. When that keeps failing, like ones may show a pattern.
    setbacks = sum(generation.proposer == "lessons" and not generation.adopted for generation in brief.history)
    if setbacks % 4 == 3:
        failures = await _by_cause(brief, failures)
    groups = list(batched(failures, FAILURES_PER_LESSON, strict=False))
    background, kind = _background(brief, "coach"), PlacedLesson if brief.components else Lesson

    async def coach(group: Sequence[Failure]) -> Lesson | None:
        return await _consult(brief, "coach", background, group, kind, lesson=LESSON_LENGTHS.stop, replaces=40)

    replies = await fan_out(coach, groups, brief.size)
    current = {item.id: item for item in brief.context.items if item.kind == "lesson"}
    known = {
        normalise(item.text)
        for edit in brief.dead_ends[-DEAD_ENDS_CHECKED:]
        for item in edit.put
        if item.kind == "lesson"
    }
    known |= {normalise(item.text) for item in current.values()}
    retrieved = not brief.setting.static and len(brief.context.of("lesson")) >= MOST_STANDING_LESSONS
    pool = brief.context.of("lesson", retrieved=True)
    oldest = iter(pool if len(pool) >= MOST_RETRIEVED_LESSONS else ())
    proposals = []
    for group, reply in zip(groups, replies, strict=True):
        text = " ".join(reply.lesson.split()) if reply else ""
        if (
            not (text and reply and len(reply.lesson) in LESSON_LENGTHS)
            or was_cut(reply.lesson, LESSON_LENGTHS.stop)
            or normalise(text) in known
            or _is_copied(brief, text, group)
        ):
            continue
        component = reply.component if isinstance(reply, PlacedLesson) else ""
        if brief.components and component not in brief.unlocked:
            continue
        known.add(normalise(text))
        cases = tuple(case for case, _ in group)
        if old := current.pop(reply.replaces, None):
            edit = Edit(f"Correct a lesson: {text}", (attrs.evolve(old, text=text),))
        else:
            quoted = (clip(input_text(case.inputs), 300) for case in cases if not case.private)
            cues = {"cues": " ".join(quoted) or text} if retrieved else {}
            item = attrs.evolve(lesson_item(text, component), inputs=cues, retrieved=retrieved)
            edit = Edit(
                f"Add a lesson{component and f' to {component}'}: {text}",
                (item,),
                tuple(displaced.id for displaced in islice(oldest, 1)),
            )
        proposals.append(Proposal(edit, cases, must_help=True, diagnosis=reply.diagnosis))
    return proposals


async def rewrite(brief: Brief) -> list[Proposal] | None:
    targets = {name: brief.context.instructions[name] for name in brief.components}
    targets = targets or {"": next(item for item in brief.context.items if item.id == INSTRUCTION)}
    if not (targets := {name: item for name, item in targets.items() if not brief.setting.rules.is_locked(item)}):
        return None
    failures = await brief.failures(FAILURES_PER_REWRITE)
    short = all(len(item.text) < LONGEST_BOUND / 2 for item in targets.values())
    bound = {"instruction": LONGEST_BOUND} if short else {}
    kind: type[Rewrite | PlacedRewrite] = PlacedRewrite if brief.components else Rewrite
    reply = await _consult(brief, "architect", _background(brief, "architect"), failures, kind, **bound)
    name = reply.component if isinstance(reply, PlacedRewrite) else ""
    if not reply or name not in targets or (short and was_cut(reply.instruction, LONGEST_BOUND)):
        return []
    old, text = targets[name], reply.instruction.strip()
    lost_placeholders = old.component and not all(found in text for found in _PLACEHOLDER.findall(old.text))
    if not text or lost_placeholders or _is_copied(brief, text, failures):
        return []
    edit = Edit(f"Rewrite {name or 'the instruction'}: {one_line(text, 300)}", (attrs.evolve(old, text=text),))
    seen = tuple(case for case, _ in failures)
    return [Proposal(edit, seen, must_help=True, reach=BROAD, diagnosis=reply.diagnosis)] if brief.is_new(edit) else []


async def _by_cause(brief: Brief, failures: list[Failure]) -> list[Failure]:
    """Like failures side by side. For labels, the confusion is the cause, and no analyst is needed."""
    if brief.setting.labels:
        failures.sort(key=lambda failure: (failure[0].expected or "", normalise(failure[1].output or "")))
    elif len(failures) > 2 * FAILURES_PER_LESSON:
        bounds = {"groups": len(failures) // 2, "cause": 200, "cases": len(failures)}
        analysis = await _consult(brief, "analyst", f"# Goal\n{brief.setting.task.goal}", failures, Analysis, **bounds)
        numbers = [number for group in analysis.groups for number in group.cases] if analysis else []
        numbered = dict(enumerate(failures, 1))
        failures = [numbered[number] for number in dict.fromkeys([*numbers, *numbered]) if number in numbered]
    return failures


async def _consult[T](
    brief: Brief, role: str, background: str, failures: Sequence[Failure], kind: type[T], **longest: int
) -> T | None:
    cases = "\n".join(_shown(number, failure) for number, failure in enumerate(failures, 1))
    messages = (
        Message("system", brief.setting.instructions[role]),
        Message("user", f"{background}\n\n# Cases that it got wrong\n{cases}"),
    )
    try:
        return await ask_for(
            brief.setting.models[role],
            messages,
            kind,
            diagnosis=LONGEST_DIAGNOSIS,
            component=brief.unlocked,
            **longest,
        )
    except CallError as error:
        logs.logger().warning("lost a proposal", role=role, error=str(error))
        return None


def _background(brief: Brief, role: str) -> str:
    task, context = brief.setting.task, brief.context
    prompt = [
        item.text for item in context.items if item.kind in ("instruction", "template") and item.id != INSTRUCTION
    ]
    components = {
        "scenario_rules": task.goal,
        "evaluation_criteria": task.rubric or f"Replies are compared with the expected answer by: {task.scorer}.",
        "current_playbook": context.text(INSTRUCTION),
        "strategy_interface": "\n\n".join(prompt),
        "operational_lessons": "\n".join(
            f"{item.id}{item.component and f' in {item.component}'}: {item.text}" for item in context.of("lesson")
        ),
        "dead_ends": "\n".join(f"- {edit.summary}" for edit in brief.dead_ends[-DEAD_ENDS_SHOWN:]),
        "limits": "\n".join(_limits(brief)),
    }
    if task.has_program:
        components["strategy_interface"] = ""
        components["program"] = FOR_COMPONENTS if brief.components else FOR_A_PROGRAM
    if brief.components:
        named = (f"## {name}\n{item.text}" for name, item in context.instructions.items())
        components["current_playbook"] = "\n\n".join(named)
    return brief.background(components, _HEADINGS, role)


def _limits(brief: Brief) -> Iterator[str]:
    if brief.setting.rules.max_context_tokens:
        yield f"The prompt may grow by {max(brief.room, 0) * WORDS_PER_TOKEN:.0f} words at most."
    if brief.setting.private:
        yield "The cases are private. Do not repeat a phrase, name or number from them."
    for passage in brief.setting.rules.passages(brief.context):
        yield f"This must stay, word for word: {passage}"


_HEADINGS = {
    "scenario_rules": "Goal",
    "evaluation_criteria": "Scoring",
    "current_playbook": "Current instruction",
    "strategy_interface": "Rest of the prompt, which cannot change",
    "operational_lessons": "Current lessons",
    "dead_ends": "Attempts that failed",
    "limits": "Limits",
    "program": "How it is used",
}


def _shown(number: int, failure: Failure) -> str:
    case, outcome = failure
    cut_off = " The reply ran on until it was cut off." if outcome.truncated else ""
    parts = {
        "input": input_text(case.inputs),
        "trace": outcome.trace or None,
        "reply": outcome.output,
        "expected": case.expected,
        "feedback": outcome.feedback + cut_off,
    }
    shown = {name: abridge(text, LONGEST_SHOWN) for name, text in parts.items() if text is not None}
    return json.dumps({"case": number, **shown}, ensure_ascii=False)


def _is_copied(brief: Brief, text: str, failures: Sequence[Failure]) -> bool:
    """A quoted input or a bare answer may mend its own row, but teaches nothing."""
    answers = (*brief.setting.labels, *(case.expected or "" for case, _ in failures))
    if normalise(text) in map(normalise, answers):
        return True
    inputs = (normalise(input_text(case.inputs)) for case, _ in failures)
    return any(len(quoted) >= SHORTEST_QUOTATION and quoted in normalise(text) for quoted in inputs)
