"""Spares a provider that keeps failing, and its callers the wait, while another can answer."""

import time

FAILURES = 3
REST_SECONDS = 30


class Breaker:
    def __init__(self) -> None:
        self._failures = 0
        self._rests_until = 0.0

    def admits(self) -> bool:
        """After a rest, one call is let through to find out."""
        if self._failures < FAILURES:
            return True
        if time.monotonic() < self._rests_until:
            return False
        self._rests_until = time.monotonic() + REST_SECONDS
        return True

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self) -> None:
        self._failures += 1
        self._rests_until = time.monotonic() + REST_SECONDS
