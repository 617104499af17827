"""MATE: mutual acknowledgement token exchange (Phan et al. 2024, Algorithm 2)."""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from agent_node.protocols.base import Window
from agent_node.protocols.tokens import TokenProtocol, clipped, verdict
from agent_node.rollout import Rollout
from quidpro import settings
from quidpro.arrays import Floats
from quidpro.plan import Plan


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
        return await acknowledge(self, window.rewards, improvement, self.settings.token, self._limit)

    @functools.cached_property
    def _limit(self) -> float:
        return largest_token(self.seat.plan)

    def _over_mean(self, window: Window) -> Callable[[Floats], Floats]:
        earned = np.cumsum(np.concatenate([self._earned, window.rewards]), axis=0)
        self._earned = earned[-1:]
        earlier = np.arange(window.steps.start, window.steps.stop, dtype=np.float32)
        mean = earned[:-1] / np.maximum(earlier, 1)[:, None, None]
        return lambda rewards: rewards - mean


def largest_token(plan: Plan) -> float:
    """The largest `protocol.token` of any agent in the run."""
    return max(float(plan.run.member(agent).protocol.options["token"]) for agent in range(plan.run.agents))


async def acknowledge(
    protocol: TokenProtocol,
    rewards: Floats,
    improvement: Callable[[Floats], Floats],
    token: Floats | float,
    limit: Floats | float,
) -> Floats:
    """One MATE exchange, in which no peer's token counts for more than `limit`. Returns shaped rewards."""
    requests = clipped(await protocol.request(token, where=improvement(rewards) >= 0), 0, limit)
    with_request = rewards + requests.largest()
    answer = verdict(improvement, with_request) * token
    responses = await protocol.respond(requests, answer * requests.arrived, limit)
    shaped: Floats = with_request + responses.smallest()
    return shaped
