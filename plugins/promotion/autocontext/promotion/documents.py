"""The registry's records as the control plane's files spell them."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from autocontext.files import write_atomically
from autocontext.promotion.candidates import Candidate, Evaluation, Move, components
from autocontext.records import Json

VERSION = "1.0"
CANDIDATES = "candidates"


def artifact(
    candidate: Candidate,
    parents: Sequence[Candidate],
    payload: Mapping[str, str],
    history: Sequence[Move],
    evaluations: Sequence[Evaluation],
) -> Json:
    made, identity = candidate.provenance, candidate.identity
    twin = (like := identity.duplicate_of) and {
        "kind": "exact" if like.exact else "near",
        "artifactId": like.candidate,
        "fingerprint": like.fingerprint,
        "similarity": like.similarity,
    }
    quarantine = {
        "status": "quarantined",
        "reason": "repeated-invalid-strategy",
        "sourceArtifactIds": [source.candidate for source in identity.tainted_by],
        "sourceFingerprints": sorted({source.fingerprint for source in identity.tainted_by}),
    }
    return {
        "schemaVersion": VERSION,
        "id": candidate.id,
        "actuatorType": candidate.actuator,
        "scenario": candidate.scenario,
        "environmentTag": candidate.environment,
        "activationState": candidate.state,
        "payloadHash": candidate.payload_hash,
        "provenance": {
            "authorType": made.author_type,
            "authorId": made.author_id,
            "parentArtifactIds": list(made.parents),
            "createdAt": made.created_at,
        },
        "strategyIdentity": {
            "fingerprint": identity.fingerprint,
            "payloadHash": candidate.payload_hash,
            "components": components(payload),
            "lineage": {"parentFingerprints": sorted({parent.identity.fingerprint for parent in parents})},
            **({"duplicateOf": twin} if twin else {}),
        },
        **({"strategyQuarantine": quarantine} if identity.tainted_by else {}),
        "promotionHistory": list(map(_event, history)),
        "evalRuns": [{"evalRunId": e.run_id, "suiteId": e.suite, "ingestedAt": e.ingested_at} for e in evaluations],
    }


def eval_run(candidate: Candidate, evaluation: Evaluation) -> Json:
    heading = {"schemaVersion": VERSION, "runId": evaluation.run_id, "artifactId": candidate.id}
    filing = {"suiteId": evaluation.suite, "track": evaluation.track, "ingestedAt": evaluation.ingested_at}
    return heading | filing | (evaluation.reported or _measured(evaluation))


def write(
    folder: Path, artifact: Json, payload: Mapping[str, str], runs: Sequence[Json], active: Candidate | None
) -> None:
    files = {
        **{f"payload/{path}": text for path, text in payload.items()},
        "payload.sha256": artifact["payloadHash"] + "\n",
        **{f"eval-runs/{run['runId']}.json": spell(run) for run in runs},
        "promotion-history.jsonl": "".join(spell(event) for event in artifact["promotionHistory"]),
        "metadata.json": spell(artifact),
    }
    for name, text in files.items():
        if not ((path := folder / CANDIDATES / artifact["id"] / name).exists() and path.read_bytes() == text.encode()):
            write_atomically(path, text)
    pointer = folder.joinpath("state/active", artifact["scenario"], artifact["actuatorType"])
    pointer /= f"{artifact['environmentTag']}.json"
    if not active:
        pointer.unlink(missing_ok=True)
    elif active.id == artifact["id"]:
        write_atomically(
            pointer, spell({"artifactId": active.id, "asOf": artifact["promotionHistory"][-1]["timestamp"]})
        )


def spell(document: Json) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False) + "\n"


def _event(move: Move) -> Json:
    proof = {"evidence": {"evalRunId": move.evidence}} if move.evidence else {}
    return {"from": move.before, "to": move.after, "reason": move.reason, "timestamp": move.at, **proof}


def _measured(evaluation: Evaluation) -> Json:
    trials, seconds = evaluation.trials, sorted(trial.seconds for trial in evaluation.trials)
    costs = [trial.cost_usd for trial in trials if trial.cost_usd is not None]
    tokens = {"tokensIn": sum(t.tokens_in for t in trials), "tokensOut": sum(t.tokens_out for t in trials)}
    vetoes = [{"id": "veto", "severity": "major", "description": evaluation.veto}] if evaluation.veto else []
    runner = {"name": "autoctx", "version": evaluation.runner_version, "configHash": evaluation.config_hash}
    return {
        "metrics": {
            "quality": {"score": evaluation.score, "sampleSize": len(trials)},
            "cost": tokens | ({"usd": sum(costs)} if len(costs) == len(trials) else {}),
            "latency": {f"p{p}Ms": round(1000 * seconds[math.ceil(p * len(trials) / 100) - 1]) for p in (50, 95, 99)},
            "safety": {"regressions": vetoes},
            "evalRunnerIdentity": runner,
        },
        "datasetProvenance": {
            "datasetId": evaluation.dataset,
            "sliceHash": evaluation.slice_hash,
            "sampleCount": len(trials),
        },
    }
