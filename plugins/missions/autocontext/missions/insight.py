"""Missions as `analyze` sees them."""

from collections import Counter

from autocontext.analysis import Subject
from autocontext.app import App
from autocontext.missions.records import OVER, Missions
from autocontext.text import count, one_line


def subject(app: App, name: str) -> Subject:
    missions = Missions(app.store)
    mission, steps = missions.get(name), missions.steps(name)
    state, spent, kept = missions.state_of(mission), mission.billed, [step for step in steps if step.verdict.keep]
    figures = {
        "measure": next((step.verdict.reading.metric for step in reversed(kept) if step.verdict.reading), None),
        "checks passed": kept[-1].verdict.passed if kept and mission.checks else None,
        "steps": spent.steps,
        "steps kept": len(kept[1:]),
        "minutes": spent.seconds / 60,
        "cost in dollars": spent.cost_usd,
    }
    barred = Counter(path for step in steps for path in step.undone)
    failures = Counter(one_line(step.verdict.said, 200) for step in steps[1:] if not step.verdict.done)
    findings = [
        *(f"Its edits to {path} were undone in {count(times, 'step')}." for path, times in barred.most_common(3)),
        *(f"{times} steps ended alike: {said}" for said, times in failures.most_common(1) if times > 1),
        *(f"Step {step.number} was kept: {one_line(step.summary, 150)}" for step in kept[1:][-5:]),
    ]
    advice = {
        "If those files may change, create it again with --allow.": barred and state != "completed",
        f"Review it: git -C {mission.folder} diff HEAD...{mission.branch}": kept[1:],
        f"Go on: autoctx mission run --id {mission.id}": state not in (*OVER, "running"),
    }
    return Subject(
        id=mission.id,
        headline=f"{state.replace('_', ' ').capitalize()}. {one_line(mission.reason, 300)}".strip(),
        settings={"goal": mission.goal, "start": mission.base[:10], **mission.checks, **mission.llm},
        measures={name: {mission.id: figure} for name, figure in figures.items() if figure is not None},
        findings=findings,
        next_steps=[step for step, applies in advice.items() if applies],
    )
