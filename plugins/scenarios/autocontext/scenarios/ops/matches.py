"""`scenario validate`, `match` and `tournament`."""

import json
from statistics import fmean

import attrs

from autocontext.errors import InputError
from autocontext.evolve import task_named
from autocontext.knowledge import STRATEGY, Library
from autocontext.operations import Call, Result, param
from autocontext.records import Json, loads
from autocontext.scenarios.games import Game, Match, elo
from autocontext.text import aligned


@attrs.frozen(kw_only=True)
class Entered:
    name: str = param("The game.", positional=True)
    strategy: str = param("A JSON object. If not given, the active one.", "", metavar="JSON")


@attrs.frozen(kw_only=True)
class Seeded(Entered):
    seed: int = param("That of the first match.", 1000)


@attrs.frozen(kw_only=True)
class Repeated(Seeded):
    matches: int = param("How many to play.", 20, minimum=1, maximum=100_000)


@attrs.frozen
class Validity(Result):
    valid: bool
    reason: str

    def render(self) -> str:
        return "It can be played." if self.valid else f"It cannot be played: {self.reason}."

    @property
    def exit_code(self) -> int:
        return int(not self.valid)


@attrs.frozen
class Played(Match, Result):
    def render(self) -> str:
        return aligned(
            [("Score", f"{self.score:g}"), ("Winner", self.winner), *((n, f"{v:g}") for n, v in self.metrics.items())]
        )


@attrs.frozen
class Tournament(Result):
    mean_score: float
    best_score: float
    wins: int
    losses: int
    elo: float
    scores: tuple[float, ...]

    def render(self) -> str:
        return f"Won {self.wins:,} and lost {self.losses:,}, with a mean of {self.mean_score:.4f}. Elo {self.elo:.0f}."


async def validate(params: Entered, call: Call) -> Validity:
    game, strategy = _entry(params, call)
    return Validity(not (fault := game.fault(strategy)), fault)


async def match(params: Seeded, call: Call) -> Played:
    [played] = _play(params, call, 1)
    return Played(**attrs.asdict(played))


async def tournament(params: Repeated, call: Call) -> Tournament:
    played = _play(params, call, params.matches)
    scores, wins = tuple(one.score for one in played), sum(one.winner == "challenger" for one in played)
    losses = len(played) - wins
    return Tournament(round(fmean(scores), 4), max(scores), wins, losses, elo(wins, losses), scores)


def _play(params: Seeded, call: Call, times: int) -> list[Match]:
    game, strategy = _entry(params, call)
    if fault := game.fault(strategy):
        raise InputError(f"That strategy cannot be played: {fault}.")
    return [game.play(strategy, params.seed + number) for number in range(times)]


def _entry(params: Entered, call: Call) -> tuple[Game, Json]:
    if (task := task_named(call.app, params.name)).kind != "game":
        raise InputError(f"{params.name} is not a game.")
    game, active = loads(task.spec, Game), Library(call.app, task.name).active()
    if not params.strategy:
        return game, (active and active.context.parameter(STRATEGY)) or game.default
    try:
        return game, {**json.loads(params.strategy)}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"A strategy is a JSON object, such as {json.dumps(game.default)}") from error
