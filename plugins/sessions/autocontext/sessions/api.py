from autocontext.sessions.log import SessionLog, Summary, new_id, run_session_id

__all__ = ["SessionLog", "Summary", "new_id", "run_session_id"]
