"""`improve` for Python programs."""

from typing import Any

import attrs

from autocontext.app import App, block
from autocontext.operations import Call, parameters
from autocontext.scenarios.ops.rounds import Improve, Improved, improve


class SimpleAgentTask:
    """`options` are those of `autoctx improve`, such as `provider`, `model` and `reference`."""

    def __init__(self, prompt: str, rubric: str, **options: Any) -> None:
        self.arguments = {"prompt": prompt, "rubric": rubric, **options}


@attrs.frozen
class ImprovementLoop:
    task: SimpleAgentTask
    max_rounds: int = 3
    quality_threshold: float = 0.9

    def run(self, initial_output: str = "") -> Improved:
        given = {"output": initial_output, "rounds": self.max_rounds, "threshold": self.quality_threshold}
        params = parameters(self.task.arguments | given, Improve)
        with App() as app:
            return block(lambda: improve(params, Call(app)))
