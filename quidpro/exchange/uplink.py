"""`network.bandwidth_mbps`: a token bucket, as in `tc tbf`, that a role's frames pass one after another."""

import asyncio
import math
from collections import deque
from collections.abc import Sequence
from time import perf_counter

from quidpro.exchange.faults import sleep_until
from quidpro.transports.base import Transport
from quidpro.wire import codec
from quidpro.wire.mailbox import Payload

# The headers of Ethernet, IPv4, and TCP with timestamps; and what they leave of an MTU of 1,500 bytes.
_SEGMENT_HEADER_BYTES, _SEGMENT_BYTES = 14 + 20 + 32, 1448
# A record of TLS 1.3 adds a header, a content type and a tag.
_RECORD_HEADER_BYTES, _RECORD_BYTES = 5 + 1 + 16, 2**14
# An idle uplink saves up for one full packet, which is the least that `tc tbf` allows.
_BURST_BYTES = _SEGMENT_HEADER_BYTES + _SEGMENT_BYTES
# Timers count whole milliseconds, so a frame leaves at the nearest one. The next frame's time stays exact.
_EARLY_S = 0.0005


def link_bytes(written: int, encrypted: bool) -> int:
    """What one write to a TCP socket takes on an Ethernet link."""
    if encrypted:
        written += _RECORD_HEADER_BYTES * math.ceil(written / _RECORD_BYTES)
    return written + _SEGMENT_HEADER_BYTES * math.ceil(written / _SEGMENT_BYTES)


def transmission_s(size: float, mbps: float) -> float:
    return 8 * size / (1e6 * mbps)


class Uplink:
    """A queue in front of a transport. It decides when a frame is handed over, and never whether."""

    def __init__(self, transport: Transport, mbps: float) -> None:
        self._transport, self._mbps = transport, mbps
        # Each frame with its receivers, after the moment at which its last byte has left.
        self._queue: deque[tuple[float, Sequence[str], Payload]] = deque()
        self._free_at = 0.0
        self._draining: asyncio.Task[None] | None = None

    def send(self, receivers: Sequence[str], payload: Payload) -> Sequence[str]:
        """Like `Transport.send`."""
        transport = self._transport
        size = len(payload if isinstance(payload, bytes) else codec.encode(payload))
        groups = transport.groups(receivers)
        self._free_at = max(self._free_at, perf_counter() - transmission_s(_BURST_BYTES, self._mbps))
        for group in groups:
            written = size + transport.header_bytes(group, size)
            self._free_at += transmission_s(link_bytes(written, transport.encrypted), self._mbps)
            self._queue.append((self._free_at, group, payload))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return [transport.relay or group[0] for group in groups]

    def close(self) -> None:
        if self._draining:
            self._draining.cancel()

    async def _drain(self) -> None:
        while self._queue:
            sent_at, group, payload = self._queue.popleft()
            await sleep_until(sent_at, _EARLY_S)
            self._transport.send(group, payload)
        self._draining = None
