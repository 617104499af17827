"""Holds a role's incoming frames until it asks for them."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence

from quidpro.errors import BadFrame
from quidpro.wire.frames import Frame

Payload = bytes | Frame

# Lock step keeps an honest sender within a few rounds of its receiver.
MAX_BACKLOG = 64


class Mailbox:
    """A queue for each sender, so that the order of arrival never shows."""

    def __init__(self) -> None:
        self.awaited: set[str] = set()
        self._queues: defaultdict[str, deque[Payload]] = defaultdict(deque)
        self._closed: dict[str, Exception] = {}
        self._round: asyncio.Future[None] | None = None

    def put(self, sender: str, payload: Payload) -> None:
        if sender in self._closed:
            return
        queue = self._queues[sender]
        queue.append(payload)
        if len(queue) > MAX_BACKLOG:
            queue.clear()
            self.close(sender, BadFrame(f"role {sender} sent over {MAX_BACKLOG} frames out of turn"))
        elif sender in self.awaited:
            self.awaited.remove(sender)
            if not self.awaited and self._round and not self._round.done():
                self._round.set_result(None)

    def close(self, sender: str, reason: Exception) -> None:
        """No more will come from a sender. That is an error only once more is needed."""
        self._closed.setdefault(sender, reason)
        if sender in self.awaited and self._round and not self._round.done():
            self._round.set_exception(reason)

    async def collect(self, senders: Sequence[str]) -> list[Payload]:
        """The next payload from each sender. The caller wakes once, when the last has come."""
        queues = self._queues
        self.awaited = {sender for sender in senders if not queues[sender]}
        if self.awaited:
            for sender in self.awaited.intersection(self._closed):
                raise self._closed[sender]
            self._round = asyncio.get_running_loop().create_future()
            await self._round
        try:
            return [queues[sender].popleft() for sender in senders]
        except IndexError:
            raise next(self._closed[sender] for sender in senders if sender in self._closed) from None
