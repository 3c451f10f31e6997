"""Candidates, their evaluations, and which one is active."""

import os
from collections.abc import Mapping
from pathlib import Path

import attrs
from ulid import ULID

from autocontext.promotion import documents
from autocontext.promotion.candidates import (
    PROMPT,
    Actuator,
    Candidate,
    Evaluation,
    Identity,
    Move,
    Provenance,
    State,
    fingerprint,
    payload_hash,
)
from autocontext.promotion.schema import SCHEMA
from autocontext.records import Json, dumps, loads
from autocontext.store import Store, now

_REPLACED = "replaced by "


@attrs.frozen
class Registry:
    store: Store

    def register(
        self, scenario: str, environment: str, payload: Mapping[str, str], provenance: Provenance, context: str = ""
    ) -> Candidate:
        """Record a prompt made of files, or return the one that already has these files."""
        with self.store.transaction(SCHEMA):
            where = "scenario = ? AND environment = ? AND payload_hash = ? ORDER BY state = 'active' DESC, id"
            for known in self._find(where, scenario, environment, payload_hash(payload)):
                return known
            identity = Identity(fingerprint(scenario, PROMPT, payload), context)
            return self.add(scenario, environment, PROMPT, payload, provenance, identity)

    def add(
        self,
        scenario: str,
        environment: str,
        actuator: Actuator,
        payload: Mapping[str, str],
        provenance: Provenance,
        identity: Identity,
    ) -> Candidate:
        content = payload_hash(payload)
        candidate = Candidate(str(ULID()), scenario, environment, actuator, "candidate", content, provenance, identity)
        with self.store.transaction(SCHEMA) as db:
            records = {"provenance": dumps(provenance), "identity": dumps(identity)}
            db.table("promotion_candidates").insert(attrs.asdict(candidate) | records)
            files = ({"payload_hash": content, "path": path, "content": text} for path, text in payload.items())
            db.table("promotion_payloads").insert_all(files, ignore=True)
            self._mirror(candidate)
        return candidate

    def get(self, candidate_id: str) -> Candidate:
        """A `KeyError` if there is none."""
        for found in self._find("id = ?", candidate_id):
            return found
        raise KeyError(candidate_id)

    def all(self, scenario: str = "", latest: int = -1) -> list[Candidate]:
        """Oldest first."""
        where, values = ("scenario = ?", [scenario]) if scenario else ("1", [])
        return self._find(f"{where} ORDER BY rowid DESC LIMIT {latest:d}", *values)[::-1]

    def active(self, scenario: str, environment: str, actuator: Actuator = PROMPT) -> Candidate | None:
        where = "scenario = ? AND environment = ? AND actuator = ? AND state = 'active'"
        return next(iter(self._find(where, scenario, environment, actuator)), None)

    def live(self, environment: str) -> list[Candidate]:
        """The prompts that are active or canaries there, oldest first."""
        where = "environment = ? AND actuator = ? AND state IN ('active', 'canary') ORDER BY rowid"
        return self._find(where, environment, PROMPT)

    @property
    def revision(self) -> int:
        """It grows whenever a candidate changes its state."""
        return int(self.store.read(SCHEMA).execute("SELECT max(rowid) FROM promotion_history").fetchone()[0] or 0)

    def standing(self, scenario: str, environment: str) -> Candidate | None:
        """The active candidate, unless it is only the prompt that someone began with."""
        active = self.active(scenario, environment)
        return None if active and active.provenance.seed and not self.proof(active) else active

    def barred(self) -> set[str]:
        """The fingerprints of what is disabled or in quarantine, unless someone has made it active all the same."""
        found = self._find("state = 'disabled' OR state != 'active' AND json_array_length(identity, '$.tainted_by')")
        # Where only a change of model was withdrawn, its context is still the active one.
        serving = {(one.scenario, one.environment, one.identity.context) for one in self._find("state = 'active'")}
        gone = (one for one in found if (one.scenario, one.environment, one.identity.context) not in serving)
        return {one.identity.fingerprint for one in found} | {one.identity.context for one in gone} - {""}

    def payload(self, candidate: Candidate) -> dict[str, str]:
        sql = "SELECT path, content FROM promotion_payloads WHERE payload_hash = ?"
        return dict(self.store.read(SCHEMA).execute(sql, [candidate.payload_hash]))

    def attach(self, candidate: Candidate, evaluation: Evaluation) -> None:
        row = {"candidate": candidate.id, "run_id": evaluation.run_id, "evaluation": dumps(evaluation)}
        with self.store.transaction(SCHEMA) as db:
            db.table("promotion_evaluations").insert(row, replace=True)
            self._mirror(candidate)

    def evaluations(self, candidate: Candidate) -> list[Evaluation]:
        """Oldest first."""
        sql = "SELECT evaluation FROM promotion_evaluations WHERE candidate = ? ORDER BY rowid"
        return [loads(text, Evaluation) for (text,) in self.store.read(SCHEMA).execute(sql, [candidate.id])]

    def history(self, candidate: Candidate) -> list[Move]:
        sql = "SELECT from_state, to_state, reason, evidence, at FROM promotion_history WHERE candidate = ?"
        return [Move(*row) for row in self.store.read(SCHEMA).execute(f"{sql} ORDER BY rowid", [candidate.id])]

    def proof(self, candidate: Candidate) -> Evaluation | None:
        """The evaluation on which the candidate was last made active. None if it never was, or was unproven."""
        last = next((move.evidence for move in reversed(self.history(candidate)) if move.after == "active"), None)
        return next((found for found in self.evaluations(candidate) if found.run_id == last), None) if last else None

    def activate(self, candidate: Candidate, reason: str, proof: Evaluation | None = None) -> None:
        """Make a candidate the active one. Without `proof`, that is recorded as unproven."""
        with self.store.transaction(SCHEMA):
            current = self.active(candidate.scenario, candidate.environment, candidate.actuator)
            if current and current.id == candidate.id and not proof:
                return
            if current and current.id != candidate.id:
                self.move(current, "deprecated", _REPLACED + candidate.id)
            if self.get(candidate.id).state in ("deprecated", "disabled"):
                self.move(candidate, "candidate", reason)
            self.move(candidate, "active", reason, proof.run_id if proof else None)

    def predecessor(self, candidate: Candidate) -> Candidate | None:
        """The one that it last replaced or, if that has since been disabled, the one before."""
        sql = "SELECT candidate, rowid FROM promotion_history WHERE reason = ? AND rowid < ? ORDER BY rowid DESC"
        before = 2**62
        while row := self.store.read(SCHEMA).execute(sql, [_REPLACED + candidate.id, before]).fetchone():
            candidate, before = self.get(row[0]), row[1]
            if candidate.state == "deprecated":
                return candidate
        return None

    def retire(self, scenario: str, environment: str, reason: str) -> None:
        with self.store.transaction(SCHEMA):
            if active := self.active(scenario, environment):
                self.move(active, "deprecated", reason)

    def move(self, candidate: Candidate, state: State, reason: str, evidence: str | None = None) -> None:
        with self.store.transaction(SCHEMA) as db:
            entry = [candidate.id, self.get(candidate.id).state, state, reason, evidence, now()]
            db.execute("INSERT INTO promotion_history VALUES (?, ?, ?, ?, ?, ?)", entry)
            db.execute("UPDATE promotion_candidates SET state = ? WHERE id = ?", [state, candidate.id])
            self._mirror(candidate)

    def artifact(self, candidate: Candidate) -> Json:
        parents = [self.get(parent) for parent in candidate.provenance.parents]
        found = self.payload(candidate), self.history(candidate), self.evaluations(candidate)
        return documents.artifact(self.get(candidate.id), parents, *found)

    def mirror_to(self, folder: Path) -> None:
        """From now on every change, whoever makes it, is also written there as files."""
        with self.store.transaction(SCHEMA) as db:
            place = os.path.relpath(folder.resolve(), self.store.path.parent.resolve())
            if self._mirrored() != folder.resolve() or not (folder / documents.CANDIDATES).exists():
                db.execute("REPLACE INTO promotion_mirror VALUES (1, ?)", [place])
                (folder / documents.CANDIDATES).mkdir(parents=True, exist_ok=True)
                for candidate in self.all():
                    self._mirror(candidate)

    def _mirrored(self) -> Path | None:
        rows = self.store.read(SCHEMA).execute("SELECT folder FROM promotion_mirror").fetchall()
        return next(((self.store.path.parent / str(place)).resolve() for (place,) in rows), None)

    def _mirror(self, candidate: Candidate) -> None:
        self.store.before_commit(candidate.id, lambda: self._write_files(candidate))

    def _write_files(self, candidate: Candidate) -> None:
        if (folder := self._mirrored()) and (folder / documents.CANDIDATES).exists():
            runs = [documents.eval_run(candidate, evaluation) for evaluation in self.evaluations(candidate)]
            active = self.active(candidate.scenario, candidate.environment, candidate.actuator)
            documents.write(folder, self.artifact(candidate), self.payload(candidate), runs, active)

    def _find(self, where: str, *values: str) -> list[Candidate]:
        rows = self.store.read(SCHEMA).query(f"SELECT * FROM promotion_candidates WHERE {where}", values)
        return [
            Candidate(
                provenance=loads(row.pop("provenance"), Provenance),
                identity=loads(row.pop("identity"), Identity),
                **row,
            )
            for row in rows
        ]
