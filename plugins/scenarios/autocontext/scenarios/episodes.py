"""A world on the search's loop. Its cases are seeds, and its context is advice to the model that plays."""

import json
from functools import cached_property

import attrs

from autocontext.context import Context, Item
from autocontext.errors import CallError
from autocontext.evolve import Arena, Attempt, total_of
from autocontext.knowledge import INSTRUCTION, Renderer
from autocontext.models import Model
from autocontext.records import loads
from autocontext.scenario import Case
from autocontext.scenarios.seeds import seeded_cases
from autocontext.worlds import Episode, Program, SpecError, World, moves

SEARCH_SEEDS, SEALED_SEEDS = 120, 100
ADVICE = "Reach the goal in as few actions as will do."


class WorldArena(Arena):
    roles = ("analyst", "coach", "architect")
    borrowed = ("transfer", "backtrack", "lessons", "rewrite")

    @cached_property
    def world(self) -> World:
        return loads(self.task.spec, World)

    @property
    def calls_per_case(self) -> int:
        return self.world.max_steps

    @property
    def start(self) -> Context:
        return Context((Item(INSTRUCTION, "instruction", ADVICE),))

    def cases(self, seed: int) -> tuple[list[Case], list[Case]]:
        return seeded_cases(self.task, seed, SEARCH_SEEDS, SEALED_SEEDS)

    def competitor(self, model: Model) -> _Player:
        return _Player(Program(self.world, played=True), model)


@attrs.frozen
class _Player:
    program: Program
    model: Model

    async def attempt(self, renderer: Renderer, case: Case) -> Attempt:
        try:
            episode = Episode(self.program, case.line)
            made = [move async for move in moves(episode, self.model, renderer.instruction())]
            score = episode.score()
        except SpecError as error:
            raise CallError(f"The scenario's spec failed with seed {case.line}: {error}.") from error
        acts = [{"event": "action", "action": f"{m.action}({', '.join(m.arguments)})", "said": m.said} for m in made]
        events = json.dumps([{"event": "opening", "said": episode.opening}, *acts], ensure_ascii=False)
        return Attempt("; ".join(act["action"] for act in acts), total_of([move.reply for move in made]), events, score)
