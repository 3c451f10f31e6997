"""A game on the search's loop. Its cases are seeds, and its context is a strategy."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from statistics import fmean

from autocontext import logs
from autocontext.calls import ask_json
from autocontext.context import Context, Edit, Item
from autocontext.errors import CallError
from autocontext.evolve import NO_MODEL, Arena, Attempt, Brief, Outcome, Proposal, Proposer
from autocontext.knowledge import INSTRUCTION, STRATEGY, Renderer
from autocontext.models import Message, Model, Reply
from autocontext.records import Json, closed_object, loads
from autocontext.scenario import Case, Score
from autocontext.scenarios.games import Game, Strategy, elo
from autocontext.scenarios.seeds import seeded_cases
from autocontext.text import one_line

SEARCH_SEEDS, SEALED_SEEDS = 64, 400
SEEDS_TRIED = 2
POPULATION, STEPS = 7, 4
SPREADS = (0.3, 0.1, 0.03)
"""As shares of each parameter's range. Generations take them in turn."""
REMEMBERED = 12
COMPETE = """\
You play a game by choosing a strategy of numbers. From the rules and the strategies tried so far, work out which \
way each number should move. Then give one strategy that has not been tried, keeps to the limits, and should score \
higher than the best."""
_HEADINGS = {
    "scenario_rules": "The game",
    "strategy_interface": "A strategy",
    "evaluation_criteria": "Scoring",
    "playbook": "What is known",
    "score_trajectory": "Tried so far",
    "previous_summary": "The best so far",
}


