"""Lets one call have a shared server to itself, to learn whether it is the call that breaks the server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Passage:
    overlapped: bool = False
    """Whether another call was under way at any time during this one."""


class CallGate:
    def __init__(self) -> None:
        self._gate = asyncio.Lock()
        self._under_way: set[Passage] = set()
        self._only: Passage | None = None
        self._idle = asyncio.Event()

    @asynccontextmanager
    async def take(self, alone: bool) -> AsyncIterator[Passage]:
        async with self._gate:
            if alone:
                while self._under_way:
                    self._idle.clear()
                    await self._idle.wait()
                yield Passage()
                return
        turn = Passage(overlapped=bool(self._under_way))
        if self._only:
            self._only.overlapped = True
        self._only = None if turn.overlapped else turn
        self._under_way.add(turn)
        try:
            yield turn
        finally:
            self._under_way.remove(turn)
            self._only = None
            if not self._under_way:
                self._idle.set()
