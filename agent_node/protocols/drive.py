"""DRIVE: dynamic reward incentives for variable exchange (Altmann et al. 2026)."""

import numpy as np

from agent_node.protocols.base import Window
from agent_node.protocols.tokens import RESPONSE, TokenProtocol
from agent_node.rollout import Rollout
from quidpro.arrays import Floats
from quidpro.exchange.inbox import Inbox


class Drive(TokenProtocol):
    """An agent that has improved tells its reward, and swaps it for the poorest neighbour's mean."""

    def begin(self, rollout: Rollout) -> None:
        # The epoch's sum of rewards and number of steps so far, as [which, step, seed].
        self._totals = np.zeros((2, 1, len(self.seat.seeds)))

    async def shape(self, window: Window) -> Floats:
        rewards = window.rewards
        requests = await self.request(rewards, where=window.improvement(rewards) >= 0)
        differences = self._mean_reward(window) - requests.values
        responses = await self.respond(requests, differences)
        sent = Inbox(differences, requests.arrived & (RESPONSE not in self.deviation.withholds))
        shaped: Floats = rewards + responses.smallest() - sent.smallest()
        return shaped

    def _mean_reward(self, window: Window) -> Floats:
        """[step, seed, 1]: over all of the epoch's episodes, up to and with each step."""
        by_step = np.array([window.rewards, window.active], float).sum(axis=-1)
        totals = np.concatenate([self._totals, by_step], axis=1).cumsum(axis=1)[:, 1:]
        self._totals = totals[:, -1:]
        mean: Floats = (totals[0] / np.maximum(totals[1], 1)).astype(np.float32)[..., None]
        return mean
