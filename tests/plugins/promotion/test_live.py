"""The canary's test, by simulation. With `-s` it prints its figures."""

from random import Random
from statistics import median

import pytest

from autocontext.promotion import LiveTest


def canaries(trials, gain, *, share=0.1, users=3000, drift=0.0, answering=1.0):
    """Users give thumbs, of which 70% are up. `answering` is how often the canary's users bother, beside others."""
    for seed in range(trials):
        random, test = Random(seed), LiveTest()
        for seen in range(users):
            if (canary := random.random() < share) and random.random() > answering:
                continue
            test.add(random.random() < 0.7 + gain * canary + drift * (seen / users - 0.5), canary=canary)
            if test.finished:
                break
        yield test


@pytest.mark.parametrize("how", [{}, {"share": 0.5, "users": 1000}, {"drift": 0.5, "answering": 0.5}], ids=str)
def test_an_equal_canary_is_seldom_promoted_or_rolled_back_however_often_one_looks(how):
    verdicts = [test.verdict for test in canaries(300, 0, **how)]
    print(how, rates := [verdicts.count(verdict) / 300 for verdict in ("promoted", "worse")])
    assert max(rates) <= 0.05


@pytest.mark.parametrize(("gain", "verdict"), [(0.1, "promoted"), (0.2, "promoted"), (-0.1, "worse"), (-0.3, "worse")])
def test_a_real_difference_is_found(gain, verdict):
    found = [len(test.canary) for test in canaries(100, gain, users=10_000) if test.verdict == verdict]
    print(gain, len(found), median(found))
    assert len(found) >= 90
