"""This plugin's tables."""

from sqlite_utils import Database, Migrations

SCHEMA = Migrations("promotion")


@SCHEMA()
def v1_registry(db: Database) -> None:
    db.executescript("""
        CREATE TABLE promotion_candidates (
            id TEXT PRIMARY KEY, scenario TEXT NOT NULL, environment TEXT NOT NULL, actuator TEXT NOT NULL,
            state TEXT NOT NULL, payload_hash TEXT NOT NULL, provenance TEXT NOT NULL, identity TEXT NOT NULL
        );
        CREATE INDEX promotion_by_payload ON promotion_candidates (scenario, payload_hash);
        CREATE UNIQUE INDEX promotion_one_active ON promotion_candidates (scenario, environment, actuator)
            WHERE state = 'active';
        CREATE TABLE promotion_payloads (
            payload_hash TEXT NOT NULL, path TEXT NOT NULL, content TEXT NOT NULL,
            PRIMARY KEY (payload_hash, path)
        );
        CREATE TABLE promotion_evaluations (
            candidate TEXT NOT NULL REFERENCES promotion_candidates, run_id TEXT NOT NULL,
            evaluation TEXT NOT NULL, PRIMARY KEY (candidate, run_id)
        );
        CREATE TABLE promotion_history (
            candidate TEXT NOT NULL REFERENCES promotion_candidates, from_state TEXT NOT NULL,
            to_state TEXT NOT NULL, reason TEXT NOT NULL, evidence TEXT, at TEXT NOT NULL
        );
        CREATE INDEX promotion_history_by_candidate ON promotion_history (candidate);
        CREATE TABLE promotion_mirror (one INTEGER PRIMARY KEY, folder TEXT NOT NULL);
        CREATE TABLE promotion_sealed_uses (
            pool TEXT NOT NULL, row TEXT NOT NULL, uses INTEGER NOT NULL, PRIMARY KEY (pool, row)
        ) WITHOUT ROWID;
        CREATE TABLE promotion_claims (run_id TEXT PRIMARY KEY, claim TEXT NOT NULL);
    """)
