from autocontext.traces.feedback import add_feedback, record_feedback
from autocontext.traces.ingestion import project_root
from autocontext.traces.redacting import Redactor, told_by
from autocontext.traces.store import Selection, Traces, score_of

__all__ = ["Redactor", "Selection", "Traces", "add_feedback", "project_root", "record_feedback", "score_of", "told_by"]
