"""This plugin's tables."""

from sqlite_utils import Database, Migrations

SCHEMA = Migrations("sessions")


@SCHEMA()
def v1_log(db: Database) -> None:
    db.executescript("""
        CREATE TABLE runtime_sessions (
            session_id TEXT PRIMARY KEY, parent_session_id TEXT NOT NULL, task_id TEXT NOT NULL,
            worker_id TEXT NOT NULL, metadata_json TEXT NOT NULL, created_at TEXT NOT NULL, updated_at TEXT NOT NULL
        );
        CREATE INDEX runtime_sessions_by_parent ON runtime_sessions (parent_session_id);
        CREATE INDEX runtime_sessions_by_update ON runtime_sessions (updated_at);
        CREATE TABLE runtime_session_events (
            session_id TEXT NOT NULL, sequence INTEGER NOT NULL, event_id TEXT NOT NULL, event_type TEXT NOT NULL,
            timestamp TEXT NOT NULL, parent_session_id TEXT NOT NULL, task_id TEXT NOT NULL, worker_id TEXT NOT NULL,
            payload_json TEXT NOT NULL, PRIMARY KEY (session_id, sequence)
        );
        CREATE TABLE sessions_journal (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, ts TEXT NOT NULL, channel TEXT NOT NULL, event TEXT NOT NULL,
            payload TEXT NOT NULL
        );
        -- Only a pointer, so that erasing a session erases what was said.
        CREATE TRIGGER sessions_announce AFTER INSERT ON runtime_session_events BEGIN
            INSERT INTO sessions_journal (ts, channel, event, payload) VALUES (
                new.timestamp, 'runtime_session', 'runtime_session_event',
                json_object('session_id', new.session_id, 'sequence', new.sequence)
            );
        END;
    """)
