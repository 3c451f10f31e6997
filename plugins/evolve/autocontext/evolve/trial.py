"""One generation's edits on trial: sift them, bundle the rest, and race the bundle."""

from collections.abc import Sequence
from statistics import fmean

import attrs

from autocontext.errors import BudgetError
from autocontext.evolve.evaluation import Evaluator, Outcome, difference, forfeited
from autocontext.evolve.expense import Expense
from autocontext.evolve.generation import Generation
from autocontext.evolve.incumbent import Incumbent
from autocontext.evolve.proposing import Proposal
from autocontext.evolve.rules import Rules
from autocontext.knowledge import Renderer
from autocontext.promotion import HIGH_BAR, LOW_BAR, SAVING_BAR, STEADY_BAR, USUAL_BAR, Bar, Race
from autocontext.scenario import Case, input_key

SAMPLES = 3


@attrs.define
class Trial:
    incumbent: Incumbent
    evaluator: Evaluator
    rules: Rules
    trusted: bool
    """Whether the proposer has won before."""
    pass_fail: bool
    _breakage: str = ""
    _objection: str = ""

    async def run(self, blank: Generation, proposals: Sequence[Proposal]) -> Generation:
        """Fill in a generation. Its outcomes are the challenger's, whether or not that won."""
        allowed = [proposal for proposal in proposals if self._allows(proposal)]
        kept: list[Proposal] = []
        for proposal in await self._helpful(allowed):
            kept += [proposal] if self._allows(*kept, proposal) else []
        generation = attrs.evolve(
            blank,
            edits=tuple(proposal.edit for proposal in kept),
            dropped=tuple(proposal.edit for proposal in proposals if proposal not in kept),
            shown=tuple(case.key for proposal in proposals for case in proposal.seen),
            analysis=tuple(proposal.diagnosis for proposal in proposals if proposal.diagnosis),
        )
        if kept:
            generation = await self._contest(generation, kept)
        elif self._objection and not allowed:
            generation = attrs.evolve(generation, decision="vetoed", veto=self._objection)
        return attrs.evolve(generation, error=self._breakage)

    def _allows(self, *proposals: Proposal) -> bool:
        objection = self.rules.forbids(self.incumbent.context, *(proposal.edit for proposal in proposals))
        self._objection = self._objection or objection
        return not objection

    def _challenger(self, *proposals: Proposal) -> Renderer:
        return Renderer(self.incumbent.context.edited(*(proposal.edit for proposal in proposals)))

    async def _helpful(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Replay each edit on the failures that it came from. A filter only: it counts as no evidence."""
        on_trial = [proposal for proposal in proposals if proposal.must_help]
        await self.incumbent.versus(None, [case for proposal in on_trial for case in proposal.seen])
        alone = [(proposal, self._challenger(proposal)) for proposal in on_trial]
        replays = [(proposal, (renderer, case)) for proposal, renderer in alone for case in proposal.seen]
        outcomes = await self.evaluator.run([replay for _, replay in replays])
        helped = [p for (p, _), outcome in zip(replays, outcomes, strict=True) if (self._gain(outcome) or 0) > 0]
        return [p for p in proposals if not p.must_help or helped.count(p) >= max(len(p.seen) // 3, 1)]

    def _is_urgent(self, proposal: Proposal) -> bool:
        musts, known = self.incumbent.musts, self.incumbent.outcomes
        return any(case in musts and not self.rules.passes(known[case.key]) for case in proposal.seen)

    def _gain(self, outcome: Outcome) -> float | None:
        ours = self.incumbent.outcomes[outcome.row]
        if forfeited(ours, outcome):
            self._breakage = self._breakage or outcome.error
        return difference(ours, outcome)

    async def _contest(self, generation: Generation, kept: Sequence[Proposal]) -> Generation:
        challenger, bar = self._challenger(*kept), self._bar(kept)
        race = Race(sum(proposal.reach for proposal in kept), self.pass_fail, bar)
        outcomes = await self._race(challenger, race, self._race_rows(challenger, kept))
        expense, ours = Expense.of(outcomes), [self.incumbent.outcomes[outcome.row] for outcome in outcomes]
        score = fmean([outcome.score for outcome in outcomes if outcome.score is not None] or [0])
        veto, won = "", race.won or all(proposal.unopposed for proposal in kept)
        if won:
            veto = "" if bar == SAVING_BAR else self.rules.too_dear(expense)
            veto = veto or await self._broken_musts(challenger, outcomes)
        return attrs.evolve(
            generation,
            decision="vetoed" if veto else "adopted" if won else "rejected",
            veto=veto,
            child=challenger.context.hash,
            pairs=len(race.differences),
            wins=sum(gain > 0 for gain in race.differences),
            losses=sum(gain < 0 for gain in race.differences),
            score=score,
            parent_score=min(max(score - fmean(race.differences or [0]), 0.0), 1.0),
            expense=expense,
            parent_expense=Expense.of(ours),
            samples=tuple(outcomes[:SAMPLES]),
            outcomes=tuple(outcomes),
        )

    def _bar(self, kept: Sequence[Proposal]) -> Bar:
        if all(proposal.saves for proposal in kept):
            return SAVING_BAR
        if all(proposal.steady for proposal in kept):
            return STEADY_BAR
        if any(proposal.costly for proposal in kept):
            return HIGH_BAR
        lenient = all(p.must_help for p in kept) and (self.trusted or any(map(self._is_urgent, kept)))
        return LOW_BAR if lenient else USUAL_BAR

    def _race_rows(self, challenger: Renderer, kept: Sequence[Proposal]) -> list[Case]:
        barred = {case.key for proposal in kept for case in proposal.seen}
        barred |= {input_key(example.inputs) for example in challenger.context.of("example")}
        rows = {case.key: case for case in (*(case for p in kept for case in p.probes), *self.incumbent.track())}
        return [case for row, case in rows.items() if row not in barred]

    async def _race(self, challenger: Renderer, race: Race, rows: Sequence[Case]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for block in self.evaluator.blocks(rows):
            try:
                latest = await self.incumbent.versus(challenger, block)
            except BudgetError:
                if race.bar == SAVING_BAR or not race.differences:
                    raise
                break
            outcomes += latest
            race.differences += [gain for gain in map(self._gain, latest) if gain is not None]
            if race.finished or all(outcome.error for outcome in latest):
                break
        return outcomes

    async def _broken_musts(self, challenger: Renderer, outcomes: list[Outcome]) -> str:
        """Adds to `outcomes`. A row that the incumbent fails too is no objection yet."""
        musts = self.incumbent.musts
        theirs = await self.incumbent.versus(challenger, musts)
        outcomes += theirs
        pairs = zip(musts, theirs, strict=True)
        return self.rules.unmet(pair for pair in pairs if self.rules.passes(self.incumbent.outcomes[pair[0].key]))
