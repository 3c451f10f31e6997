"""What a mission's agent is told. Each step is a new conversation, so this is all that it knows."""

from collections.abc import Sequence

from autocontext.missions.records import Mission, Step
from autocontext.text import abridge, one_line

STEPS_RECALLED = 15
INSTRUCTIONS = """\
You work unattended in a copy of a repository. Read what you need, plan, and edit the files. When you stop, a \
verifier runs its own checks, and only that decides whether your work is kept. Changes to tests, benchmarks and their \
settings are undone before it runs, so make the code itself right. Do not use git. End with one line that says what \
you changed."""


def briefing(mission: Mission, steps: Sequence[Step]) -> str:
    measure, standing, last = mission.measure, next(step for step in reversed(steps) if step.verdict.keep), steps[-1]
    aim = measure and (
        f"`{measure.command}` gives the figure, and {measure.direction} is better. Try one new idea. "
        "It is kept only if repeated measurements show a gain."
    )
    tried = (
        f"- {'Kept' if step.verdict.keep else 'Undone'}: {one_line(step.summary, 200)} "
        f"({one_line(step.verdict.said, 120)})"
        for step in steps[1:][-STEPS_RECALLED:]
    )
    sections = {
        "Goal": mission.goal,
        "Measure": aim,
        "Checks": "\n".join(f"- {name}: {command}" for name, command in mission.checks.items()),
        "You may change only": ", ".join(mission.scope),
        "Earlier attempts": "\n".join(tried),
        "You changed these, which was undone": ", ".join(last.undone[:20]),
        "Why your last attempt was undone": "" if last is standing else abridge(last.verdict.said, 8000),
        "The verifier, on the files as they are now": abridge(standing.verdict.said, 12_000),
    }
    return "\n\n".join(f"# {heading}\n{text}" for heading, text in sections.items() if text)
