"""Runs a spec at many points. Run N has the same luck at each, so their differences are sharp."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import NDArray

from autocontext.calls import fan_out
from autocontext.errors import InputError
from autocontext.models import Model
from autocontext.worlds import SCORE, Check, Episode, Program, Simulation, SpecError, Value, moves

MOST_VALUES = 20_000_000
PATIENCE = 1.5
"""Seconds that it runs before its pace is judged."""
POINTS_AT_ONCE = 200
Point = Mapping[str, Value]
Values = NDArray[np.float64]
"""By point, run and measure."""
Script = tuple[tuple[str, ...], ...]
"""What a player did in one run: each action, followed by its arguments."""


@attrs.frozen(slots=False)
class Runner:
    spec: Simulation
    seed: int
    seconds: float
    clipped: set[str] = attrs.Factory(set)
    """The checks whose scores have been outside 0 to 1."""

    @property
    def measures(self) -> list[str]:
        return [*[SCORE] * bool(self.spec.checks), *self.spec.outcomes, *(f"check: {c.goal}" for c in self._several)]

    def values(self, points: Sequence[Point], runs: int) -> Values:
        *_, values = self.filling(points, runs)
        assert isinstance(values, np.ndarray)
        return values

    def filling(self, points: Sequence[Point], runs: int) -> Iterator[int | Values]:
        """Now and then the number of runs that are done, and at last the values."""
        program, given = Program(self.spec, played=False), list(map(self._given, points))
        raw, started, done = self._room(len(points), runs), time.monotonic(), 0
        reported = started

        def watch() -> None:
            spent = time.monotonic() - started
            if (
                spent > PATIENCE
                and (needed := spent * len(points) * runs / (done + POINTS_AT_ONCE * (done > 0) + 1)) > self.seconds
            ):
                raise SpecError(
                    f"it would take over {needed:,.0f} seconds, and --max-seconds is {self.seconds:g}. "
                    "Raise that, or ask for fewer runs, points or steps"
                )

        for run in range(runs):
            luck = program.luck(f"{self.seed} {run}")
            for first in range(0, len(points), size := POINTS_AT_ONCE if run else 1):
                batch = given[first : first + size]
                try:
                    raw[first : first + size, run] = program.results(batch, luck, watch)
                except SpecError as error:
                    raise self._placed(error, program, points[first : first + size], run) from error
                done += len(batch)
                watch()
                if (moment := time.monotonic()) > reported + 0.1:
                    reported = moment
                    yield done
        yield self._scored(raw)

    async def play(self, points: Sequence[Point], runs: int, model: Model, width: int) -> list[Script]:
        advice = " ".join(f"Aim: {check.goal}" for check in self.spec.checks) or "Do what serves the description best."

        async def one(job: tuple[Point, int]) -> Script:
            point, run = job
            made = moves(self._episode(point, run), model, advice, f"{self.seed} {run}")
            return tuple([(move.action, *move.arguments) async for move in made])

        return await fan_out(one, [(point, run) for point in points for run in range(runs)], width)

    def enact(self, points: Sequence[Point], runs: int, scripts: Sequence[Script]) -> Values:
        raw = self._room(len(points), runs)
        for number, script in enumerate(scripts):
            place, run = divmod(number, runs)
            episode = self._episode(points[place], run)
            for action, *arguments in script:
                episode.act(action, arguments)
            raw[place, run] = episode.results()
        return self._scored(raw)

    @property
    def _several(self) -> Sequence[Check]:
        return self.spec.checks if len(self.spec.checks) > 1 else ()

    @cached_property
    def _played(self) -> Program:
        return Program(self.spec, played=True)

    def _episode(self, point: Point, run: int) -> Episode:
        return Episode(self._played, f"{self.seed} {run}", self._given(point))

    def _given(self, point: Point) -> list[Value]:
        return list({**self.spec.variables, **point}.values())

    def _room(self, points: int, runs: int) -> Values:
        if points * runs * len(self.spec.results) > MOST_VALUES:
            raise InputError(f"Points times runs times outcomes may come to {MOST_VALUES:,} at most.")
        return np.empty((points, runs, len(self.spec.results)))

    def _scored(self, raw: Values) -> Values:
        if not (weights := [check.weight for check in self.spec.checks]):
            return raw
        marks = raw[..., : len(weights)].clip(0, 1)
        self.clipped.update(
            c.goal for n, c in enumerate(self.spec.checks) if not np.allclose(marks[..., n], raw[..., n])
        )
        score = np.average(marks, axis=2, weights=weights, keepdims=True)
        return np.concatenate([score, raw[..., len(weights) :], marks[..., : len(self._several)]], axis=2)

    def _placed(self, error: SpecError, program: Program, points: Sequence[Point], run: int) -> SpecError:
        """Says at which point, unless it was only too slow."""
        for point in points if error.__cause__ else ():
            try:
                program.results([self._given(point)], program.luck(f"{self.seed} {run}"), lambda: None)
            except SpecError:
                return SpecError(f"{error}, in run {run + 1}{''.join(f', {n}={v}' for n, v in point.items())}")
        return error
