"""`harness proposal`: a change that is written down with its reasons, then accepted or rejected on evidence."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal

import attrs
from ulid import ULID

from autocontext.control.deciding import Decision
from autocontext.control.inputs import (
    BadArtifactError,
    Impact,
    InvalidError,
    NoBaselineError,
    Patches,
    VersionError,
    read,
)
from autocontext.control.plane import Plane
from autocontext.control.promotions import FAILED, MARGINAL, Weighing
from autocontext.files import write_atomically
from autocontext.operations import Call, Documented, Nothing, param
from autocontext.production_traces import home, prepared_home
from autocontext.promotion import VERSION
from autocontext.records import Json
from autocontext.store import now
from autocontext.text import aligned, one_line

FOLDER = "harness-proposals"
Surface = Literal[
    "prompt",
    "tool-schema",
    "tool-affordance-policy",
    "compaction-policy",
    "verifier-rubric",
    "retry-policy",
    "playbook",
]
_KEYS = {"id", "status", "findingIds", "targetSurface", "proposedEdit", "rollbackCriteria"}


@attrs.frozen(kw_only=True)
class Create:
    findings: tuple[str, ...] = param("A finding that it answers. Repeatable.", flags=("--finding",), metavar="ID")
    surface: Surface = param("What it changes.")
    summary: str = param("The change, in a line.")
    patches: Path = param("The change itself.")
    expected_impact: Path | None = param("What it should bring.", None)
    rollback: tuple[str, ...] = param("When to take it back. Repeatable.")
    author: str = param("Who proposes it.", "", metavar="ID")


@attrs.frozen
class Which:
    id: str = param("The proposal.", positional=True)


@attrs.frozen(kw_only=True)
class Decide(Weighing):
    id: str = param("The proposal.", positional=True)
    candidate: str = param("The candidate that carries it out.", metavar="ID")
    validation: Literal["dev", "heldout", "fresh"] = param("What the suite's cases are. dev decides nothing.")
    suite: str = param("Whose evaluations to compare.", metavar="NAME")
    evidence_refs: tuple[str, ...] = param("Where the evidence is. Repeatable.", (), flags=("--evidence-ref",))


@attrs.frozen
class Proposal(Documented):
    proposal: Json

    def render(self) -> str:
        found = self.proposal
        lines = [
            ("Proposal", f"{found['id']}: {found['proposedEdit']['summary']}"),
            ("Status", f"{found['status']}. {found.get('decision', {}).get('reason', '')}"),
            ("Surface", found["targetSurface"]),
            ("Findings", ", ".join(found["findingIds"])),
            *(("Patch", f"{patch['operation']} {patch['filePath']}") for patch in found["proposedEdit"]["patches"]),
            *(("Roll back", criterion) for criterion in found["rollbackCriteria"]),
        ]
        return aligned(lines)


@attrs.frozen
class Decided(Proposal):
    @property
    def exit_code(self) -> int:
        return {"accepted": 0, "rejected": FAILED}.get(self.proposal["status"], MARGINAL)


@attrs.frozen
class Listing(Documented):
    proposals: tuple[Json, ...]

    def render(self) -> str:
        rows = (
            (one["id"], one["status"], one["targetSurface"], one_line(one["summary"], 60)) for one in self.proposals
        )
        return aligned(rows) or "There is none."


async def create(params: Create, call: Call) -> Proposal:
    """Its patches are recorded, and never applied."""
    if not all(text.strip() for text in (params.summary, *params.findings, *params.rollback)):
        raise InvalidError("--summary, --finding and --rollback cannot be empty.")
    author = params.author or call.app.settings.environ.get("USER") or "someone"
    proposal = {
        "schemaVersion": VERSION,
        "id": str(ULID()),
        "status": "proposed",
        "findingIds": list(params.findings),
        "targetSurface": params.surface,
        "proposedEdit": {"summary": params.summary, "patches": read(params.patches, Patches)},
        "expectedImpact": read(params.expected_impact, Impact) if params.expected_impact else {},
        "rollbackCriteria": list(params.rollback),
        "provenance": {"authorType": "human", "authorId": author, "parentArtifactIds": [], "createdAt": now()},
    }
    return Proposal(_save(Plane(call.app), proposal))


async def decide(params: Decide, call: Call) -> Decided:
    """It stays inconclusive, and exits with 2, unless the cases are held out or fresh, a baseline was measured on
    the same suite, and the evidence is named. A rejection exits with 1."""
    proposal = _load(plane := Plane(call.app), params.id)
    candidate = plane.find(params.candidate)
    decision = params.decision(plane, candidate, params.suite, "none")
    with suppress(NoBaselineError):
        decision = params.decision(plane, candidate, params.suite)
    references = [reference for reference in params.evidence_refs if reference.strip()]
    gaps = {
        "Cases that were used in development prove nothing.": params.validation == "dev",
        "No baseline was measured on this suite.": not decision.old,
        "No --evidence-ref was given.": not references,
    }
    lacking = " ".join(gap for gap, holds in gaps.items() if holds)
    verdict = {
        "status": "inconclusive" if lacking else "accepted" if decision.passes else "rejected",
        "reason": lacking or decision.document["reasoning"],
        "validation": {"mode": params.validation, "suiteId": params.suite, "evidenceRefs": references},
        "promotionDecision": decision.document,
        **_sources(decision),
        "decidedAt": now(),
    }
    return Decided(_save(plane, proposal | {"status": verdict["status"], "decision": verdict}))


async def show(params: Which, call: Call) -> Proposal:
    return Proposal(_load(Plane(call.app), params.id))


async def list_all(params: Nothing, call: Call) -> Listing:
    plane = Plane(call.app)
    found = (_load(plane, path.stem) for path in sorted((home(plane.root) / FOLDER).glob("*.json")))
    names = "id", "status", "targetSurface", "findingIds"
    return Listing(
        tuple({name: one[name] for name in names} | {"summary": one["proposedEdit"]["summary"]} for one in found)
    )


def _sources(decision: Decision) -> Json:
    sides = {"candidate": decision.new, "baseline": decision.old}
    return {
        f"{name}{what}Id": value
        for name, side in sides.items()
        if side
        for what, value in (("Artifact", side.candidate.id), ("EvalRun", side.evaluation.run_id))
    }


def _load(plane: Plane, name: str) -> Json:
    if not (name.isalnum() and (path := home(plane.root) / FOLDER / f"{name.upper()}.json").exists()):
        raise BadArtifactError(f"There is no proposal {name!r}. `autoctx harness proposal list` shows them.")
    found: Json = read(path, Json)
    if found.get("schemaVersion") != VERSION:
        raise VersionError(f"{path} is not of version {VERSION}. Upgrade autoctx.")
    if not found.keys() >= _KEYS or found["id"] != path.stem:
        raise BadArtifactError(f"{path} is damaged.")
    return found


def _save(plane: Plane, proposal: Json) -> Json:
    write_atomically(
        prepared_home(plane.root) / FOLDER / f"{proposal['id']}.json", json.dumps(proposal, indent=2) + "\n"
    )
    return proposal
