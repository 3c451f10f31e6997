"""What the registry holds."""

import json
from collections.abc import Mapping
from hashlib import sha256
from statistics import fmean
from typing import Literal

import attrs

from autocontext.promotion.paired import Comparison
from autocontext.records import Json
from autocontext.scenario import CalibrationExample
from autocontext.store import now

PRODUCTION = "production"
LIVE = "live"
"""What a gateway serves. No search writes there."""
State = Literal["candidate", "shadow", "canary", "active", "disabled", "deprecated"]
Actuator = Literal["prompt-patch", "tool-policy", "routing-rule", "model-routing", "fine-tuned-model"]
Author = Literal["autocontext-run", "human", "external-agent"]
Track = Literal["verified", "experimental"]
PROMPT: Actuator = "prompt-patch"


@attrs.frozen
class Provenance:
    author_type: Author
    author_id: str
    parents: tuple[str, ...] = ()
    seed: bool = False
    """It is only the prompt that someone began a search with."""
    created_at: str = attrs.Factory(now)


@attrs.frozen
class Likeness:
    """Another candidate that one resembles."""

    candidate: str
    fingerprint: str
    similarity: float
    exact: bool


@attrs.frozen
class Identity:
    fingerprint: str
    context: str = ""
    """The fingerprint of the bundle that it is served as."""
    duplicate_of: Likeness | None = None
    tainted_by: tuple[Likeness, ...] = ()
    """Those that it resembles and that were disabled or quarantined. Any puts it in quarantine."""


@attrs.frozen
class Candidate:
    id: str
    scenario: str
    environment: str
    actuator: Actuator
    state: State
    payload_hash: str
    provenance: Provenance
    identity: Identity

    @property
    def barred(self) -> bool:
        return self.state == "disabled" or bool(self.identity.tainted_by)


@attrs.frozen
class Move:
    before: State
    after: State
    reason: str
    evidence: str | None
    """The evaluation that proved it."""
    at: str


@attrs.frozen
class Trial:
    row: str
    score: float
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float | None = None
    seconds: float = 0.0


@attrs.frozen(kw_only=True)
class Evaluation:
    """One candidate measured on some rows."""

    run_id: str
    suite: str
    track: Track
    """Only rows that no search has seen give verified evidence."""
    dataset: str
    slice_hash: str
    trials: tuple[Trial, ...]
    provider: str = ""
    model: str = ""
    runner_version: str = ""
    config_hash: str = ""
    baseline: str = ""
    """The candidate that `comparison` is against."""
    comparison: Comparison | None = None
    veto: str = ""
    """Why the user's rules forbid its promotion."""
    preset: str = ""
    moved: bool = False
    """Whether the provider was reached at an address of the user's choosing."""
    effort: str = ""
    judge: str = ""
    calibration: tuple[CalibrationExample, ...] = ()
    reported: Json | None = None
    """Parts of an EvalRun that another tool measured. Without them, the figures follow from the trials."""
    ingested_at: str = attrs.Factory(now)

    @property
    def score(self) -> float:
        return fmean(trial.score for trial in self.trials)


def payload_hash(files: Mapping[str, str]) -> str:
    return _hash("".join(f"{path}\0{sha256(files[path].encode()).hexdigest()}\n" for path in sorted(files)))


def components(files: Mapping[str, str]) -> list[Json]:
    return [{"name": path, "fingerprint": _hash(files[path])} for path in sorted(files)]


def fingerprint(scenario: str, actuator: Actuator, files: Mapping[str, str]) -> str:
    """The same in every environment."""
    parts = {"actuatorType": actuator, "scenario": scenario, "payloadHash": payload_hash(files)}
    whole = {"version": 1, "components": components(files), **parts}
    return _hash(json.dumps(whole, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


def _hash(text: str) -> str:
    return f"sha256:{sha256(text.encode()).hexdigest()}"
