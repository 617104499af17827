"""A role's links: frames go out counted, and come in checked."""

import math
from collections.abc import Sequence
from time import perf_counter

from quidpro.errors import BadFrame, LinkLost
from quidpro.exchange.meter import Meter
from quidpro.exchange.uplink import Uplink
from quidpro.transports.base import Transport
from quidpro.wire import codec
from quidpro.wire.frames import ENV_KINDS, Frame, Layout, check_arrays, check_turn, refusal
from quidpro.wire.mailbox import Payload

_NO_ARRAYS: Layout = {}


class Mesh:
    def __init__(self, transport: Transport, trusted: bool = False) -> None:
        """`trusted` senders share this process and are known to be right, so their arrays go unchecked."""
        self._trusted = trusted
        self.role = transport.role
        self.transport = transport
        self.meter = Meter()
        self._heartbeat = transport.context.heartbeat
        # Only a role that is started by hand can be someone else's program, which need report no traffic.
        self.counts_for_senders = transport.serialises and transport.context.plan.run.launcher == "manual"
        mbps = transport.context.plan.run.network.bandwidth_mbps
        self._uplink = Uplink(transport, mbps) if mbps else None
        self._round = ("", 0, 0)
        self._waiting_since = 0.0

    def send(self, receivers: Sequence[str], frame: Frame) -> None:
        """Sends each receiver the same frame. Does not wait."""
        transport, traffic, role, kind = self.transport, self.meter.traffic, self.role, frame.kind
        payload: Payload = frame
        size, empty = 0, kind not in ENV_KINDS and not frame.messages.values
        if transport.serialises:
            payload = codec.encode(frame)
            size = len(payload)
        for hop in (self._uplink or transport).send(receivers, payload):
            counts = traffic[role, hop, kind]
            counts.frames += 1
            counts.bytes += size
            if empty:
                counts.empty_frames += 1
        if transport.relay and receivers:
            traffic[role, transport.relay, kind].seal_bytes += transport.seal_bytes * len(receivers)

    async def receive(
        self, senders: Sequence[str], kind: str, epoch: int, step: int, layouts: Sequence[Layout] = ()
    ) -> list[Frame]:
        """One round: the next frame of each sender, with its arrays checked against that sender's layout."""
        due = self._round = (kind, epoch, step)
        began = self._waiting_since = perf_counter()
        mailbox = self.transport.mailbox
        if arrival := mailbox.expect(senders):
            await arrival
        if (ended := perf_counter()) > self._heartbeat.due_at:
            await self._heartbeat.yield_if_due()
        self.meter.waits[kind].append(ended - began)
        frames = []
        for index, sender in enumerate(senders):
            payload, layout = mailbox.take(sender), layouts[index] if layouts else _NO_ARRAYS
            try:
                if isinstance(payload, bytes):
                    frame = codec.decode(payload, due, layout)
                    if self.transport.relay or self.counts_for_senders:
                        self._count_incoming(sender, frame, len(payload))
                else:
                    frame = payload
                    check_turn((frame.kind, frame.epoch, frame.step), due)
                if layout and not self._trusted:
                    check_arrays(frame.arrays, layout)
            except BadFrame as error:
                raise refusal(sender, error) from None
            frames.append(frame)
        return frames

    def _count_incoming(self, sender: str, frame: Frame, size: int) -> None:
        counts = self.meter.traffic[self.transport.relay or sender, self.role, frame.kind]
        counts.frames += 1
        counts.bytes += size
        counts.empty_frames += not frame.messages.values and frame.kind not in ENV_KINDS
        counts.seal_bytes += self.transport.pop_seal_bytes(sender)

    def read_meter(self) -> Meter:
        """The readings since the last call."""
        meter, self.meter = self.meter, Meter()
        if not self.transport.serialises and self.transport.context.plan.run.seeds > 1:
            # The seeds may be split among workers, and none of them knows whether a frame is empty in all.
            for counts in meter.traffic.values():
                counts.empty_frames = math.nan
        return meter

    async def close(self) -> None:
        if self._uplink:
            self._uplink.close()
        await self.transport.close()

    def enforce_deadline(self, timeout_s: float) -> None:
        """Fails a round that has waited too long. Called now and then, so that rounds need no timer."""
        mailbox = self.transport.mailbox
        if mailbox.awaited and perf_counter() - self._waiting_since > timeout_s:
            kind, _, step = self._round
            late = min(mailbox.awaited)
            mailbox.close(
                late, LinkLost(f"no {kind} for step {step} came from role {late} in {timeout_s:g} s")
            )
