"""MATE: mutual acknowledgement token exchange (Phan et al. 2024, Algorithm 2)."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from agent_node.protocols.base import Window
from agent_node.protocols.tokens import TokenProtocol, verdict
from agent_node.rollout import Rollout
from quidpro import settings
from quidpro.arrays import Floats


class Mate(TokenProtocol):
    class Settings(settings.Settings):
        token: NonNegativeFloat = 1
        """The size of every request and response."""
        improvement: Literal["td", "reward"] = "td"
        """What a reward is measured against: the critic, or the episode's earlier rewards."""

    def begin(self, rollout: Rollout) -> None:
        self._earned = np.zeros((1, *self.seat.batch), np.float32)

    async def shape(self, window: Window) -> Floats:
        improvement = window.improvement if self.settings.improvement == "td" else self._over_mean(window)
        return await acknowledge(self, window.rewards, improvement, self.settings.token)

    def _over_mean(self, window: Window) -> Callable[[Floats], Floats]:
        earned = np.cumsum(np.concatenate([self._earned, window.rewards]), axis=0)
        self._earned = earned[-1:]
        earlier = np.arange(window.steps.start, window.steps.stop, dtype=np.float32)
        mean = earned[:-1] / np.maximum(earlier, 1)[:, None, None]
        return lambda rewards: rewards - mean


async def acknowledge(
    protocol: TokenProtocol, rewards: Floats, improvement: Callable[[Floats], Floats], token: Floats | float
) -> Floats:
    """One MATE exchange. Returns the shaped rewards."""
    requests = await protocol.request(token, where=improvement(rewards) >= 0)
    with_request = rewards + requests.largest()
    answer = verdict(improvement, with_request) * token
    responses = await protocol.respond(requests, answer * requests.arrived)
    shaped: Floats = with_request + responses.smallest()
    return shaped
