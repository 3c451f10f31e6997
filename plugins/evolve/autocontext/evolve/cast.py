"""Everyone whom a task needs: its competitor, its scorer and a model for each role."""

from collections.abc import Awaitable, Callable, Iterable

import attrs

from autocontext.calls import ModelRef, NoProviderError, RoleModel, Route, Session
from autocontext.evolve.apps import APP
from autocontext.evolve.arena import NO_MODEL, Arena, arena_of
from autocontext.evolve.competitors import Competitor, Programmed, Prompted
from autocontext.evolve.evaluation import Evaluator
from autocontext.evolve.programs import Program
from autocontext.evolve.proposing.roles import INSTRUCTIONS
from autocontext.evolve.scoring import make_scorer
from autocontext.evolve.userfunctions import Function, code_version
from autocontext.knowledge import Task
from autocontext.models import Model, Provider, Reply, Request, Usage
from autocontext.operations import Call
from autocontext.scenario import CalibrationExample, Scorer, Scoring

PROGRAM = "program"
BASELINE = "baseline"
"""The role of the model that the competitor would replace."""


@attrs.frozen
class Functions:
    """The user's functions, where they were passed in Python rather than named."""

    scorer: Function | None = None
    program: Function | None = None


@attrs.frozen
class Cast:
    scorers: list[Scorer]
    """One for each repeat."""
    program: Program | None
    code: str
    """The version of the user's own code. Scores recorded under another no longer hold."""
    models: dict[str, RoleModel]
    arena: Arena | None

    @classmethod
    def of(
        cls,
        call: Call,
        task: Task,
        given: Functions,
        *,
        metered: bool,
        repeats: int = 1,
        calibration: tuple[CalibrationExample, ...] = (),
    ) -> Cast:
        """With no models yet: see `engage`."""
        models: dict[str, RoleModel] = {}
        arena = arena_of(call.app, task) if task.kind else None

        def scorer(repeat: int) -> Scorer:
            scoring = Scoring(
                task.goal, task.rubric, lambda role: _Repeated(models[role], repeat), call.app.bus, calibration
            )
            return arena.scorer(scoring) if arena else make_scorer(call, task.scorer, scoring, given.scorer)

        scorers = list(map(scorer, range(repeats)))
        program = Program(call, task, given.program, metered=metered) if task.has_program else None
        functions = [*getattr(scorers[0], "functions", ()), *(program.functions if program else ())]
        code = code_version(functions, program.files if program else (), call.app.settings.root)
        return cls(scorers, program, code, models, arena)

    @property
    def scorer(self) -> Scorer:
        return self.scorers[0]

    async def engage(
        self,
        session: Session,
        others: Iterable[str],
        route: Callable[[str], Awaitable[Route]],
        max_tokens: int | None,
        *,
        scoring: bool = True,
    ) -> None:
        """Connect the competitor and the `others`. `max_tokens` is the competitor's."""
        if self.program:
            ref = ModelRef(PROGRAM, f"{self.program.name}@{self.code}")
            self.models["competitor"] = session.adopt("competitor", ref, self.program)
            if self.program.app:
                self.models[APP] = self.program.app.model = await session.model(APP, await route(APP))
        else:
            try:
                chosen = await route("competitor")
                self.models["competitor"] = await session.model("competitor", chosen, max_tokens, measured=scoring)
            except NoProviderError:
                if not self.arena or self.arena.needs_model:
                    raise
                self.models["competitor"] = session.adopt("competitor", NO_MODEL, _Nobody())
        for role in others:
            self.models[role] = await session.model(
                role, await route(role), max_tokens if role == BASELINE else None, measured=role not in INSTRUCTIONS
            )

    @property
    def roles(self) -> list[str]:
        """Those that a search needs beside the competitor."""
        return [*(self.arena.roles if self.arena else INSTRUCTIONS), *self.judges]

    @property
    def judges(self) -> list[str]:
        return ["judge"] if self.scorer.calls else []

    def evaluator(self, role: str = "competitor", *, scoring: bool = True, bulk: bool = False) -> Evaluator:
        """With a judge, it is the judging that is repeated. Without one, it is the answering."""

        def competitor(repeat: int) -> Competitor:
            model = _Repeated(self.models[role], 0 if self.scorer.calls else repeat)
            if self.arena:
                return self.arena.competitor(model)
            return Programmed(model, self.program) if self.program else Prompted(model)

        repeats = [(competitor(repeat), scorer if scoring else None) for repeat, scorer in enumerate(self.scorers)]
        return Evaluator(repeats, self.models[role].most_concurrency if bulk else self.models[role].concurrency)


class _Nobody(Provider):
    def cost(self, model: str, usage: Usage) -> float:
        return 0.0


@attrs.frozen
class _Repeated:
    model: Model
    repeat: int

    @property
    def name(self) -> str:
        return self.model.name

    async def complete(self, request: Request) -> Reply:
        sample = f"repeat {self.repeat} {request.sample}" if self.repeat else request.sample
        return await self.model.complete(attrs.evolve(request, sample=sample))
