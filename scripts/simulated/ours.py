"""Runs `autoctx solve`, with its defaults, on the simulated model: ours.py FIRST_SEED-LAST_SEED [BUDGET...] > FILE

Each line of output is one whole run, proof included.
"""

import asyncio
import json
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path
from random import Random
from statistics import NormalDist, fmean

from world import CONCURRENCY, KINDS, REGIMES, ROWS, SECONDS_PER_CALL, SEED_PROMPT, Meter, World

from autocontext import Backend, hookimpl
from autocontext.app import App
from autocontext.knowledge import Bundle
from autocontext.models import Endpoint, Provider, Reply, Request, Usage
from autocontext.operations import Call
from autocontext.plugins import Plugins
from autocontext.testing import InstantLoop

BUDGETS = (250, 375, 500, 750, 1000, 1500, 2000)


class Simulated(Provider):
    concurrency = CONCURRENCY
    world: World
    meter: Meter

    def __init__(self, endpoint: Endpoint) -> None:
        pass

    async def complete(self, request: Request) -> Reply:
        await asyncio.sleep(SECONDS_PER_CALL)
        *context, question = (message.content for message in request.messages)
        fields = request.schema["properties"] if request.schema else {}
        reply = (
            json.dumps(self.reflect(question, fields)) if fields else self.world.answer("\n".join(context), question)
        )
        self.meter.add(" ".join([*context, question]), reply)
        return Reply(reply, Usage(1, 1))

    def reflect(self, request: str, fields: dict[str, object]) -> dict[str, object]:
        if "groups" in fields:
            kinds = self.world.kinds_in(request)
            groups = ([n for n, other in enumerate(kinds, 1) if other == kind] for kind in set(kinds))
            return {"groups": [{"cause": "Alike.", "cases": cases} for cases in sorted(groups, key=len, reverse=True)]}
        rule = self.world.rule(request)
        current = request.partition("# Current instruction\n")[2].partition("\n\n#")[0]
        written = {"diagnosis": "It misses a detail. " * 10, "lesson": rule, "instruction": f"{current}\n{rule}"}
        return {name: written.get(name, "") for name in fields}


@hookimpl
def providers() -> list[Backend]:
    return [Backend("simulated", "The simulated model.", f"{__name__}:Simulated", default_model="simulated")]


def true_score(world: World, bundle: Bundle) -> float:
    """Over unseen inputs of every kind, since each input may be shown other lessons."""
    scores = []
    for kind, repeat in product(range(KINDS), range(5)):
        words = Random(f"{kind} {repeat}").choices(range(5000), k=35)
        *context, _ = bundle.messages(f"Case {ROWS + repeat} of kind {kind} " + " ".join(f"w{n}" for n in words))
        scores.append(NormalDist().cdf(world.skills("\n".join(turn["content"] for turn in context))[kind]))
    return fmean(scores)


def installed() -> Plugins:
    plugins = Plugins.installed()
    plugins.add(sys.modules[__name__], "simulated")
    return plugins


def run(world: World, budget: int, plugins: Plugins, after: str = "") -> dict[str, object]:
    """In an empty project, or a copy of the one that it comes `after`."""
    with tempfile.TemporaryDirectory() as project:
        if after:
            shutil.copytree(after, project, dirs_exist_ok=True)
        return solve(world, budget, plugins, Path(project), "task")


def solve(world: World, budget: int, plugins: Plugins, project: Path, name: str) -> dict[str, object]:
    Simulated.world, Simulated.meter = world, Meter()
    with (
        App(plugins, cwd=project, environ={"AUTOCONTEXT_EMBEDDING_MODEL": "none"}) as app,
        asyncio.Runner(loop_factory=InstantLoop) as runner,
    ):
        data = Path(project, "rows.json")
        data.write_text(json.dumps(world.rows()))

        def perform(operation: str, **arguments: object) -> object:
            return runner.run(app.operation(operation).perform(arguments, Call(app)))

        options = {"prompt_text": SEED_PROMPT, "provider": "simulated", "max_calls": budget, "seed": world.seed}
        report = perform("solve", goal="Answer rightly.", data=data, name=name, **options)
        bundle = Bundle.loads(perform("export", run_id=report.run_id).content)
        return {
            "method": "autoctx",
            **vars(world),
            "budget": budget,
            **vars(Simulated.meter),
            "seconds": runner.get_loop().time(),
            "score": true_score(world, bundle),
            "promoted": report.verdict == "promoted",
        }


if __name__ == "__main__":
    first, last = map(int, sys.argv[1].split("-"))
    for regime, seed, budget in product(REGIMES, range(first, last + 1), list(map(int, sys.argv[2:])) or BUDGETS):
        print(json.dumps(run(World(regime, seed), budget, installed())), flush=True)
