"""Error rates and power, by seeded simulation."""

import math
from random import Random
from statistics import NormalDist, fmean

import pytest

from autocontext.promotion import PairedTest, Race, Sample, smallest_provable_gain, smallest_visible_drop

TRIALS = 1000


def pass_fail(gain, shared=0.9, base=0.6):
    """Pairs whose variance is `shared` row difficulty, and otherwise noise of each side's own."""
    bars = NormalDist().inv_cdf(base), NormalDist().inv_cdf(base + gain)

    def draw(random):
        difficulty = random.gauss(0, math.sqrt(shared))
        before, after = (difficulty + random.gauss(0, math.sqrt(1 - shared)) < bar for bar in bars)
        return after - before

    return draw


def graded(gain, spread):
    return lambda random: max(-1, min(1, random.gauss(gain, spread)))


def gate(draw, random, rows, binary, alpha=0.05):
    """Looks after every eight rows, as a proof does."""
    test = PairedTest(rows, binary, alpha)
    while not test.finished:
        for _ in range(min(8, rows - len(test.differences))):
            test.add(draw(random))
    return test.result()


def results(draw, rows, binary=True, trials=TRIALS):
    random = Random(0)
    return [gate(draw, random, rows, binary) for _ in range(trials)]


def rate(found, verdict="promoted"):
    return fmean(result.verdict == verdict for result in found)


@pytest.mark.parametrize(
    ("draw", "rows", "binary"),
    [
        (pass_fail(0), 200, True),
        (pass_fail(0, shared=0), 200, True),
        (pass_fail(0, shared=0), 30, True),
        (graded(0, 0.2), 100, False),
        (lambda random: -0.95 if random.random() < 0.05 else 0.05, 100, False),
        (lambda random: -0.95 if random.random() < 0.05 else 0.05, 60, True),
    ],
    ids=["shared noise", "independent noise", "few rows", "graded", "rare disasters", "graded taken for pass/fail"],
)
def test_no_true_gain_promotes_at_most_one_time_in_twenty(draw, rows, binary):
    assert rate(results(draw, rows, binary)) <= 0.05


def test_ten_points_on_200_rows_promotes_nine_times_in_ten():
    found = results(pass_fail(0.1), 200)
    assert rate(found) >= 0.9
    assert fmean(low <= 0.1 <= high for low, high in (result.interval for result in found)) >= 0.88


def test_a_steady_small_gain_needs_little_more_than_the_59_pairs_that_any_valid_test_does():
    [result] = results(lambda random: 0.05, 200, binary=False, trials=1)
    assert result.verdict == "promoted"
    assert result.pairs <= 72


def test_graded_intervals_hold_the_truth():
    found = results(graded(0.1, 0.2), 100, binary=False, trials=300)
    assert fmean(low <= 0.1 <= high for low, high in (result.interval for result in found)) >= 0.9
    assert all(result.interval[0] >= -0.001 for result in found if result.verdict == "promoted")


def test_a_clear_loss_is_called_worse():
    assert rate(results(pass_fail(-0.35), 200, trials=200), "worse") > 0.9


@pytest.mark.parametrize(("rows", "binary"), [(40, True), (200, True), (100, False)])
def test_the_gain_that_the_plan_calls_provable_is(rows, binary):
    def power(gain):
        return rate(results(pass_fail(gain) if binary else graded(gain, 0.2), rows, binary, 300))

    gain = smallest_provable_gain(rows, binary)
    assert power(gain / 2) < 0.6 < 0.75 < power(gain)


def test_four_rows_prove_nothing():
    assert smallest_provable_gain(4, pass_fail=True) is None
    assert rate(results(lambda random: 1, 4, trials=1)) == 0


def test_trying_ten_times_stays_within_the_lifetime_error():
    random = Random(0)

    def ever_promoted():
        tries = (gate(pass_fail(0, shared=0), random, 60, True, 0.05 / use**2) for use in range(1, 11))
        return any(result.verdict == "promoted" for result in tries)

    assert fmean(ever_promoted() for _ in range(500)) <= 0.083


@pytest.mark.parametrize(("gain", "least", "most"), [(-0.13, 0, 0.05), (0.2, 0.93, 1)])
def test_a_race_drops_harm_and_keeps_help(gain, least, most):
    random, draw = Random(0), pass_fail(gain, base=0.29)

    def won():
        race = Race(edits=4, pass_fail=True)
        while not race.finished:
            race.differences += [draw(random) for _ in range(8)]
        return race.won

    assert least <= fmean(won() for _ in range(TRIALS)) <= most


@pytest.mark.parametrize(
    ("before", "now", "least", "most"), [(0.7, 0.7, 0, 0.02), (0.98, 0.98, 0, 0.02), (0.7, 0.4, 0.85, 1)]
)
def test_regression_alarms(before, now, least, most):
    random = Random(0)

    def alarm():
        old, new = (Sample.of([random.random() < p for _ in range(n)]) for p, n in ((before, 40), (now, 200)))
        return old.mean - new.mean > smallest_visible_drop(old, new)

    assert least <= fmean(alarm() for _ in range(TRIALS)) <= most


@pytest.mark.parametrize(("wins", "losses"), [(0.0, 0.05), (0.01, 0.06), (0.045, 0.095), (0.2, 0.25)])
@pytest.mark.parametrize("rows", [80, 300])
def test_a_loss_as_large_as_the_margin_is_rarely_called_as_good(wins, losses, rows):
    assert share_as_good(wins, losses, rows) <= 0.05 + 2 * (0.05 * 0.95 / 400) ** 0.5


def test_an_equal_context_is_called_as_good_given_rows():
    assert share_as_good(0.01, 0.01, 200) > 0.85
    assert share_as_good(0.07, 0.07, 500) > 0.8


def share_as_good(wins, losses, rows, trials=400):
    random, promoted = Random(0), 0
    for _ in range(trials):
        test = PairedTest(rows, pass_fail=True, margin=0.05)
        while not test.finished:
            test.differences += random.choices((1, -1, 0), (wins, losses, 1 - wins - losses), k=20)
        promoted += test.verdict == "promoted"
    return promoted / trials
