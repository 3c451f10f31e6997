from autocontext.sessions.journal import Journal
from autocontext.sessions.log import SessionLog, Summary, new_id, run_session_id

__all__ = ["Journal", "SessionLog", "Summary", "new_id", "run_session_id"]
