"""Roles in one process hand each other their frames as they are."""

from collections.abc import Sequence

from quidpro.transports.base import Transport
from quidpro.wire.mailbox import Payload


class MemoryTransport(Transport):
    serialises = False

    def send(self, receivers: Sequence[str], payload: Payload) -> Sequence[str]:
        for receiver in receivers:
            self.context.mailboxes[receiver].put(self.role, payload)
        return receivers
