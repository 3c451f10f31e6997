"""The loop: propose edits, bundle those that help, race the bundle, keep the winner."""

from collections.abc import Mapping, Sequence
from random import Random
from statistics import fmean

import attrs

from autocontext.context import Context
from autocontext.errors import BudgetError
from autocontext.evolve.evaluation import Evaluator, Outcome, difference, forfeited
from autocontext.evolve.generation import Generation
from autocontext.evolve.incumbent import Incumbent
from autocontext.evolve.proposing import Brief, Proposal, Proposer, Setting
from autocontext.evolve.standings import Standings
from autocontext.knowledge import Renderer
from autocontext.promotion import HIGH_BAR, LOW_BAR, USUAL_BAR, Race
from autocontext.scenario import Case, input_key

BUNDLE = 4


class Search:
    def __init__(
        self, setting: Setting, start: Context, evaluator: Evaluator, proposers: Mapping[str, Proposer], seed: int
    ) -> None:
        self.incumbent = Incumbent(start, setting.cases, evaluator, seed)
        self.history: list[Generation] = []
        self.standings = Standings(proposers)
        self._breakages: list[str] = []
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
        self.history.append(generation)

    async def next_generation(self, *, persist: bool = False) -> Generation | None:
        """None when no proposer has anything to try or, unless told to `persist`, when progress has stalled."""
        for name in self.standings.turn_order(persist=persist):
            random = Random(f"{self._seed} {len(self.history)} {name}")
            brief = Brief(self._setting, self.incumbent, self.history, BUNDLE, random)
            if (proposals := await self._proposers[name](brief)) is not None:
                self._breakages.clear()
                generation = await self._try(name, proposals)
                return attrs.evolve(generation, pass_fail=self.pass_fail, error=next(iter(self._breakages), ""))
        return None

    async def _try(self, proposer: str, proposals: Sequence[Proposal]) -> Generation:
        kept = await self._helpful(proposals)
        generation = Generation(
            len(self.history) + 1,
            proposer,
            self.incumbent.context.hash,
            "rejected" if kept else "nothing_to_race",
            edits=tuple(proposal.edit for proposal in kept),
            dropped=tuple(proposal.edit for proposal in proposals if proposal not in kept),
            shown=tuple(case.key for proposal in proposals for case in proposal.seen),
        )
        if kept:
            challenger = Renderer(self.incumbent.context.edited(*generation.edits))
            trusted = self.standings.has_won(proposer) and all(proposal.must_help for proposal in kept)
            bar = HIGH_BAR if any(proposal.costly for proposal in kept) else LOW_BAR if trusted else USUAL_BAR
            race = Race(sum(proposal.reach for proposal in kept), self.pass_fail, bar)
            outcomes = await self._race(challenger, race, self._race_rows(challenger, kept))
            wins, losses = sum(d > 0 for d in race.differences), sum(d < 0 for d in race.differences)
            score = fmean([outcome.score for outcome in outcomes if outcome.score is not None] or [0])
            generation = attrs.evolve(
                generation,
                pairs=len(race.differences),
                wins=wins,
                losses=losses,
                score=score,
                parent_score=min(max(score - fmean(race.differences or [0]), 0.0), 1.0),
            )
            if race.won:
                return attrs.evolve(generation, decision="adopted", outcomes=tuple(outcomes))
        news = (outcome for row, outcome in self.incumbent.outcomes.items() if row not in self._recorded)
        return attrs.evolve(generation, outcomes=tuple(news))

    async def _helpful(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Replay each edit on the failures that it came from. A filter only: it counts as no evidence."""
        on_trial = [(p, Renderer(self.incumbent.context.edited(p.edit))) for p in proposals if p.must_help]
        replays = [(proposal, renderer, case) for proposal, renderer in on_trial for case in proposal.seen]
        await self.incumbent.versus(None, [case for *_, case in replays])
        outcomes = await self._evaluator.run([(renderer, case) for _, renderer, case in replays])
        helped = [
            proposal
            for (proposal, *_), outcome in zip(replays, outcomes, strict=True)
            if (self._gain(outcome) or 0) > 0
        ]
        return [p for p in proposals if not p.must_help or helped.count(p) >= max(len(p.seen) // 3, 1)]

    def _gain(self, outcome: Outcome) -> float | None:
        ours = self.incumbent.outcomes[outcome.row]
        if forfeited(ours, outcome):
            self._breakages.append(outcome.error)
        return difference(ours, outcome)

    def _race_rows(self, challenger: Renderer, proposals: Sequence[Proposal]) -> list[Case]:
        barred = {case.key for proposal in proposals for case in proposal.seen}
        barred |= {input_key(example.inputs) for example in challenger.context.of("example")}
        return [case for case in self.incumbent.track() if case.key not in barred]

    async def _race(self, challenger: Renderer, race: Race, rows: Sequence[Case]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for block in self._evaluator.blocks(rows):
            try:
                latest = await self.incumbent.versus(challenger, block)
            except BudgetError:
                if not race.differences:
                    raise
                break
            outcomes += latest
            race.differences += [gain for gain in map(self._gain, latest) if gain is not None]
            if race.finished or all(outcome.error for outcome in latest):
                break
        return outcomes
