"""A worker's heartbeat. It runs on the roles' own loop, so that a role that hangs stops it too."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from time import perf_counter


class Heartbeat:
    """Roles that share a worker compute in turn. Each yields to a due beat, so only one can delay it."""

    def __init__(self) -> None:
        # On the clock of `perf_counter`.
        self.due_at = math.inf
        self._beaten = asyncio.Event()

    async def run(self, period_s: float, beat: Callable[[], Awaitable[None]]) -> None:
        self.due_at = -math.inf
        while True:
            await beat()
            self.due_at = perf_counter() + period_s
            self._beaten.set()
            self._beaten.clear()
            await asyncio.sleep(period_s)

    async def yield_if_due(self) -> None:
        while perf_counter() > self.due_at:
            await self._beaten.wait()
