"""Candidates, their evaluations, and which one is active."""

from collections.abc import Mapping
from hashlib import sha256
from statistics import fmean
from typing import Literal

import attrs
from ulid import ULID

from autocontext.promotion.paired import Comparison
from autocontext.promotion.schema import SCHEMA
from autocontext.records import dumps, loads
from autocontext.store import Store, now

PRODUCTION = "production"
ACTUATOR = "prompt-patch"
State = Literal["candidate", "shadow", "canary", "active", "disabled", "deprecated"]


@attrs.frozen
class Provenance:
    author_type: Literal["autocontext-run", "human", "external-agent"]
    author_id: str
    parents: tuple[str, ...] = ()
    created_at: str = attrs.Factory(now)


@attrs.frozen
class Candidate:
    id: str
    scenario: str
    environment: str
    actuator: str
    state: State
    payload_hash: str
    provenance: Provenance


@attrs.frozen
class Trial:
    row: str
    score: float
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    seconds: float


@attrs.frozen
class Evaluation:
    """One candidate measured on some rows. Quality, cost and latency figures all follow from the trials."""

    run_id: str
    suite: str
    track: Literal["verified", "experimental"]
    """Only rows that no search has seen give verified evidence."""
    dataset: str
    slice_hash: str
    provider: str
    model: str
    runner_version: str
    config_hash: str
    trials: tuple[Trial, ...]
    baseline: str = ""
    """The candidate that `comparison` is against."""
    comparison: Comparison | None = None
    preset: str = ""
    moved: bool = False
    """Whether the provider was reached at an address of the user's choosing."""
    ingested_at: str = attrs.Factory(now)

    @property
    def score(self) -> float:
        return fmean(trial.score for trial in self.trials)


@attrs.frozen
class Registry:
    store: Store

    def register(
        self, scenario: str, environment: str, payload: Mapping[str, str], provenance: Provenance
    ) -> Candidate:
        """Record a candidate made of files, or return the one that already has these files."""
        content_hash = payload_hash(payload)
        with self.store.transaction(SCHEMA) as db:
            where = "scenario = ? AND environment = ? AND payload_hash = ?"
            if known := self._find(where, scenario, environment, content_hash):
                return known
            candidate = Candidate(str(ULID()), scenario, environment, ACTUATOR, "candidate", content_hash, provenance)
            db.table("promotion_candidates").insert(attrs.asdict(candidate) | {"provenance": dumps(provenance)})
            files = ({"payload_hash": content_hash, "path": path, "content": text} for path, text in payload.items())
            db.table("promotion_payloads").insert_all(files, ignore=True)
            return candidate

    def get(self, candidate_id: str) -> Candidate:
        found = self._find("id = ?", candidate_id)
        assert found is not None, candidate_id
        return found

    def active(self, scenario: str, environment: str) -> Candidate | None:
        where = "scenario = ? AND environment = ? AND actuator = ? AND state = 'active'"
        return self._find(where, scenario, environment, ACTUATOR)

    def standing(self, scenario: str, environment: str) -> Candidate | None:
        """The active candidate, unless it is only the prompt that someone began with."""
        active = self.active(scenario, environment)
        seed = active and active.provenance.author_type == "human" and not active.provenance.parents
        return None if active and seed and not self.proof(active) else active

    def payload(self, candidate: Candidate) -> dict[str, str]:
        sql = "SELECT path, content FROM promotion_payloads WHERE payload_hash = ?"
        return dict(self.store.read(SCHEMA).execute(sql, [candidate.payload_hash]))

    def attach(self, candidate: Candidate, evaluation: Evaluation) -> None:
        row = {"candidate": candidate.id, "run_id": evaluation.run_id, "evaluation": dumps(evaluation)}
        self.store.open(SCHEMA).table("promotion_evaluations").insert(row, replace=True)

    def evaluations(self, candidate: Candidate) -> list[Evaluation]:
        """Oldest first."""
        sql = "SELECT evaluation FROM promotion_evaluations WHERE candidate = ? ORDER BY rowid"
        return [loads(text, Evaluation) for (text,) in self.store.read(SCHEMA).execute(sql, [candidate.id])]

    def proof(self, candidate: Candidate) -> Evaluation | None:
        """The evaluation on which the candidate was last made active. None if it never was, or was unproven."""
        sql = """
            SELECT evidence FROM promotion_history WHERE candidate = ? AND to_state = 'active'
            ORDER BY rowid DESC LIMIT 1"""
        row = self.store.read(SCHEMA).execute(sql, [candidate.id]).fetchone()
        return next((found for found in self.evaluations(candidate) if row and found.run_id == row[0]), None)

    def activate(self, candidate: Candidate, reason: str, proof: Evaluation | None = None) -> None:
        """Make a candidate the active one. Without `proof`, that is recorded as unproven."""
        with self.store.transaction(SCHEMA):
            current = self.active(candidate.scenario, candidate.environment)
            if current and current.id == candidate.id and not proof:
                return
            if current and current.id != candidate.id:
                self._move(current, "deprecated", f"replaced by {candidate.id}")
            if self.get(candidate.id).state in ("deprecated", "disabled"):
                self._move(candidate, "candidate", reason)
            self._move(candidate, "active", reason, proof.run_id if proof else None)

    def retire(self, scenario: str, environment: str, reason: str) -> None:
        with self.store.transaction(SCHEMA):
            if active := self.active(scenario, environment):
                self._move(active, "deprecated", reason)

    def _move(self, candidate: Candidate, state: State, reason: str, evidence: str | None = None) -> None:
        db = self.store.open(SCHEMA)
        entry = [candidate.id, self.get(candidate.id).state, state, reason, evidence, now()]
        db.execute("INSERT INTO promotion_history VALUES (?, ?, ?, ?, ?, ?)", entry)
        db.execute("UPDATE promotion_candidates SET state = ? WHERE id = ?", [state, candidate.id])

    def _find(self, where: str, *values: str) -> Candidate | None:
        for row in self.store.read(SCHEMA).query(f"SELECT * FROM promotion_candidates WHERE {where}", values):
            return Candidate(provenance=loads(row.pop("provenance"), Provenance), **row)
        return None


def payload_hash(files: Mapping[str, str]) -> str:
    listing = "".join(f"{path}\0{sha256(files[path].encode()).hexdigest()}\n" for path in sorted(files))
    return f"sha256:{sha256(listing.encode()).hexdigest()}"
