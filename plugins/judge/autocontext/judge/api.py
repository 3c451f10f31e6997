from autocontext.judge.library import LLMJudge
from autocontext.judge.ops import Judgement
from autocontext.judge.rubric import CalibrationExample, Dimension

__all__ = ["CalibrationExample", "Dimension", "Judgement", "LLMJudge"]
