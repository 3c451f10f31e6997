"""What decides whether a change is kept, and whether a mission is done. An agent's word decides nothing."""

from collections.abc import Awaitable, Callable

import attrs

from autocontext.errors import InputError
from autocontext.extensions import Bus
from autocontext.judge import Rubric, Submission, assess
from autocontext.missions.bench import Bench
from autocontext.missions.measuring import Reading, compare, could_not_start, failed, told
from autocontext.missions.records import Verdict
from autocontext.models import Model
from autocontext.text import abridge

PASS_MARK = 0.9
LONGEST_JUDGED = 60_000
RUBRIC = Rubric(
    "The output is a diff of all the work done. Score how fully that work, as it stands, achieves the task."
)
Verifier = Callable[[Bench, str, Verdict | None], Awaitable[Verdict]]
"""Given a commit, and the verdict on the incumbent unless this is the first look."""


async def by_checks(bench: Bench, commit: str, standing: Verdict | None) -> Verdict:
    """Work in progress is kept, unless fewer checks pass than before."""
    await bench.show(commit)
    results = {name: await bench.run(command) for name, command in bench.mission.checks.items()}
    for name, ended in results.items():
        if commit == bench.tip and could_not_start(ended):
            advice = "Install it in the repository's .venv or on PATH, or give its folder as --readable."
            raise InputError(f"The {name} command cannot start, and no edit would mend that. {advice}\n{told(ended)}")
    faults = [f"The {name} command failed:\n{told(ended)}" for name, ended in results.items() if failed(ended)]
    passed = len(results) - len(faults)
    keep = standing is None or passed >= standing.passed
    return Verdict(keep, "\n\n".join(faults) or "Every check passed.", not faults, passed, bool(faults))


async def by_measure(bench: Bench, commit: str, standing: Verdict | None) -> Verdict:
    measure = bench.mission.measure
    assert measure is not None

    async def take(challenger: bool) -> Reading:
        await bench.show(commit if challenger else bench.tip)
        return await measure.take(bench.run)

    if (checked := await by_checks(bench, commit, None)).checks_failed:
        return attrs.evolve(checked, keep=False)
    if (reading := await take(True)).metric is None:
        return Verdict(False, f"The measure failed:\n{reading.output}", reading=reading)
    better, said = await compare(measure, take) if standing else (True, f"It measures {reading.metric:.4g}.")
    return Verdict(better, said, passed=checked.passed, reading=reading)


def by_judge(model: Model, bus: Bus) -> Verifier:
    """For a mission with no command to decide it. The judge sees the files, and nothing that the agent said."""

    async def verify(bench: Bench, commit: str, standing: Verdict | None) -> Verdict:
        if standing is None:
            return Verdict(True, "Nothing has been done yet.")
        work = await bench.git("diff-tree", "-p", bench.mission.base, commit)
        score = await assess(model, bus, RUBRIC, Submission(bench.mission.goal, abridge(work, LONGEST_JUDGED)))
        return Verdict(
            True, f"A judge scored it {score.value:.2f}; nothing was run. {score.feedback}", score.value >= PASS_MARK
        )

    return verify
