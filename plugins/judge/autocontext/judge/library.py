"""The judge for Python programs."""

from collections.abc import Iterable

from autocontext.app import App, block
from autocontext.calls import ModelOptions
from autocontext.judge.ops import Judgement, judge_once
from autocontext.judge.rubric import Dimension, Rubric, Submission
from autocontext.operations import Call, parameters
from autocontext.scenario import CalibrationExample


class LLMJudge:
    """Scores outputs against one rubric. `options` are `provider`, `model`, `base_url` and `max_tokens`."""

    def __init__(
        self,
        rubric: str,
        *,
        dimensions: Iterable[Dimension | str] = (),
        calibration_examples: Iterable[CalibrationExample] = (),
        **options: object,
    ) -> None:
        parts = tuple(Dimension(part) if isinstance(part, str) else part for part in dimensions)
        self._rubric = Rubric(rubric, parts, tuple(calibration_examples))
        self._options = parameters(options, ModelOptions)

    def evaluate(self, task_prompt: str, agent_output: str, reference: str = "") -> Judgement:
        """Raises `CallError` rather than invent a score."""
        submission = Submission(task_prompt, agent_output, reference)
        with App() as app:
            return block(lambda: judge_once(Call(app), self._options, self._rubric, submission))
