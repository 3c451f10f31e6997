"""Finds how much a provider will take, and stays just under it.

The window is how many calls may be in flight. It doubles each round until the first 429. From then on, calls are
also spaced evenly, so that a window under 1 is a rate.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

CUT = 0.7
HEADROOM = 0.95
REGAIN_SECONDS = 2
"""To climb back from a cut to just under the window that was refused."""
PROBE_SECONDS = 60
"""Until that window is tried again, since limits are raised and other users leave."""
SHORTEST_SAMPLE_SECONDS = 2


class Throttle:
    def __init__(self, start: int, most: int) -> None:
        self._most = most
        self._opening = float(start)
        self._refused: float | None = None
        """The window at which the provider last said 429."""
        self._proven = 0.0
        """The most that it has carried. Some providers refuse at random, which slowing down does not mend."""
        self._cut_at = self._sampled_at = -math.inf
        self._accepted = self._in_flight = 0
        self._latency = self._next_start = 0.0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()

    @property
    def window(self) -> float:
        if self._refused is None:
            return self._opening
        since = self.now() - self._cut_at
        regained = CUT + (HEADROOM - CUT) * min(since / REGAIN_SECONDS, 1)
        return min(self._refused * (regained + (1 - HEADROOM) * (since / PROBE_SECONDS) ** 3), self._most)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._in_flight >= self.window:
                self._freed.clear()
                await self._freed.wait()
            if self._refused is not None:
                await asyncio.sleep(self._next_start - self.now())
                self._next_start = max(self._next_start, self.now() - self._latency) + self._latency / self.window
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    def accepted(self, started: float) -> None:
        seconds = self.now() - started
        self._latency += (seconds - self._latency) * (0.1 if self._latency else 1)
        self._accepted += started > self._sampled_at
        if self._queue.locked():
            self._opening = min(self._opening + 1, self._most)

    def refused(self, started: float) -> None:
        if started <= self._cut_at:
            return  # It was sent before the last cut, and says nothing of that.
        window, now = self.window, self.now()
        if self._refused is None:
            self._sampled_at, self._accepted = now, 0
        elif self._accepted and now - self._sampled_at >= SHORTEST_SAMPLE_SECONDS + 2 * self._latency:
            # Between two refusals, a rate limit lets through just its rate. A limit on calls in flight shows in those.
            carried = self._accepted / (now - self._sampled_at) * self._latency / HEADROOM
            window = min(window, max(carried, self._in_flight - 1))
            self._proven, self._sampled_at, self._accepted = max(self._proven, carried), now, 0
        self._refused, self._cut_at = max(window, CUT * self._proven or 1), now

    @staticmethod
    def now() -> float:
        return asyncio.get_running_loop().time()
