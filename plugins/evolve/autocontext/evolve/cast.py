"""Everyone whom a task needs: its competitor, its scorer and a model for each role."""

from collections.abc import Callable, Iterable

import attrs

from autocontext.calls import ModelRef, RoleModel, Route, Session
from autocontext.evolve.competitors import Competitor, Programmed, Prompted
from autocontext.evolve.evaluation import Evaluator
from autocontext.evolve.programs import Program
from autocontext.evolve.scoring import make_scorer
from autocontext.evolve.userfunctions import Function, code_version
from autocontext.knowledge import Task
from autocontext.operations import Call
from autocontext.scenario import Scorer, Scoring

PROGRAM = "program"


@attrs.frozen
class Functions:
    """The user's functions, where they were passed in Python rather than named."""

    scorer: Function | None = None
    program: Function | None = None


@attrs.frozen
class Cast:
    scorer: Scorer
    program: Program | None
    code: str
    """The version of the user's own code. Scores recorded under another no longer hold."""
    models: dict[str, RoleModel]

    @classmethod
    def of(cls, call: Call, task: Task, given: Functions, *, metered: bool) -> "Cast":
        """With no models yet: see `engage`."""
        models: dict[str, RoleModel] = {}
        scoring = Scoring(task.goal, task.rubric, models.__getitem__, call.app.bus)
        scorer = make_scorer(call, task.scorer, scoring, given.scorer)
        program = Program(call, task, given.program, metered=metered) if task.has_program else None
        functions = [*getattr(scorer, "functions", ()), *(program.functions if program else ())]
        return cls(
            scorer, program, code_version(functions, program.files if program else (), call.app.settings.root), models
        )

    async def engage(
        self, session: Session, others: Iterable[str], route: Callable[[str], Route], max_tokens: int | None
    ) -> None:
        """Connect the competitor and the `others`. `max_tokens` is the competitor's."""
        if self.program:
            ref = ModelRef(PROGRAM, f"{self.program.name}@{self.code}")
            self.models["competitor"] = session.adopt("competitor", ref, self.program)
        else:
            self.models["competitor"] = await session.model("competitor", route("competitor"), max_tokens)
        for role in others:
            self.models[role] = await session.model(role, route(role))

    @property
    def judges(self) -> list[str]:
        return ["judge"] if self.scorer.calls else []

    def evaluator(self, *, scoring: bool = True) -> Evaluator:
        model = self.models["competitor"]
        competitor: Competitor = Programmed(model, self.program) if self.program else Prompted(model)
        return Evaluator(competitor, self.scorer if scoring else None, model.concurrency)
