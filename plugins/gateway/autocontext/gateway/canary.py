"""Reads users' feedback, and promotes a canary or rolls it back once that is enough."""

from collections.abc import Sequence
from statistics import fmean

import attrs

from autocontext.app import App
from autocontext.control import Plane
from autocontext.gateway.lineup import Lineup
from autocontext.promotion import SCHEMA, Candidate, Evaluation, LiveTest, Trial
from autocontext.records import Json, digest
from autocontext.traces import Traces, score_of

MARK = "gateway"
"""The part of a trace's metadata that says what it was served."""


@attrs.define
class _Contest:
    test: LiveTest = attrs.Factory(LiveTest)
    users: set[str] = attrs.Factory(set)


class Referee:
    """Its evidence is the stored feedback, so a restart loses none, and any door may give it."""

    def __init__(self, app: App) -> None:
        self._app, self._read, self._contests = app, 0, dict[str, _Contest]()

    def standing(self, trial: str) -> Json:
        test = self._contests.get(trial, _Contest()).test
        sides = {"canary": list(test.canary), "control": list(test.control)}
        return {name: {"users": len(found), "score": fmean(found) if found else None} for name, found in sides.items()}

    def judge(self, lineups: Sequence[Lineup]) -> list[str]:
        """What was decided."""
        running = {lineup.trial: lineup for lineup in lineups if lineup.canary}
        if running.keys() != self._contests.keys():
            self._read, self._contests = 0, {trial: _Contest() for trial in running}
        for place, feedback, mark in Traces(self._app.store).feedback_after(self._read, MARK) if running else ():
            self._read, contest = place, self._contests.get(mark.get("trial", ""))
            # A user's first verdict alone counts: one who rates often must not outvote the others.
            if contest and mark["user"] not in contest.users and (score := score_of(feedback)) is not None:
                contest.users.add(mark["user"])
                contest.test.add(score, canary=mark["canary"])
        ended = ((running[trial], contest.test) for trial, contest in self._contests.items() if contest.test.finished)
        return list(filter(None, (self._conclude(*one) for one in ended)))

    def _conclude(self, lineup: Lineup, test: LiveTest) -> str:
        assert lineup.canary is not None
        plane, canary, active = (
            Plane(self._app),
            lineup.canary.candidate,
            lineup.active.candidate if lineup.active else None,
        )
        won = test.verdict == "promoted"
        reason = (
            f"{len(test.canary):,} users rated it {fmean(test.canary):.0%} as a canary, "
            f"and {len(test.control):,} rated the other {fmean(test.control):.0%}"
        )
        with self._app.store.transaction(SCHEMA):
            # Someone may have been first, or moved either by hand.
            if any(plane.registry.get(one.id).state != one.state for one in filter(None, (canary, active))):
                return ""
            if active:
                plane.registry.attach(active, _evaluation(plane, active, lineup.trial, test.control))
            evidence = _evaluation(plane, canary, lineup.trial, test.canary)
            plane.registry.attach(
                canary, attrs.evolve(evidence, baseline=active.id if active else "", comparison=test.result())
            )
            plane.move(canary, "active" if won else "candidate", reason)
        return f"{lineup.scenario}: {canary.id} is {'promoted' if won else 'rolled back'}. {reason}."


def _evaluation(plane: Plane, candidate: Candidate, trial: str, scores: Sequence[float]) -> Evaluation:
    measured = next((one for one in reversed(plane.registry.evaluations(candidate)) if one.model), None)
    return Evaluation(
        run_id=f"canary-{trial}",
        suite="canary",
        track="verified",
        dataset="live traffic",
        slice_hash=f"sha256:{digest(trial)}",
        config_hash=f"sha256:{digest(trial)}",
        trials=tuple(Trial(f"user {number} of {candidate.id}", score) for number, score in enumerate(scores, 1)),
        **{
            name: getattr(measured, name)
            for name in ("provider", "model", "preset", "moved", "runner_version")
            if measured
        },
    )
