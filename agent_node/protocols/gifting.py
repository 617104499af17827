"""Gifting: an action that rewards the neighbours (Lupu and Precup 2020)."""

from typing import Literal

import numpy as np

from agent_node.protocols.base import Protocol, Window
from agent_node.rollout import Rollout
from agent_node.seat import Spaces
from quidpro import settings
from quidpro.arrays import Bools, Figures, Floats, Ints, ratio, total_per_seed
from quidpro.plan import IDLE

GIFT = "gift"


class Gifting(Protocol):
    class Settings(settings.Settings):
        kind: Literal["zero-sum", "budget"] = "zero-sum"
        """Who pays for a gift: the giver's reward, or a budget that its positive rewards fill."""

    windowed = True

    def extend(self, spaces: Spaces) -> Spaces:
        self._give = spaces.action_count
        return Spaces(spaces.observation_size, spaces.action_count + 1)

    def begin(self, rollout: Rollout) -> None:
        self._budget = np.zeros(self.seat.batch, np.float32)

    async def act(self, rollout: Rollout, step: int) -> Ints:
        if self.settings.kind == "budget":
            # Until the next step is played, the neighbours are still those of the last.
            if step:
                self._budget += np.maximum(rollout.rewards[step - 1], 0) - self._gave(
                    rollout.actions[step - 1]
                )
            rollout.allow(step, self._give, where=self._budget >= 1)
        actions = await super().act(rollout, step)
        return np.where(actions == self._give, IDLE, actions)

    async def shape(self, window: Window) -> Floats:
        gave = self._gave(window.rollout.actions[window.steps])
        share = 1 / np.maximum(self.peers.count(), 1)
        gifts = await self.peers.exchange(GIFT, share, where=gave, heed_all=True)
        shaped: Floats = window.rewards + gifts.total()
        return shaped - gave if self.settings.kind == "zero-sum" else shaped

    def figures(self, rollout: Rollout) -> Figures:
        giving = (rollout.actions == self._give) & rollout.active
        return {"gift_rate": ratio(total_per_seed(giving), total_per_seed(rollout.active))}

    def _gave(self, actions: Ints) -> Bools:
        gave: Bools = (actions == self._give) & (self.peers.count() > 0)
        return gave
