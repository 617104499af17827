"""Seeded damage to the messages that a role receives from its peers."""

import asyncio
import functools
import math
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from quidpro.arrays import Array, Bools, Floats
from quidpro.dice import Dice
from quidpro.plan import Plan

DELIVERED, LOST, LATE, CUT = "delivered", "lost", "late", "cut"


class Damage(NamedTuple):
    """What befalls each slot of a round, as [sender, step, seed, episode]. None where nothing does."""

    dropped: Bools | None
    delays_ms: Floats | None


UNDAMAGED = Damage(None, None)


async def sleep_until(moment: float, early_s: float = 0) -> None:
    """On the clock of `perf_counter`. The loop's timers count whole milliseconds, and may fire early."""
    while (left := moment - perf_counter()) > early_s:
        await asyncio.sleep(left)


class Faults:
    """The fate of every message to one role in one epoch.

    Fates are drawn for the whole epoch at once, so that the exchange window does not change them.
    Each cause has its own dice, so that adding one leaves the others as they were.
    """

    def __init__(self, plan: Plan, seeds: range, role: str, senders: Sequence[str], epoch: int) -> None:
        self._network = network = plan.run.network
        self._seeds, self._name = seeds, (role, epoch)
        # One more step than the game has, for the talk at the epoch's end.
        self._shape = (len(senders), plan.game.steps + 1, len(seeds), plan.run.episodes)
        self._cut = [self._severs(sender, role, epoch) for sender in senders]
        self._bursts = self._draw_bursts(network.loss, network.burst) if network.burst else None
        self._drawn: dict[str, Damage] = {}
        self._extra_ms = [network.stragglers.delay_of(sender) for sender in senders]
        self._delayed = bool(network.delay_ms or any(self._extra_ms))
        self._any = bool(senders and (network.loss or self._delayed or any(self._cut)))

    def damage(self, kind: str, repeat: int, step: int, slots: tuple[int, ...]) -> Damage:
        """For the `repeat`th round of a kind at `step`. Its slots are some of [step, seed, episode]."""
        if not self._any:
            return UNDAMAGED
        # The axes tell the phases of a step apart, so a kind that is sent in two has dice for each.
        if (round_name := f"{kind}/{repeat}/{len(slots)}") not in self._drawn:
            self._drawn[round_name] = self._draw(round_name)
        dropped, delays = self._drawn[round_name]
        part = np.s_[:, step : step + math.prod(slots[:-2]), :, : slots[-1] if len(slots) > 1 else 1]
        return Damage(None if dropped is None else dropped[part], None if delays is None else delays[part])

    async def wait_out(self, delays_ms: Floats) -> float:
        """Waits until the slowest slot of a round is in, or past its deadline. Returns the seconds taken."""
        began = perf_counter()
        await sleep_until(began + min(float(delays_ms.max()), self._network.longest_wait_ms) / 1000)
        return perf_counter() - began

    def fate(self, damage: Damage, slot: tuple[int, int, int, int]) -> str:
        if damage.dropped is None or not damage.dropped[slot]:
            return DELIVERED
        if self._cut[slot[0]]:
            return CUT
        return LATE if damage.delays_ms is not None and self._late(damage.delays_ms[slot]) else LOST

    def _draw(self, round_name: str) -> Damage:
        network, causes, delays = self._network, [], None
        if network.loss:
            causes.append(
                self._uniform(LOST, round_name) < network.loss if self._bursts is None else self._bursts
            )
        if self._delayed:
            spread = 2 * self._uniform(LATE, round_name).astype(float) - 1 if network.jitter_ms else 0
            means = network.delay_ms + np.reshape(self._extra_ms, (-1, 1, 1, 1))
            delays = np.broadcast_to(means + network.jitter_ms * spread, self._shape)
            if network.deadline_ms is not None:
                causes.append(self._late(delays))
        if any(self._cut):
            causes.append(np.broadcast_to(np.reshape(self._cut, (-1, 1, 1, 1)), self._shape))
        return Damage(functools.reduce(np.logical_or, causes) if causes else None, delays)

    def _draw_bursts(self, loss: float, length: float) -> Bools:
        """Gilbert's two-state channel: a link is up or down for all the rounds of a step."""
        draws = self._uniform("burst").swapaxes(0, 1)
        down = draws < loss
        if 0 < loss < 1:
            stays_down, goes_down = draws < 1 - 1 / length, draws < loss / (1 - loss) / length
            for step in range(1, len(down)):
                down[step] = np.where(down[step - 1], stays_down[step], goes_down[step])
        return down.swapaxes(0, 1)

    def _severs(self, sender: str, receiver: str, epoch: int) -> bool:
        partition, outage = self._network.partition, self._network.outage
        if partition.is_active(epoch) and partition.includes(sender) != partition.includes(receiver):
            return True
        return outage.is_active(epoch) and (outage.includes(sender) or outage.includes(receiver))

    def _late(self, delays_ms: Array) -> Bools:
        deadline_ms = self._network.deadline_ms
        return delays_ms > (np.inf if deadline_ms is None else deadline_ms)

    def _uniform(self, *purpose: str) -> Floats:
        senders, steps, _, episodes = self._shape
        dice = Dice(self._seeds, *purpose, *self._name)
        return dice.uniform(senders, steps, episodes).transpose(1, 2, 0, 3)
