"""One simulated model, equally able for every optimiser. It needs only the standard library.

Cases come in 12 kinds. A prompt helps only through the rules in it: examples give no shortcut. Asked to reflect,
the model reads the first three cases that it is shown and writes one rule, whose effects follow the regime.
"""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from statistics import NormalDist, fmean

KINDS = 12
ROWS = 400
CASES_READ = 3
SECONDS_PER_CALL = 0.2
CONCURRENCY = 8
REGIMES = ("easy", "harsh", "diffuse")

# A case is answered rightly when its kind's skill beats its difficulty plus noise, together a standard normal.
BASE_SKILL = NormalDist().inv_cdf(0.6)
SHARED_VARIANCE = 0.9
FIXED_SKILL = 2.2
FIX_CHANCE = {"easy": 0.4, "harsh": 0.2}
"""That a rule fixes a kind that it was written from."""
DAMAGE = 0.25
DAMAGE_CHANCE = {"easy": 0.15, "harsh": 0.45}
"""That a rule also lowers the skill on every other kind."""
DIFFUSE_SHIFT = (-0.005, 0.08)
"""The mean and spread of what a rule does to all kinds at once."""

SEED_PROMPT = "Answer the question with its code." + " Work carefully." * 25
_CASE = re.compile(r"Case (\d+) of kind (\d+)")
_RULE = re.compile(r"Rule (\w+) for kinds ([\d ]+):[^.]*\.")


@dataclass
class Meter:
    calls: int = 0
    tokens: int = 0

    def add(self, prompt: str, reply: str) -> None:
        self.calls += 1
        self.tokens += len(prompt.split()) + len(reply.split())


@dataclass(frozen=True)
class World:
    regime: str
    seed: int

    def rows(self) -> list[dict[str, str]]:
        random = self._random("rows")
        return [
            {
                "input": f"Case {number} of kind {random.randrange(KINDS)} "
                + " ".join(f"w{random.randrange(5000)}" for _ in range(35)),
                "expected": self._code(number),
            }
            for number in range(ROWS)
        ]

    def answer(self, context: str, question: str) -> str:
        """Any change to the context redraws the noise, as at temperature 0 in a real model."""
        number, kind = map(int, _CASE.findall(question)[-1])
        difficulty = self._random("difficulty", number).gauss(0, math.sqrt(SHARED_VARIANCE))
        noise = self._random("noise", number, context).gauss(0, math.sqrt(1 - SHARED_VARIANCE))
        return self._code(number) if self.skills(context)[kind] > difficulty + noise else "unsure"

    def rule(self, request: str) -> str:
        """What reflecting on `request` yields. The same request yields the same rule."""
        kinds = sorted({int(kind) for _, kind in _CASE.findall(request)[:CASES_READ]})
        name = f"{self._random('rule', request).getrandbits(32):08x}"
        return f"Rule {name} for kinds {' '.join(map(str, kinds))}:{' mind the detail' * 6}."

    def kinds_in(self, request: str) -> list[int]:
        return [int(kind) for _, kind in _CASE.findall(request)]

    def true_score(self, context: str) -> float:
        """The exact expectation on unseen cases."""
        return fmean(map(NormalDist().cdf, self.skills(context)))

    @lru_cache(maxsize=256)  # noqa: B019 - worlds are tiny
    def skills(self, context: str) -> tuple[float, ...]:
        skills = [BASE_SKILL] * KINDS
        for name, kinds in dict.fromkeys(_RULE.findall(context)):
            random, fixed = self._random("effect", name), set()
            if self.regime == "diffuse":
                shift = random.gauss(*DIFFUSE_SHIFT)
            else:
                fixed = {int(kind) for kind in kinds.split() if random.random() < FIX_CHANCE[self.regime]}
                shift = -DAMAGE * (random.random() < DAMAGE_CHANCE[self.regime])
            skills = [FIXED_SKILL if kind in fixed else skill + shift for kind, skill in enumerate(skills)]
        return tuple(skills)

    def _code(self, number: int) -> str:
        return f"c{self._random('code', number).getrandbits(24):06x}"

    def _random(self, *purpose: object) -> Random:
        return Random(repr((self.seed, *purpose)))
