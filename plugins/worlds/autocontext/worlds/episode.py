"""One play of a world, an action at a time."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

from autocontext.scenario import Score
from autocontext.text import clip
from autocontext.worlds.expressions import SpecError
from autocontext.worlds.functions import LONGEST_VALUE
from autocontext.worlds.program import Program
from autocontext.worlds.spec import World


class Episode:
    def __init__(self, program: Program, seed: object, given: Sequence[Any] = ()) -> None:
        self.spec, self._program, self._play = program.spec, program, program.start(given, program.luck(seed))
        with program.blaming():
            said, self.over, self._results = next(self._play)
        self.opening = " ".join(said)

    def act(self, name: str, arguments: Sequence[str] = ()) -> str:
        """What the player is told. A mistaken action uses up a step, as any other does."""
        values, mistake = None, f"Choose from: {', '.join(self.spec.actions)}."
        try:
            if action := self.spec.actions.get(name):
                values, mistake = action.read(arguments), ""
        except ValueError as error:
            mistake = str(error)
        with self._program.blaming():
            said, self.over, self._results = self._play.send((name, values))
        return clip(" ".join(filter(None, [mistake, *said])), LONGEST_VALUE) or "Done."

    def results(self) -> tuple[float, ...]:
        with self._program.blaming():
            return self._results()

    def score(self) -> Score:
        marks = [
            (check, min(max(value, 0.0), 1.0)) for check, value in zip(self.spec.checks, self.results(), strict=False)
        ]
        total = math.fsum(check.weight * mark for check, mark in marks) / math.fsum(c.weight for c, _ in marks)
        missed = " ".join(f"{'Partly met' if mark else 'Not met'}: {c.goal}" for c, mark in marks if mark < 1)
        return Score(min(total, 1.0), missed or "Every goal was met.", {check.goal: mark for check, mark in marks})


def rehearse(world: World, plays: int = 100) -> None:
    """Play at random, so that a faulty expression or an empty challenge shows before any model is paid."""
    random, program = Random(0), Program(world, played=True)
    for seed in range(plays):
        episode = Episode(program, seed)
        while not episode.over:
            name, action = random.choice(list(world.actions.items()))
            episode.act(
                name, [random.choice(one.choices or (str(random.randint(0, 100)),)) for one in action.arguments]
            )
        episode.score()
    if all(Episode(program, seed).score().value > 0.5 for seed in range(plays)):
        raise SpecError("doing nothing scores well in it")
    if not any(effect.set for action in world.actions.values() for effect in action.effects):
        raise SpecError("no action changes its state")
