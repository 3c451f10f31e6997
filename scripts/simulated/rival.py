"""Runs the `gepa` package on the simulated model, in an environment of its own: rival.py FIRST_SEED-LAST_SEED > FILE

Each line of output is one point on one run's curve.
"""

import json
import math
import sys
from itertools import product
from types import SimpleNamespace

import gepa
from gepa.adapters.default_adapter.default_adapter import DefaultAdapter
from gepa.strategies.proposal_sampling import SameParentSampling
from world import CONCURRENCY, REGIMES, ROWS, SECONDS_PER_CALL, SEED_PROMPT, Meter, World

BUDGET = 2000
SETUPS = {
    "GEPA": (ROWS // 2, {}),
    "GEPA, 30-row validation": (30, {}),
    "GEPA, 30-row validation, parallel": (30, {"sampling_strategy": SameParentSampling(4)}),
}


class Endpoint(DefaultAdapter):
    """Both models. Calls that GEPA issues together share the clock."""

    def __init__(self, world: World) -> None:
        super().__init__(self.answer)
        self.world, self.meter, self.seconds = world, Meter(), 0.0

    def answer(self, messages: list[dict[str, str]]) -> str:
        context, question = (message["content"] for message in messages)
        reply = self.world.answer(context, question)
        self.meter.add(f"{context} {question}", reply)
        return reply

    def evaluate(self, batch: list, candidate: dict[str, str], capture_traces: bool = False) -> object:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: list[tuple[dict[str, str], list]]) -> list:
        self._wait_for(sum(len(batch) for _, batch in items))
        return [DefaultAdapter.evaluate(self, batch, candidate, capture_traces=True) for candidate, batch in items]

    def __call__(self, prompt: str) -> str:
        return self.batch_complete([[{"content": prompt}]])[0]

    def batch_complete(self, conversations: list[list[dict[str, str]]]) -> list[str]:
        self._wait_for(len(conversations))
        replies = []
        for [message] in conversations:
            current = message["content"].split("```")[1].strip()
            replies.append(f"```\n{current}\n{self.world.rule(message['content'])}\n```")
            self.meter.add(message["content"], replies[-1])
        return replies

    def _wait_for(self, calls: int) -> None:
        self.seconds += math.ceil(calls / CONCURRENCY) * SECONDS_PER_CALL


def run(world: World, setup: str) -> None:
    validation, options = SETUPS[setup]
    endpoint = Endpoint(world)
    rows = [{"input": row["input"], "answer": row["expected"], "additional_context": {}} for row in world.rows()]

    def report_and_stop(state: object) -> bool:
        scores = state.program_full_scores_val_set
        score = world.true_score(state.program_candidates[scores.index(max(scores))]["prompt"])
        point = {"method": setup, **vars(world), **vars(endpoint.meter), "seconds": endpoint.seconds, "score": score}
        print(json.dumps(point))
        return endpoint.meter.calls >= BUDGET

    gepa.optimize(
        {"prompt": SEED_PROMPT},
        trainset=rows[validation:],
        valset=rows[:validation],
        adapter=endpoint,
        reflection_lm=endpoint,
        stop_callbacks=report_and_stop,
        cache_evaluation=True,
        logger=SimpleNamespace(log=lambda message: None),
        seed=world.seed,
        **options,
    )


if __name__ == "__main__":
    first, last = map(int, sys.argv[1].split("-"))
    for regime, seed, setup in product(REGIMES, range(first, last + 1), SETUPS):
        run(World(regime, seed), setup)
