"""SI-MATE: tokens sized by social influence (Mizuno, Namikoshi and Sakurai, Algorithm 1)."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import NonNegativeFloat

from agent_node.protocols.base import Window
from agent_node.protocols.denoising import Denoiser
from agent_node.protocols.tokens import IMPROVEMENT, TokenProtocol, clipped, verdict
from agent_node.rollout import Rollout
from agent_node.seat import Seat
from quidpro import settings
from quidpro.arrays import Figures, Floats, State, ratio, total_per_seed
from quidpro.exchange.peers import Peers
from quidpro.settings.base import Formerly


class SiMate(TokenProtocol):
    class Settings(settings.Settings):
        alpha: NonNegativeFloat = 2
        """The weight of self-punishment."""
        line_18: Literal["mate", "printed"] = "mate"
        """Keep the smallest response, as MATE does, or only a negative one, as the paper prints."""
        denoise: Annotated[bool, Formerly(False)] = False
        """Whether improvements and self-punishment shrink as the critic's noise outgrows the rewards."""

    def __init__(self, settings: Any, seat: Seat, peers: Peers) -> None:
        super().__init__(settings, seat, peers)
        self._denoiser = Denoiser(seat) if settings.denoise else None

    def begin(self, rollout: Rollout) -> None:
        self._last_utility = np.zeros((1, *self.seat.batch), np.float32)
        # ΔU′ at every step, for the figures.
        self._influence = np.zeros_like(rollout.rewards)
        if self._denoiser:
            self._denoiser.begin(rollout)

    async def shape(self, window: Window) -> Floats:
        rewards, denoiser = window.rewards, self._denoiser
        improvement_of = denoiser.improvement(window) if denoiser else window.improvement
        improvement = improvement_of(rewards)
        # Lines 2 to 4
        utility = improvement + (await self.exchange(IMPROVEMENT, improvement)).total()
        influence = utility - np.concatenate([self._last_utility, utility[:-1]])
        self._last_utility, self._influence[window.steps] = utility[-1:], influence
        # Lines 5 to 10
        rewarded = rewards > 0
        alpha = 0 if self.deviation.silent else self.settings.alpha * (denoiser.share if denoiser else 1)
        punishment = alpha * np.minimum(influence, 0) * rewarded
        requests = clipped(await self.request(influence, where=rewarded & (influence >= 0)), 0, np.inf)
        with_request = rewards + requests.largest()
        # Lines 11 to 18
        answers = verdict(improvement_of, with_request) * requests.values
        response = (await self.respond(requests, answers, limit=influence)).smallest()
        if self.settings.line_18 == "printed":
            response = np.minimum(response, 0)
        shaped: Floats = with_request + response + punishment
        return shaped

    def state(self) -> State:
        return {"share": self._denoiser.next_share()} if self._denoiser else {}

    def restore(self, state: State) -> None:
        if self._denoiser:
            self._denoiser.restore(state["share"])

    def figures(self, rollout: Rollout) -> Figures:
        asked = (rollout.rewards > 0) & (self._influence >= 0)
        return {"token": ratio(total_per_seed(self._influence * asked), total_per_seed(asked))}