class GameArena(Arena):
    needs_model = False

    @cached_property
    def game(self) -> Game:
        return loads(self.task.spec, Game)

    @property
    def start(self) -> Context:
        return Context((Item(INSTRUCTION, "instruction", ""), _item(self.game.default)))

    @property
    def proposers(self) -> dict[str, Proposer]:
        return {"numeric": self._by_numbers, "competitor": self._by_model}

    def cases(self, seed: int) -> tuple[list[Case], list[Case]]:
        return seeded_cases(self.task, seed, SEARCH_SEEDS, SEALED_SEEDS)

    def competitor(self, model: Model) -> GameArena:
        return self

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        strategy, fault = self._read(text := self._strategy(renderer.context))
        if fault:
            return Attempt(text, Reply(""), score=Score(0, f"It cannot be played: {fault}."))
        match = self.game.play(strategy, case.line)
        events = [{"event": "turn_complete", "turn": 1, **match.observed, **match.metrics, "winner": match.winner}]
        metrics = ", ".join(f"{name} {value:g}" for name, value in match.metrics.items())
        return Attempt(
            text, Reply(""), json.dumps(events), Score(match.score, f"The {match.winner} won, with {metrics}.")
        )

    def fault(self, context: Context) -> str:
        return self.game.fault(json.loads(self._strategy(context)))

    def elo(self, outcomes: Iterable[Outcome]) -> float:
        won = [outcome.score >= self.game.win_threshold for outcome in outcomes if outcome.score is not None]
        return elo(sum(won), len(won) - sum(won))

    def _strategy(self, context: Context) -> str:
        """A prompt that was promoted by hand has none."""
        return context.text(STRATEGY) or self.start.text(STRATEGY)

    @cached_property
    def _read(self) -> Callable[[str], tuple[Strategy, str]]:
        """Many matches in a row have the same strategy."""
        return lru_cache(8)(lambda text: (strategy := json.loads(text), self.game.fault(strategy)))

    async def _by_numbers(self, brief: Brief) -> list[Proposal]:
        """A few steps of CMA-ES from the best so far. It keeps no state, so a resumed run repeats it."""
        import numpy
        from cmaes import CMA  # type: ignore[import-untyped]

        game, best = self.game, json.loads(self._strategy(brief.context))
        seen, names = brief.random.sample(brief.setting.cases, SEEDS_TRIED), list(game.parameters)
        lucks = [game.luck(case.line) for case in seen]
        low, span = numpy.array([(p.min_value, p.max_value - p.min_value) for p in game.strategy_params]).T
        centre = (numpy.array([best[name] for name in names]) - low) / numpy.where(span > 0, span, 1)
        spread = SPREADS[len(brief.history) % len(SPREADS)]
        # It needs two dimensions, so a game with one gets a second that counts for nothing.
        search = CMA(
            numpy.resize(centre, max(len(names), 2)),
            spread,
            seed=brief.random.getrandbits(32),
            population_size=POPULATION,
        )
        tried: list[tuple[float, Strategy]] = []
        for _ in range(STEPS):
            points = [search.ask() for _ in range(POPULATION)]
            values = (low + span * numpy.array(points)[:, : len(names)].clip(0, 1)).tolist()
            strategies = [self._feasible(dict(zip(names, row, strict=True)), best) for row in values]
            losses = [self._loss(strategy, lucks) for strategy in strategies]
            search.tell(list(zip(points, losses, strict=True)))
            tried += zip(losses, strategies, strict=True)
        ranked = (strategy for _, strategy in sorted(tried, key=lambda pair: pair[0]))
        found = next((strategy for strategy in ranked if strategy != best and not game.fault(strategy)), None)
        return [Proposal(_edit(found), tuple(seen), steady=True)] if found else []

    def _feasible(self, wanted: Strategy, best: Strategy) -> Strategy:
        """Pulled back towards the best so far until it breaks no constraint, since an optimum often lies on one."""
        for share in (1, 0.9, 0.7, 0.4, 0.15):
            moved = {
                name: parameter.clipped(float(f"{best[name] + share * (wanted[name] - best[name]):.4g}"))
                for name, parameter in self.game.parameters.items()
            }
            if not any(constraint.breach(moved) for constraint in self.game.constraints):
                break
        return moved

    def _loss(self, strategy: Strategy, lucks: Sequence[list[float]]) -> float:
        breach = sum(constraint.breach(strategy) for constraint in self.game.constraints)
        return breach or -fmean([self.game.scored(strategy, luck)[1] for luck in lucks])

    async def _by_model(self, brief: Brief) -> list[Proposal] | None:
        game, model = self.game, brief.setting.models["competitor"]
        if model.name == NO_MODEL.model:
            return None
        raced = (generation for generation in brief.history[-REMEMBERED:] if generation.pairs)
        gains = (f"- {g.edits[0].summary} It gained {g.score - g.parent_score:+.4f} on the best then." for g in raced)
        parts = {
            "scenario_rules": game.description,
            "strategy_interface": game.interface,
            "evaluation_criteria": game.evaluation_criteria,
            "playbook": brief.incumbent.renderer.instruction(),
            "score_trajectory": "\n".join(gains),
            "previous_summary": f"{self._strategy(brief.context)} scores about {brief.incumbent.score or 0:.3f}.",
        }
        messages = Message("system", COMPETE), Message("user", brief.background(parts, _HEADINGS, "competitor"))
        numbers = closed_object({name: {"type": "number"} for name in game.parameters})
        schema = closed_object({"reasoning": {"type": "string", "maxLength": 600}, "strategy": numbers})
        try:
            reasoning, strategy = await ask_json(model, messages, schema, self._proposed, attempts=2)
        except CallError as error:
            logs.logger().info("lost a proposal", role="competitor", error=str(error))
            return []
        return (
            [Proposal(_edit(strategy), steady=True, diagnosis=reasoning)]
            if strategy != json.loads(self._strategy(brief.context))
            else []
        )

    def _proposed(self, reply: object) -> tuple[str, Strategy]:
        given: Json = reply if isinstance(reply, dict) else {}
        strategy = inner if isinstance(inner := given.get("strategy"), dict) else given
        if fault := self.game.fault(strategy):
            raise ValueError(fault)
        return one_line(str(given.get("reasoning", "")), 600), {name: strategy[name] for name in self.game.parameters}


def _item(strategy: Strategy) -> Item:
    return Item(STRATEGY, "parameter", json.dumps(strategy))


def _edit(strategy: Strategy) -> Edit:
    return Edit(f"Set {', '.join(f'{name} {value:g}' for name, value in strategy.items())}.", (_item(strategy),))
