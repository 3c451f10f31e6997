"""The judge as a scenario's scorer."""

from autocontext.judge.judging import assess
from autocontext.judge.rubric import Rubric, Submission
from autocontext.scenario import Case, Score, Scorer, Scoring, input_text

DEFAULT_RUBRIC = (
    "The output does what the task asks, correctly and completely. Where there is a reference answer, "
    "it agrees with it in substance; the wording may differ."
)


class JudgeScorer(Scorer):
    needs_expected = False
    calls = 1

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._rubric = Rubric(scoring.rubric or DEFAULT_RUBRIC, calibration=scoring.calibration)

    async def score(self, case: Case, output: str) -> Score:
        task = f"{self._scoring.goal}\n\n{input_text(case.inputs)}"
        submission = Submission(task, output, case.expected or "")
        return await assess(self._scoring.model("judge"), self._scoring.bus, self._rubric, submission)
