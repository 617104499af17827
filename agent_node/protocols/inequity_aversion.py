"""Inequity aversion over smoothed rewards (Hughes et al. 2018)."""

import numpy as np
from pydantic import NonNegativeFloat

from agent_node.protocols.base import Protocol, Window
from agent_node.rollout import Rollout
from quidpro import settings
from quidpro.arrays import Floats, ordered_sum
from quidpro.settings.base import Probability

SMOOTHED_REWARD = "smoothed_reward"


class InequityAversion(Protocol):
    class Settings(settings.Settings):
        alpha: NonNegativeFloat = 5
        """Envy: the cost of being behind a neighbour."""
        beta: NonNegativeFloat = 0.05
        """Guilt: the cost of being ahead of a neighbour."""
        smoothing: Probability = 0.975
        """λ: with the game's γ, how slowly a reward is forgotten."""

    windowed = True

    def begin(self, rollout: Rollout) -> None:
        self._smoothed = np.zeros(self.seat.batch, np.float32)

    async def shape(self, window: Window) -> Floats:
        plan, own = self.seat.plan, np.empty_like(window.rewards)
        for step, reward in enumerate(window.rewards):
            own[step] = self._smoothed = plan.game.gamma * self.settings.smoothing * self._smoothed + reward
        others = await self.peers.exchange(SMOOTHED_REWARD, own)
        behind = (others.values - own) * others.arrived
        costs = np.maximum(self.settings.alpha * behind, -self.settings.beta * behind)
        playing = window.rollout.playing_at(window.steps)
        count = plan.run.agents - 1 if playing is None else (playing.sum(axis=0, dtype=own.dtype) - 1).clip(1)
        shaped: Floats = window.rewards - ordered_sum(costs) / count
        return shaped
