"""The loop: proposers take turns to challenge the best context so far."""

from collections.abc import Mapping
from random import Random

import attrs

from autocontext.context import Context
from autocontext.evolve.evaluation import Evaluator, Outcome
from autocontext.evolve.generation import Generation
from autocontext.evolve.incumbent import Incumbent
from autocontext.evolve.lineage import Lineage
from autocontext.evolve.privacy import gives_away
from autocontext.evolve.proposing import Brief, Proposer, Setting
from autocontext.evolve.standings import Standings
from autocontext.evolve.trial import Trial

BUNDLE = 4


class Search:
    def __init__(
        self, setting: Setting, start: Context, evaluator: Evaluator, proposers: Mapping[str, Proposer], seed: int
    ) -> None:
        self.incumbent = Incumbent(start, setting.cases, setting.must_pass, evaluator, seed)
        self.history: list[Generation] = []
        self.lineage = Lineage(start)
        self.standings = Standings(proposers)
        self._recorded: dict[str, Outcome] = {}
        """The incumbent's outcomes that the history holds, which are all that a resumed search would know."""
        self._setting, self._evaluator, self._proposers, self._seed = setting, evaluator, proposers, seed

    @property
    def pass_fail(self) -> bool:
        return self.incumbent.pass_fail and all(generation.pass_fail for generation in self.history[-1:])

    def absorb(self, generation: Generation) -> None:
        """Move past a generation, whether it was just run or is being restored."""
        if generation.adopted:
            self.incumbent.outcomes = self._recorded
            self.incumbent.replace(self.incumbent.context.edited(*generation.edits))
        self.incumbent.outcomes |= {outcome.row: outcome for outcome in generation.outcomes}
        self._recorded = dict(self.incumbent.outcomes)
        self.incumbent.move_on(generation)
        self.standings.add(generation)
        self.lineage.add(generation)
        self.history.append(generation)

    async def next_generation(self, *, persist: bool = False) -> Generation | None:
        """None when no proposer has anything to try or, unless told to `persist`, when all have retired."""
        incumbent, setting = self.incumbent, self._setting
        for name in self.standings.turn_order(persist=persist):
            random = Random(f"{self._seed} {len(self.history)} {name}")
            brief = Brief(setting, incumbent, self.history, self.lineage, BUNDLE, random)
            if (proposals := await self._proposers[name](brief)) is None:
                continue
            discreet = [proposal for proposal in proposals if not gives_away(proposal, setting, incumbent.context)]
            trial = Trial(incumbent, self._evaluator, setting.rules, self.standings.has_won(name), self.pass_fail)
            blank = Generation(
                len(self.history) + 1, name, incumbent.context.hash, withheld=len(proposals) - len(discreet)
            )
            generation = await trial.run(blank, discreet)
            news = (outcome for row, outcome in incumbent.outcomes.items() if row not in self._recorded)
            outcomes = generation.outcomes if generation.adopted else tuple(news)
            return attrs.evolve(generation, outcomes=outcomes, pass_fail=self.pass_fail)
        return None
