from autocontext.judge.judging import assess
from autocontext.judge.library import LLMJudge
from autocontext.judge.ops import Judgement
from autocontext.judge.rubric import Assignment, Dimension, Rubric, Submission
from autocontext.judge.scorer import DEFAULT_RUBRIC
from autocontext.scenario import CalibrationExample

__all__ = [
    "DEFAULT_RUBRIC",
    "Assignment",
    "CalibrationExample",
    "Dimension",
    "Judgement",
    "LLMJudge",
    "Rubric",
    "Submission",
    "assess",
]
