"""The JSON files that users hand in, and the exit codes that their scripts expect."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from autocontext.errors import InputError
from autocontext.files import read_text

MOST_BYTES = 20_000_000
Name = Annotated[str, Meta(min_length=1)]
Hash = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Target = Literal["strategy", "harness"]


class NoBaselineError(InputError):
    exit_code = 11


class BadArtifactError(InputError):
    exit_code = 12


class VersionError(InputError):
    exit_code = 13


class InvalidError(InputError):
    exit_code = 15


class UnreadableError(InputError):
    exit_code = 17


class _Part(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class _Quality(_Part):
    score: Share
    sample_size: Annotated[int, Meta(ge=1, le=2**53)]


class _Cost(_Part):
    tokens_in: Amount
    tokens_out: Amount
    usd: Amount | None = None


class _Latency(_Part):
    p50_ms: Amount
    p95_ms: Amount
    p99_ms: Amount


class _Regression(_Part):
    id: Name
    severity: Literal["info", "minor", "major", "critical"]
    description: str
    example_ref: str | None = None


class _Safety(_Part):
    regressions: list[_Regression]


class _HumanFeedback(_Part):
    positive: Count
    negative: Count
    neutral: Count


class _Runner(_Part):
    name: Name
    version: Name
    config_hash: Hash


class Metrics(_Part):
    quality: _Quality
    cost: _Cost
    latency: _Latency
    safety: _Safety
    eval_runner_identity: _Runner
    human_feedback: _HumanFeedback | None = None


class DatasetProvenance(_Part):
    dataset_id: Name
    slice_hash: Hash
    sample_count: Count


class Ablation(_Part):
    status: Literal["passed", "failed", "incomplete"]
    targets: Annotated[list[Target], Meta(min_length=1)]
    verified_at: datetime
    evidence_refs: Annotated[list[Name], Meta(min_length=1)]
    notes: str | None = None


class _Patch(_Part):
    file_path: Name
    operation: Literal["create", "modify", "delete"]
    unified_diff: str
    after_content: str | None = None


Patches = Annotated[list[_Patch], Meta(min_length=1)]


class Impact(_Part):
    quality_delta: float | None = None
    cost_delta: dict[Literal["tokensIn", "tokensOut", "usd"], float] | None = None
    latency_delta: dict[Literal["p50Ms", "p95Ms", "p99Ms"], float] | None = None
    risk_reduction: str | None = None
    notes: list[str] | None = None


class Thresholds(_Part):
    quality_min_delta: float = 0.05
    cost_max_relative_increase: Amount = 0.2
    latency_max_relative_increase: Amount = 0.2
    human_feedback_min_delta: float | None = None
    strong_confidence_min: Share = 0.9
    moderate_confidence_min: Share = 0.7
    strong_quality_multiplier: Amount = 2.0


def read(path: Path, kind: Any) -> Any:
    """Plain data, once it is known to be of that kind."""
    try:
        return msgspec.to_builtins(msgspec.json.decode(read_text(path, MOST_BYTES), type=kind))
    except InputError as error:
        raise UnreadableError(str(error)) from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidError(f"{path} cannot be used: {error}.") from error
