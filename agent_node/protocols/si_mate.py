"""SI-MATE: tokens sized by social influence (Mizuno, Namikoshi and Sakurai, Algorithm 1)."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from agent_node.protocols.base import Window
from agent_node.protocols.tokens import IMPROVEMENT, TokenProtocol, clipped, verdict
from agent_node.rollout import Rollout
from quidpro import settings
from quidpro.arrays import Figures, Floats, ratio, total_per_seed


class SiMate(TokenProtocol):
    class Settings(settings.Settings):
        alpha: NonNegativeFloat = 2
        """The weight of self-punishment."""
        line_18: Literal["mate", "printed"] = "mate"
        """Keep the smallest response, as MATE does, or only a negative one, as the paper prints."""

    def begin(self, rollout: Rollout) -> None:
        self._last_utility = np.zeros((1, *self.seat.batch), np.float32)
        # ΔU′ at every step, for the figures.
        self._influence = np.zeros_like(rollout.rewards)

    async def shape(self, window: Window) -> Floats:
        rewards = window.rewards
        improvement = window.improvement(rewards)
        # Lines 2 to 4
        utility = improvement + (await self.exchange(IMPROVEMENT, improvement)).total()
        influence = utility - np.concatenate([self._last_utility, utility[:-1]])
        self._last_utility, self._influence[window.steps] = utility[-1:], influence
        # Lines 5 to 10
        rewarded = rewards > 0
        alpha = 0 if self.deviation.silent else self.settings.alpha
        punishment = alpha * np.minimum(influence, 0) * rewarded
        requests = clipped(await self.request(influence, where=rewarded & (influence >= 0)), 0, np.inf)
        with_request = rewards + requests.largest()
        # Lines 11 to 18
        answers = verdict(window.improvement, with_request) * requests.values
        response = (await self.respond(requests, answers, limit=influence)).smallest()
        if self.settings.line_18 == "printed":
            response = np.minimum(response, 0)
        shaped: Floats = with_request + response + punishment
        return shaped

    def figures(self, rollout: Rollout) -> Figures:
        asked = (rollout.rewards > 0) & (self._influence >= 0)
        return {"token": ratio(total_per_seed(self._influence * asked), total_per_seed(asked))}
