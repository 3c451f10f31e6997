"""One pause for all calls to a provider: when it tells one of them to wait, the others wait too."""

import asyncio
import random

from autocontext import logs
from autocontext.errors import CallError, ProviderError, TransientError
from autocontext.text import count

FIRST_WAIT = 0.5
LONGEST_WAIT = 30.0
LONGEST_ASKED_WAIT = 120.0
ATTEMPTS_IF_NEVER_REACHED = 3
IMPATIENT_ATTEMPTS, IMPATIENT_WAIT = 2, 2.0
INTERNAL_ERROR = 500


class Backoff:
    def __init__(self, attempts: int) -> None:
        self._attempts = attempts
        self._resume_at = 0.0
        self._failed_rounds = 0
        self._reached = False

    async def wait(self) -> None:
        while (pause := self._resume_at - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(pause)

    def succeeded(self) -> None:
        self._failed_rounds, self._reached = 0, True

    def failed(self, error: TransientError, attempt: int, *, patient: bool = True) -> None:
        """Schedule the next attempt, or raise when there should be none. With a spare at hand, one is not `patient`."""
        self._reached |= error.status is not None or error.billable
        if error.wait is not None and error.wait > (LONGEST_ASKED_WAIT if patient else IMPATIENT_WAIT):
            raise ProviderError(f"{error} It asks for a wait of {error.wait:.0f} s; try again then.") from error
        if attempt >= min(self._allowed(error), attempt + 1 if patient else IMPATIENT_ATTEMPTS):
            # A server that keeps crashing on one request may well answer the next.
            kind = CallError if error.status == INTERNAL_ERROR else ProviderError
            raise kind(f"{error} Gave up after {count(attempt, 'attempt')}.") from error
        # Calls that fail together are one piece of news, so only the first lengthens the pause.
        news = asyncio.get_running_loop().time() >= self._resume_at
        self._failed_rounds += news
        pause = error.wait
        if pause is None and not patient:
            pause = FIRST_WAIT
        elif pause is None:
            pause = min(FIRST_WAIT * 2 ** min(self._failed_rounds - 1, 10), LONGEST_WAIT) * random.uniform(0.75, 1)
        self._resume_at = max(self._resume_at, asyncio.get_running_loop().time() + pause)
        log = logs.logger().warning if news and pause >= 5 else logs.logger().info
        log("retrying", seconds=round(pause, 1), attempt=attempt, error=str(error))

    def _allowed(self, error: TransientError) -> int:
        if not self._reached or self._attempts == 1:
            return min(self._attempts, ATTEMPTS_IF_NEVER_REACHED)
        # While other calls get through, this one is only unlucky in a crowd.
        return self._attempts * (4 if error.status == 429 and self._failed_rounds < self._attempts else 1)
