"""This plugin's tables."""

from sqlite_utils import Database, Migrations

from autocontext.retrieval import TOKENIZER

SCHEMA = Migrations("knowledge")


@SCHEMA()
def v1_knowledge(db: Database) -> None:
    db.executescript(f"""
        CREATE TABLE knowledge_versions (
            scenario TEXT NOT NULL, environment TEXT NOT NULL, number INTEGER NOT NULL, reason TEXT NOT NULL,
            at TEXT NOT NULL, candidate TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (scenario, environment, number)
        );
        CREATE TABLE knowledge_feedback (
            scenario TEXT NOT NULL, output TEXT NOT NULL, score REAL, notes TEXT NOT NULL, at TEXT NOT NULL
        );
        CREATE INDEX knowledge_feedback_by_scenario ON knowledge_feedback (scenario);
        CREATE TABLE knowledge_archive (
            number INTEGER PRIMARY KEY, gen_id TEXT NOT NULL, parent_id TEXT NOT NULL,
            task TEXT NOT NULL COLLATE NOCASE, run TEXT NOT NULL, generation INTEGER NOT NULL, fitness REAL NOT NULL,
            proven INTEGER NOT NULL, stand_in INTEGER NOT NULL, change TEXT NOT NULL, timestamp TEXT NOT NULL
        );
        CREATE INDEX knowledge_archive_by_fitness ON knowledge_archive (fitness);
        CREATE INDEX knowledge_archive_by_task ON knowledge_archive (task, fitness);
        CREATE VIRTUAL TABLE knowledge_archive_terms USING fts5(
            terms, tokenize="{TOKENIZER}", content=''
        );
        CREATE TABLE knowledge_heirlooms (
            scenario TEXT NOT NULL, environment TEXT NOT NULL, about TEXT NOT NULL, lessons TEXT NOT NULL,
            PRIMARY KEY (environment, scenario)
        );
    """)
