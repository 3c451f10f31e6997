"""`promotion decide`, `apply` and `history`, and `candidate rollback`."""

from pathlib import Path
from typing import get_args

import attrs
import msgspec

from autocontext.control.candidates import Which
from autocontext.control.deciding import Decision
from autocontext.control.inputs import InvalidError, Target, Thresholds, read
from autocontext.control.plane import Plane
from autocontext.knowledge import STAND_IN, checked_name
from autocontext.operations import Call, Documented, param
from autocontext.promotion import SCHEMA, Candidate, State
from autocontext.records import Json
from autocontext.text import aligned, one_line

FAILED, MARGINAL = 1, 2


@attrs.frozen(kw_only=True)
class Weighing:
    baseline: str = param("A candidate; auto, for the active one; or none.", "auto", metavar="ID")
    thresholds: Path | None = param("Thresholds in place of the usual ones.", None)
    require_ablation: bool = param("Fail without a passed ablation.", False)
    ablation_targets: str = param("What that must cover.", "strategy,harness", metavar="LIST")

    def decision(self, plane: Plane, candidate: Candidate, suite: str, baseline: str = "") -> Decision:
        targets = [target.strip().lower() for target in self.ablation_targets.split(",")]
        if not set(targets) <= set(get_args(Target)):
            raise InvalidError(f"--ablation-targets takes {' and '.join(get_args(Target))}, with a comma between.")
        limits = msgspec.convert(read(self.thresholds, Thresholds), Thresholds) if self.thresholds else None
        return plane.decide(candidate, baseline or self.baseline, suite, limits, targets * self.require_ablation)


@attrs.frozen(kw_only=True)
class Decide(Weighing):
    id: str = param("The candidate.", positional=True)
    suite: str = param("Whose evaluations to compare. If not given, that of its latest.", "", metavar="NAME")


@attrs.frozen
class Decided(Documented):
    decision: Json

    def render(self) -> str:
        found, deltas = self.decision, self.decision["deltas"]
        sides = "baseline", "candidate"
        lines = [
            ("Quality", "{baseline:.3f} -> {candidate:.3f}".format_map(deltas["quality"])),
            ("Tokens out", " -> ".join(f"{deltas['cost'][side]['tokensOut']:,g}" for side in sides)),
            ("p95", " -> ".join(f"{deltas['latency'][side]['p95Ms']:,g} ms" for side in sides)),
            ("Advice", found["recommendedTargetState"]),
        ]
        return f"{'Pass' if found['pass'] else 'Fail'}. {found['reasoning']}\n\n{aligned(lines)}"

    @property
    def exit_code(self) -> int:
        return MARGINAL * (self.decision["recommendedTargetState"] == "shadow") if self.decision["pass"] else FAILED


async def decide(params: Decide, call: Call) -> Decided:
    """It changes nothing. Exits with 1 for a failure, and with 2 for a pass that warrants only shadow."""
    plane = Plane(call.app)
    return Decided(params.decision(plane, plane.find(params.id), params.suite).document)


@attrs.frozen
class Apply(Which):
    to: State = param("Its new state.")
    reason: str = param("Why.", "applied by hand", metavar="TEXT")
    env: str = param("Do it to a copy, with the same evidence, in this environment.", "", metavar="TAG")
    force: bool = param("Even without proof, or in quarantine.", False, local_only=True)


@attrs.frozen
class Rollback(Which):
    reason: str = param("Why.", "rolled back", metavar="TEXT")


@attrs.frozen
class Moved(Documented):
    artifact: Json
    active: str | None
    """The one that is now active in its place."""
    proven: bool
    live_copies: tuple[str, ...]
    """Candidates with the same files that other environments still serve."""

    def render(self) -> str:
        found = self.artifact
        said = f"{found['id']} is now {found['activationState']} in {found['environmentTag']}"
        if self.active == found["id"]:
            return f"{said}, {'on evidence' if self.proven else 'unproven'}."
        copies = (f"\nThe same is still live as {copy}." for copy in self.live_copies)
        return f"{said}. {self.active or 'Nothing'} is active.{''.join(copies)}"


async def apply(params: Apply, call: Call) -> Moved:
    """To replace the active candidate, it must pass `promotion decide` against that."""
    candidate = (plane := Plane(call.app)).find(params.id)
    if candidate.environment == STAND_IN and params.env not in ("", STAND_IN):
        raise InvalidError(f"{candidate.id} was measured with no real model, so it cannot leave {STAND_IN}.")
    with call.app.store.transaction(SCHEMA):
        environment = checked_name(params.env or candidate.environment, "An environment's tag")
        candidate = plane.copy(candidate, environment, params.to)
        plane.move(candidate, params.to, params.reason, force=params.force)
    return _moved(plane, candidate)


async def rollback(params: Rollback, call: Call) -> Moved:
    """It becomes a candidate again. If it was active, the one that it replaced comes back, as unproven."""
    candidate = (plane := Plane(call.app)).find(params.id)
    if candidate.state == "deprecated":
        raise InvalidError(f"{candidate.id} is not in use: it is what a rollback of the active one goes back to.")
    plane.move(candidate, "candidate", params.reason)
    return _moved(plane, candidate)


def _moved(plane: Plane, candidate: Candidate) -> Moved:
    active = plane.registry.active(candidate.scenario, candidate.environment, candidate.actuator)
    proven = bool(active and plane.registry.proof(active))
    live = (
        one
        for one in plane.registry.all(candidate.scenario)
        if one.state in ("active", "canary") and one.id != candidate.id
    )
    copies = (
        f"{one.id} in {one.environment}" for one in live if one.identity.fingerprint == candidate.identity.fingerprint
    )
    return Moved(plane.registry.artifact(candidate), active.id if active else None, proven, tuple(copies))


@attrs.frozen
class History(Documented):
    history: tuple[Json, ...]

    def render(self) -> str:
        rows = (
            (
                event["timestamp"][:19].replace("T", " "),
                f"{event['from']} -> {event['to']}",
                one_line(event["reason"], 100) + " (unproven)" * (event["to"] == "active" and "evidence" not in event),
            )
            for event in self.history
        )
        return aligned(rows) or "Its state has not changed."


async def history(params: Which, call: Call) -> History:
    plane = Plane(call.app)
    return History(tuple(plane.registry.artifact(plane.find(params.id))["promotionHistory"]))
