"""The exchange primitive. Neighbourhoods, counting, faults and the transport all live under it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from quidpro.arrays import Array, Bools, Figures, Ints
from quidpro.exchange.faults import Faults
from quidpro.exchange.inbox import Inbox
from quidpro.exchange.mesh import Mesh
from quidpro.exchange.meter import MESSAGES, PAYLOAD_BYTES, FilledSlots
from quidpro.exchange.trace import Tracer
from quidpro.plan import Plan
from quidpro.wire.frames import BOOL, ENV_KINDS, FLOAT32, INT32, Field, Frame
from quidpro.wire.messages import VALUE_TYPES, pack, unpack


class Peers:
    """A role's line to the roles in `names`.

    A round has a slot for each message that it could carry: [seed, episode] before a step,
    [step, seed, episode] after a window of steps, and [seed] at the end of an epoch.
    Both ends of a link must hold the same rounds in the same order.
    """

    def __init__(self, plan: Plan, seeds: range, mesh: Mesh, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._plan, self._seeds, self._mesh = plan, seeds, mesh
        self.begin(0)

    def begin(self, epoch: int) -> None:
        self._epoch = epoch
        self._faults = Faults(self._plan, self._seeds, self._mesh.role, self.names, epoch)
        self._tracer = Tracer.if_wanted(self._plan, self._seeds, self._mesh, epoch)
        self._sent, self._received = FilledSlots(), FilledSlots()
        self.set_epoch_slots()

    def links_to(self, names: Sequence[str]) -> Peers:
        """A line to third parties, for this epoch. What it sends is counted with this one's."""
        line = Peers(self._plan, self._seeds, self._mesh, names)
        line.begin(self._epoch)
        line._sent, line._received = self._sent, self._received
        return line

    def set_slots(
        self, step: int, active: Bools, neighbours: Bools | None = None, playing: Bools | None = None
    ) -> None:
        """Sets the slots of the rounds to come: those of `active`, from `step` on.

        Only active slots send. The role neither sends to nor heeds a peer that is out of its reach by
        `neighbours`, [peer, *slots], or out of the game by `playing`, [agent, *slots].
        """
        self._step, self._active, self._reach = step, active, neighbours
        self._playing = None if playing is None else playing[list(map(int, self.names))]
        # [peer, *slots]: who is both in the game and within reach, or None if everyone is.
        self.neighbours = neighbours if playing is None else self._neighbours_among(playing)
        self._rounds: dict[str, int] = {}
        if self._tracer:
            self._tracer.set_slots(step, active.ndim)

    def set_epoch_slots(self, playing: Bools | None = None) -> None:
        """Sets one slot for each seed. With `playing`, as in a rollout, only those who played at all talk."""
        played = None if playing is None else np.asarray(playing.any(axis=(1, 3)))
        active = np.ones(len(self._seeds), bool) if played is None else played[int(self._mesh.role)]
        self.set_slots(self._plan.game.steps, active, playing=played)

    def count(self, playing: Bools | None = None) -> Ints:
        """How many neighbours there are in each slot, or would be if others were `playing`."""
        neighbours = self.neighbours if playing is None else self._neighbours_among(playing)
        if neighbours is None:
            return np.full(self._active.shape, len(self.names))
        counts: Ints = neighbours.sum(axis=0)
        return counts

    def _neighbours_among(self, playing: Bools) -> Bools:
        peers: Bools = playing[list(map(int, self.names))]
        return peers if self._reach is None else peers & self._reach

    async def exchange(
        self,
        kind: str,
        values: ArrayLike,
        where: Bools | None = None,
        *,
        each: bool = False,
        within: range | None = None,
        heed_all: bool = False,
    ) -> Inbox:
        """Sends `values` to every neighbour in the slots `where` holds, and returns what they sent.

        `values` is one number for all slots, or [*slots, ...] with a message for each. With
        `each`, it has a first axis more, as `where` may, to tell every peer something of its own.
        Numbers travel as float32 or int32. A frame with a number that is not `within` is refused.
        `heed_all` also takes what comes from peers that play out of one's own reach.
        """
        message = self.send(kind, values, where, each=each)
        return await self.receive(kind, message._replace(within=within) if within else message, heed_all)

    def send(
        self,
        kind: str,
        values: ArrayLike,
        where: Bools | None = None,
        *,
        each: bool = False,
        last: bool = False,
        arrays: dict[str, Array] | None = None,
    ) -> Field:
        """The first half of `exchange`. Returns the type and shape of one message.

        `last` tells a third party, which does not hear the server, that every episode is over,
        and `arrays` passes on what else the server said, as in `play.proto`.
        """
        if kind in ENV_KINDS:
            raise ValueError(f"the kind {kind!r} belongs to the environment server; choose another")
        slots, links = self._active.shape, (len(self.names), *self._active.shape)
        messages = _as_messages(kind, values, links if each else slots)
        message = Field(messages.dtype, messages.shape[len(slots) + each :])
        sending = self._active.copy() if where is None else self._active & _as_mask(kind, where, links)
        if self.neighbours is not None:
            sending = sending & self.neighbours
        if each or sending.ndim > len(slots):
            receivers: list[tuple[str, ...]] = [(name,) for name in self.names]
            messages, sending = _widened(messages, links + message.shape), _widened(sending, links)
        else:
            receivers, messages, sending = [self.names], messages[None], sending[None]
        for names, body in zip(receivers, pack(messages, sending), strict=True):
            self._mesh.send(names, Frame(kind, self._epoch, self._step, arrays or {}, last, body))
        self._sent.add(kind, self.names, message, sending)
        if self._tracer:
            self._tracer.sent(kind)
        return message

    async def receive(
        self, kind: str, message: Field, heed_all: bool = False, frames: Sequence[Frame] = ()
    ) -> Inbox:
        """The second half of `exchange`, for messages of the given type and shape.

        A role that has taken the round's `frames` from its mesh, to read their arrays, hands them in.
        """
        slots, senders = self._active.shape, self.names
        frames = frames or await self._mesh.receive(senders, kind, self._epoch, self._step)
        values, arrived, counts = unpack(senders, [frame.messages for frame in frames], slots, message)
        if self._mesh.counts_for_senders:
            self._received.add(kind, senders, message, arrived.copy())
        repeat = self._rounds[kind] = self._rounds.get(kind, 0) + 1
        lost, delays_ms = damage = self._faults.damage(kind, repeat, self._step, slots)
        if delays_ms is not None:
            self._mesh.meter.waits[kind][-1] += await self._faults.wait_out(delays_ms)
        for index, count in enumerate(counts):
            if count:
                dropped = (
                    0 if lost is None else int(np.count_nonzero(arrived[index].ravel() & lost[index].ravel()))
                )
                link = self._mesh.meter.traffic[senders[index], self._mesh.role, kind]
                link.delivered += count - dropped
                link.dropped += dropped
        heeded = self._playing if heed_all else self.neighbours
        if self._tracer:
            self._tracer.received(kind, senders, values, arrived, heeded, self._faults, damage)
        if lost is not None:
            arrived &= ~lost.reshape(arrived.shape)
        if heeded is not None:
            arrived &= heeded
        if lost is not None or heeded is not None:
            values[~arrived] = 0
        return Inbox(values, arrived, bool(frames) and frames[0].last)

    def count_sent(self) -> Figures:
        """Ends an epoch: counts messages and payload by link into the meter, and returns them by seed."""
        role, meter = self._mesh.role, self._mesh.meter
        figures: Figures = dict.fromkeys((MESSAGES, PAYLOAD_BYTES), np.zeros(len(self._seeds), int))
        for kind, receivers, size, messages in self._sent.sums():
            for receiver, count in zip(receivers, messages.sum(axis=1).tolist(), strict=True):
                counts = meter.traffic[role, receiver, kind]
                counts.messages += count
                counts.payload_bytes += count * size
            by_seed = messages.sum(axis=0)
            for name, each in ((MESSAGES, 1), (f"{MESSAGES}_{kind}", 1), (PAYLOAD_BYTES, size)):
                figures[name] = figures.get(name, 0) + each * by_seed
        for kind, senders, size, messages in self._received.sums():
            for sender, by_seed in zip(senders, messages, strict=True):
                link = sender, role, kind
                meter.traffic[link].payload_bytes += int(by_seed.sum()) * size
                meter.by_seed[link] = meter.by_seed.get(link, 0) + np.outer((1, size), by_seed)
        return figures


def _widened(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _as_mask(kind: str, where: ArrayLike, links: tuple[int, ...]) -> Bools:
    mask = np.asarray(where)
    if mask.dtype != BOOL or mask.shape not in (links[1:], links, ()):
        raise ValueError(
            f"the {kind}'s `where` is {mask.dtype}{list(mask.shape)}, "
            f"not bool{list(links[1:])} or, for each peer, bool{list(links)}"
        )
    return mask


def _as_messages(kind: str, values: ArrayLike, slots: tuple[int, ...]) -> Array:
    array = np.asarray(values)
    if array.dtype not in VALUE_TYPES:
        exact, array = array, array.astype(FLOAT32 if array.dtype.kind == "f" else INT32, casting="same_kind")
        if array.dtype == INT32 and np.count_nonzero(array != exact):
            raise ValueError(f"the {kind} holds a number that int32 cannot")
    if array.ndim == 0:
        return np.full(slots, array)
    if array.shape[: len(slots)] != slots:
        raise ValueError(f"the {kind} has shape {list(array.shape)}, which must begin with {list(slots)}")
    if 0 in array.shape[len(slots) :]:
        raise ValueError(f"the {kind} has shape {list(array.shape)}, so a message would hold no number")
    return array
