"""Adaptive concurrency against each kind of limit, on a simulated clock."""

import asyncio
import math
from random import Random

import attrs
import pytest

from autocontext.calls import Ceiling, ModelRef, Session, Tally, fan_out
from autocontext.errors import TransientError
from autocontext.models import Message, Provider, Reply, Request
from autocontext.operations import Call
from autocontext.testing import InstantLoop


@attrs.define
class Limited(Provider):
    kind: str
    limit: float
    latency: float
    most_concurrency = 64
    refusals: int = 0
    in_flight: int = 0
    peak: int = 0
    used: float = 0
    since: float = 0
    random: Random = attrs.Factory(lambda: Random(0))

    async def complete(self, request):
        if (wait := self._wait(asyncio.get_running_loop().time())) is not False:
            self.refusals += 1
            await asyncio.sleep(self.latency / 10)
            raise TransientError("busy", status=429, wait=wait)
        self.used, self.in_flight = self.used + 1, self.in_flight + 1
        self.peak = max(self.peak, self.in_flight)
        await asyncio.sleep(self.latency * self.random.uniform(0.5, 1.5))
        self.in_flight -= 1
        return Reply("ok")

    def _wait(self, now):
        if self.kind == "in flight":
            return None if self.in_flight >= self.limit else False
        if self.kind == "random":
            return 0.1 if self.random.random() < self.limit else False
        if self.kind == "bucket":  # It holds two seconds' worth.
            self.used, self.since = max(self.used - (now - self.since) * self.limit, 0), now
            return math.ceil(1 / self.limit) if self.used + 1 > 2 * self.limit else False
        if now - self.since >= 10:  # Fixed windows of ten seconds.
            self.used, self.since = 0, now // 10 * 10
        return math.ceil(self.since + 10 - now) if self.used >= 10 * self.limit else False


def calls_a_second(kit, provider, calls, concurrency=None):
    async def main():
        session = Session(Call(kit.app()), ledger=Tally(), concurrency=concurrency)
        session.budget.ceiling = Ceiling(10 * calls)
        model = session.adopt("competitor", ModelRef("limited", "m"), provider)
        await fan_out(model.complete, [Request((Message("user", "Hi"),))] * calls, model.most_concurrency)
        return calls / asyncio.get_running_loop().time()

    with asyncio.Runner(loop_factory=InstantLoop) as runner:
        return runner.run(main())


@pytest.mark.parametrize(
    ("kind", "limit", "latency"),
    [
        *(("in flight", limit, latency) for limit in (2, 5, 20) for latency in (0.05, 2)),
        *((kind, limit, latency) for kind in ("bucket", "windows") for limit in (1, 15) for latency in (0.005, 0.2, 2)),
    ],
)
def test_it_stays_just_under_a_limit(kit, kind, limit, latency):
    provider, possible = Limited(kind, limit, latency), limit / latency if kind == "in flight" else limit
    calls = min(max(int(120 * possible), 400), 3000)
    share, refused = calls_a_second(kit, provider, calls) / possible, provider.refusals / calls
    assert share > 0.8
    assert refused < 0.08


@pytest.mark.parametrize(("concurrency", "peak"), [(None, 64), (5, 5)])
def test_it_grows_only_as_far_as_it_may(kit, concurrency, peak):
    provider = Limited("in flight", 1000, 0.2)
    calls_a_second(kit, provider, 500, concurrency)
    assert provider.peak == peak


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_refusals_at_random_do_not_bring_it_to_a_halt(kit, share):
    assert calls_a_second(kit, Limited("random", share, 0.2), 2000) > 1 / 0.2
