"""What a proposer is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property
from random import Random

import attrs

from autocontext.compaction import Compactor
from autocontext.context import Context, Edit
from autocontext.evolve.evaluation import Outcome
from autocontext.evolve.generation import Generation
from autocontext.evolve.incumbent import Incumbent
from autocontext.evolve.lineage import Lineage
from autocontext.evolve.rules import Rules
from autocontext.extensions import Bus, HookEvents
from autocontext.knowledge import Heirloom, Task
from autocontext.models import Model
from autocontext.scenario import Case

Failure = tuple[Case, Outcome]
GUIDANCE = "coach_competitor_hints"
BROAD = 6
"""The `reach` of an edit that changes how every input is answered."""


@attrs.frozen
class Proposal:
    edit: Edit
    seen: tuple[Case, ...] = ()
    """Rows that the edit was made from. They are kept out of its race."""
    must_help: bool = False
    """Drop the edit unless it improves a third of those rows."""
    reach: int = 1
    """How much it may move the score, counted in single lessons."""
    costly: bool = False
    """Every call will pay for it, so it must win clearly."""
    saves: bool = False
    """It makes the context smaller, so it need only not lose."""
    probes: tuple[Case, ...] = ()
    """Rows to race first, because they are where it would show."""
    steady: bool = False
    """Chance hardly touches its race, so any lead will do."""
    unopposed: bool = False
    """There is nothing yet for it to beat."""
    diagnosis: str = ""


@attrs.frozen
class Setting:
    """What stays the same throughout a search."""

    run_id: str
    task: Task
    cases: Sequence[Case]
    """The search rows. Sealed rows never come here."""
    labels: Sequence[str]
    """The possible answers, when the task is a choice among a few."""
    static: bool
    models: Mapping[str, Model]
    instructions: Mapping[str, str]
    """The system prompt of each reflecting role."""
    bus: Bus
    rules: Rules = attrs.Factory(Rules)
    must_pass: Sequence[str] = ()
    """The keys of some of `cases`."""
    embedding_model: str = ""
    shrinking: bool = False
    """Whether the aim is a smaller context rather than a better one."""
    dead_ends: Sequence[Edit] = ()
    """Those of the run before."""
    heirlooms: Sequence[Heirloom] = ()
    guidance: Callable[[], str] = str
    """The user's hints and feedback, as they are now."""
    compactor: Compactor | None = None

    @cached_property
    def private(self) -> set[str]:
        """The keys of the rows that may not be quoted."""
        return {case.key for case in self.cases if case.private}


@attrs.frozen
class Brief:
    setting: Setting
    incumbent: Incumbent
    history: Sequence[Generation]
    lineage: Lineage
    size: int
    """How many small edits to propose."""
    random: Random
    """The only source of chance, so that a resumed run repeats its choices."""

    @property
    def context(self) -> Context:
        return self.incumbent.context

    @property
    def components(self) -> list[str]:
        """The names of a program's components, if there are several to choose from."""
        names = list(self.context.instructions)
        return names if len(names) > 1 else []

    @property
    def unlocked(self) -> list[str]:
        """Those of the components that may change."""
        return [name for name in self.components if name not in self.setting.rules.locks]

    @property
    def room(self) -> float:
        """The tokens that may still be added."""
        return self.setting.rules.room(self.context)

    @cached_property
    def dead_ends(self) -> list[Edit]:
        own = (edit for past in self.history for edit in past.dead_ends)
        return [*self.setting.dead_ends, *self.lineage.abandoned_edits(), *own]

    def background(self, components: Mapping[str, str], headings: Mapping[str, str], stage: str) -> str:
        """The parts of a prompt, with the user's guidance, as extensions leave them and within their caps."""
        setting, number = self.setting, len(self.history) + 1
        components = setting.bus.announce(
            HookEvents.CONTEXT_COMPONENTS,
            components={**components, GUIDANCE: setting.guidance()},
            scenario_name=setting.task.name,
            run_id=setting.run_id,
            generation=number,
        )["components"]
        if setting.compactor:
            components = setting.compactor.fit(components, number, stage)
        headings = {GUIDANCE: "What the user has said", **headings}
        return "\n\n".join(f"# {headings.get(name, name)}\n{text}" for name, text in components.items() if text)

    def is_new(self, edit: Edit) -> bool:
        return edit not in self.dead_ends and self.context.edited(edit) != self.context

    async def failures(self, count: int) -> list[Failure]:
        """Up to `count` failures: must-pass rows, then those least often shown before, then the worst."""
        known, shown = await self.incumbent.failures(count), self.incumbent.shown
        self.random.shuffle(known)

        def priority(failure: Failure) -> tuple[bool, int, float]:
            case, outcome = failure
            urgent = case.key in self.setting.must_pass and not self.setting.rules.passes(outcome)
            return not urgent, shown[case.key], outcome.score or 0

        return sorted(known, key=priority)[:count]


Proposer = Callable[[Brief], Awaitable[Sequence[Proposal] | None]]
"""Returns None to pass its turn at no cost, and no proposals when it tried and got none."""
