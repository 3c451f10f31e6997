"""Runs contexts on cases and scores the answers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from statistics import fmean, variance

import attrs

from autocontext.calls import fan_out
from autocontext.errors import AutoctxError, CallError
from autocontext.evolve.competitors import Competitor
from autocontext.knowledge import Renderer
from autocontext.models import Usage
from autocontext.redaction import redact, without_secrets
from autocontext.scenario import Case, Scorer

SMALLEST_BLOCK = 8


@attrs.frozen
class Outcome:
    """One context on one case. After an error there is no score, and perhaps no output."""

    row: str
    output: str | None = None
    score: float | None = None
    feedback: str = ""
    trace: str = ""
    error: str = ""
    truncated: bool = False
    usage: Usage = Usage()
    cost_usd: float | None = None
    seconds: float = 0.0
    model: str = ""
    variance: float | None = None
    """Among its scores, if it was scored more than once."""

    @property
    def failed(self) -> bool:
        return self.score is not None and self.score < 1


def forfeited(before: Outcome, after: Outcome) -> bool:
    """Only the later context gave no answer. That is a loss, or it could win by failing on the hard rows."""
    return before.score is not None and after.output is None


def difference(before: Outcome, after: Outcome) -> float | None:
    """The gain on one row, or None if it is unknown."""
    if before.score is None:
        return None
    if forfeited(before, after):
        return -before.score
    return None if after.score is None else after.score - before.score


def require_some_score(outcomes: Sequence[Outcome]) -> None:
    """One bad row is left out. Several in a row, with no good one, mean that something is broken."""
    if len(outcomes) >= SMALLEST_BLOCK / 2 and all(outcome.error for outcome in outcomes):
        raise AutoctxError(f"{len(outcomes)} rows in a row could not be scored. {outcomes[0].error}")


@attrs.frozen
class Evaluator:
    repeats: Sequence[tuple[Competitor, Scorer | None]]
    """Who answers and who scores, each time that a row is run."""
    width: int = SMALLEST_BLOCK

    def blocks[T](self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        """Batches whose pairs fill the provider, between which a test may stop."""
        size = max(SMALLEST_BLOCK, self.width // 2)
        return batched(items, size, strict=False)

    async def run(
        self, work: Sequence[tuple[Renderer, Case]], on_each: Callable[[Renderer, Outcome], None] = lambda *_: None
    ) -> list[Outcome]:
        async def one(job: tuple[Renderer, Case]) -> Outcome:
            outcome = await self.outcome(*job)
            on_each(job[0], outcome)
            return outcome

        return await fan_out(one, work, self.width)

    async def outcome(self, renderer: Renderer, case: Case) -> Outcome:
        """With repeats: the worst of them, which has most to teach, under their mean score."""
        outcomes = [await self._once(competitor, scorer, renderer, case) for competitor, scorer in self.repeats]
        scored = [outcome for outcome in outcomes if outcome.score is not None]
        if len(scored) < 2:
            return (scored or outcomes)[0]
        scores = [outcome.score or 0.0 for outcome in scored]
        return attrs.evolve(scored[scores.index(min(scores))], score=fmean(scores), variance=float(variance(scores)))

    @staticmethod
    async def _once(competitor: Competitor, scorer: Scorer | None, renderer: Renderer, case: Case) -> Outcome:
        outcome = Outcome(case.key)
        try:
            attempt = await competitor.attempt(renderer, case)
            reply = attempt.reply
            outcome = Outcome(
                case.key,
                attempt.output,
                trace=attempt.trace,
                truncated=reply.stop == "truncated",
                usage=reply.usage,
                cost_usd=reply.cost_usd,
                seconds=reply.seconds,
                model=reply.model,
            )
            if scorer is None or (scorer.needs_expected and case.expected is None):
                return outcome
            score = attempt.score or await scorer.score(case, attempt.output)
        except CallError as error:
            return attrs.evolve(outcome, error=redact(str(error)))
        feedback = without_secrets(f"{score.feedback} {attempt.feedback}".strip())
        return attrs.evolve(outcome, score=float(score.value), feedback=feedback)
