"""One provider's limits on concurrency and rate, shared by every episode that uses it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cuelab.agents.model import ProviderError

_DEFAULT_PAUSE_SECONDS = 1.0


class Throttle:
    def __init__(self, concurrency: int, requests_per_minute: float | None) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._turnstile = asyncio.Lock()
        self._next_start = 0.0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Waits for a turn. A 429 inside the block pauses every request to this provider."""
        async with self._slots:
            async with self._turnstile:
                while (wait := self._next_start - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                self._next_start = time.monotonic() + self._interval
            try:
                yield
            except ProviderError as error:
                if error.rate_limited:
                    pause = _DEFAULT_PAUSE_SECONDS if error.retry_after is None else error.retry_after
                    self._next_start = max(self._next_start, time.monotonic() + pause)
                raise
