"""What a trainer needs of a scenario: rows that it may learn from, their answers, and the gate."""

from collections.abc import Collection, Mapping, Sequence

import attrs

from autocontext.calls import BatchOptions
from autocontext.context import Context
from autocontext.datasets import Dataset, split
from autocontext.errors import InputError
from autocontext.evolve.cast import Functions
from autocontext.evolve.drafting import Draft
from autocontext.evolve.job import Job
from autocontext.evolve.naming import draft_named
from autocontext.evolve.ops.searching import Shrink, start
from autocontext.evolve.ops.serving import Answers, Apply, answer
from autocontext.evolve.report import Report
from autocontext.evolve.runs import Runs
from autocontext.knowledge import Shelf
from autocontext.operations import Call, parameters
from autocontext.promotion import Registry
from autocontext.scenario import Case


@attrs.frozen
class Teacher:
    """A scenario that has been solved: its active context, on the model that it was measured on."""

    call: Call
    draft: Draft
    earlier: Job

    @classmethod
    def of(cls, call: Call, name: str) -> Teacher | None:
        if not (run := Runs(call.app.store).last(name)) or Runs(call.app.store).recipe(run).task.kind:
            return None
        draft, earlier = draft_named(name, None, call.app)
        assert earlier is not None
        if earlier.task.has_program:
            raise InputError(f"{name} is an agent of yours, so no one model can take its place.")
        return cls(call, draft, earlier)

    def rows(self) -> tuple[Sequence[Case], Sequence[Case]]:
        """Those that may be learned from, and all that are sealed or ever were."""
        draft, job = self.draft, self.earlier
        searched = Runs(self.call.app.store).searched(job.task.name, job.environment)
        sealed, musts = (found.cases if found else None for found in (draft.sealed, draft.must_pass))
        today = split(draft.data.cases, sealed, searched, musts or ())
        return today.search, [*today.sealed, *job.split.sealed]

    def spend(self, cases: Collection[Case]) -> None:
        """A row that a model has learned can never be sealed."""
        Runs(self.call.app.store).note_searched(self.earlier.task.name, self.earlier.environment, cases)

    async def answer(self, cases: Sequence[Case], options: BatchOptions) -> Answers:
        task = self.earlier.task
        given = {name: getattr(options, name) for name in attrs.fields_dict(BatchOptions)}
        bundle = Shelf(Registry(self.call.app.store)).active(task.name, self.earlier.environment)
        data = Dataset("the rows with no answer", self.draft.recipe.columns, list(cases))
        return await answer(self.call, Apply(name=task.name, **given), bundle, data, score=False, fresh=False)

    async def examine(self, context: Context, options: Mapping[str, object]) -> Report:
        """Test another model with that context against the teacher. `options` are those of `shrink`."""
        params = parameters({"name": self.earlier.task.name, **options}, Shrink)
        draft = attrs.evolve(self.draft, margin=params.margin / 100, instead=context)
        report = await start(self.call, draft, params, Functions(), self.earlier)
        assert isinstance(report, Report)
        return report
