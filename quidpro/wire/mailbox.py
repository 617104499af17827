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

    def expect(self, senders: Sequence[str]) -> asyncio.Future[None] | None:
        """A future for when each sender's next payload is here, or None if they all are."""
        self.awaited.clear()
        for sender in senders:
            if not self._queues[sender]:
                if sender in self._closed:
                    raise self._closed[sender]
                self.awaited.add(sender)
        self._round = asyncio.Future() if self.awaited else None
        return self._round

    def take(self, sender: str) -> Payload:
        """The next payload from a sender that was expected."""
        try:
            return self._queues[sender].popleft()
        except IndexError:
            raise self._closed[sender] from None
