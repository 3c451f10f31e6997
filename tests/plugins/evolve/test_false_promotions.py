"""The whole loop, with its real proposers, on a simulated model that no context makes any better."""

import asyncio
import json
from itertools import islice
from random import Random
from statistics import fmean

import pytest

from autocontext import Offer
from autocontext.evolve.comparisons import Exact
from autocontext.evolve.competitors import Prompted
from autocontext.evolve.evaluation import Evaluator
from autocontext.evolve.proof import prove
from autocontext.evolve.proposing import Setting
from autocontext.evolve.proposing.roles import INSTRUCTIONS
from autocontext.evolve.search import Search
from autocontext.knowledge import Prompt, Renderer, Task
from autocontext.models import Reply
from autocontext.promotion import PairedTest
from autocontext.scenario import Case
from tests.world import role_of

FINALISTS = 1000
CASES = [Case({"input": f"row{number}"}, "right") for number in range(100)]
SEARCH, SEALED = CASES[:40], CASES[40:]
TASK = Task("noise", "Guess.", ("input",), "expected", "exact")


class Noise:
    name = "noise"

    def __init__(self, seed):
        self.random = Random(seed)

    async def complete(self, request):
        advice = f"Try approach number {self.random.random()}."
        replies = {
            "coach": {"diagnosis": "", "lesson": advice, "replaces": ""},
            "architect": {"diagnosis": "", "instruction": advice},
            "analyst": {"groups": []},
        }
        if request.schema:
            return Reply(json.dumps(replies[role_of(request.messages)]))
        return Reply("right" if self.random.random() < 0.6 else "wrong")


async def verdict(seed, bus, proposers):
    model, start = Noise(seed), Prompt.parse("Guess.").context(["input"])
    evaluator = Evaluator([(Prompted(model), Exact(None))])
    setting = Setting("run", TASK, SEARCH, [], False, dict.fromkeys(INSTRUCTIONS, model), INSTRUCTIONS, bus)
    search = Search(setting, start, evaluator, proposers, seed)
    while len(search.history) < 4 and await search.incumbent.has_failures():
        search.absorb(await search.next_generation(persist=True))
    if search.incumbent.context == start:
        return None
    sides = (evaluator, Renderer(start)), (evaluator, search.incumbent.renderer)
    proof = await prove(*sides, SEALED, PairedTest(len(SEALED), pass_fail=True), thorough=False)
    return proof.comparison.verdict


@pytest.mark.slow
def test_at_most_one_in_twenty_finalists_is_promoted(kit):
    app = kit.app()
    proposers = {name: app.plugins.load(offer) for name, offer in app.plugins.offers("proposers", Offer).items()}

    verdicts = (asyncio.run(verdict(seed, app.bus, proposers)) for seed in range(10 * FINALISTS))
    tested = list(islice(filter(None, verdicts), FINALISTS))
    assert len(tested) == FINALISTS
    assert fmean(found == "promoted" for found in tested) <= 0.05
