"""Seeded damage to the messages that an agent receives."""

from collections.abc import Sequence

import numpy as np

from quidpro.arrays import Bools
from quidpro.dice import Dice
from quidpro.plan import Plan


class Faults:
    """The fate of every message to one role in one epoch.

    Fates are drawn for the whole epoch at once, so that the exchange window does not change them.
    """

    def __init__(self, plan: Plan, seeds: range, role: str, senders: Sequence[str], epoch: int) -> None:
        self._plan, self._seeds, self._role, self._senders, self._epoch = plan, seeds, role, senders, epoch
        self._losses: dict[str, Bools] = {}

    def lost(self, round_name: str, step: int, slots: tuple[int, int, int]) -> Bools | None:
        """[sender, step, seed, episode] for a round's slots, from `step` on. None if nothing is lost."""
        if not self._plan.run.network.loss:
            return None
        if round_name not in self._losses:
            self._losses[round_name] = np.stack([self._draw(sender, round_name) for sender in self._senders])
        return self._losses[round_name][:, step : step + slots[0], :, : slots[2]]

    def _draw(self, sender: str, round_name: str) -> Bools:
        dice = Dice(self._seeds, "loss", sender, self._role, round_name, self._epoch)
        # One more step than the game has, for the talk at the epoch's end.
        draws = dice.uniform(self._plan.game.steps + 1, self._plan.run.episodes)
        return draws.swapaxes(0, 1) < self._plan.run.network.loss
