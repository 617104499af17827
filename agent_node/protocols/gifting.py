"""Gifting: an action that rewards the neighbours (Lupu and Precup 2020)."""

import functools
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

    windowed = discrete_only = True

    def extend(self, spaces: Spaces) -> Spaces:
        self._give = spaces.action_count
        return Spaces(spaces.observation_size, spaces.action_count + 1)

    def begin(self, rollout: Rollout) -> None:
        self._budget = np.zeros(self.seat.batch, np.float32)

    async def act(self, rollout: Rollout, step: int) -> Ints:
        if self.settings.kind == "budget":
            if step:
                # Until the next step is played, the reach is still that of the last.
                gave = self._gave(rollout, step - 1, self.peers.count(rollout.playing_at(step - 1)))
                self._budget += np.maximum(rollout.rewards[step - 1], 0) - gave
            rollout.allow(step, self._give, where=self._budget >= 1)
        actions = await super().act(rollout, step)
        return np.where(actions == self._give, IDLE, actions)

    async def shape(self, window: Window) -> Floats:
        neighbours = self.peers.count()
        gave = self._gave(window.rollout, window.steps, neighbours)
        gifts = await self.peers.exchange(GIFT, 1 / np.maximum(neighbours, 1), where=gave, heed_all=True)
        # A peer may be someone else's program, and send any number.
        np.minimum(np.maximum(gifts.values, 0), self._largest_gifts(window), out=gifts.values)
        shaped: Floats = window.rewards + gifts.total()
        return shaped - gave if self.settings.kind == "zero-sum" else shaped

    def figures(self, rollout: Rollout) -> Figures:
        giving = (rollout.actions == self._give) & rollout.active
        return {"gift_rate": ratio(total_per_seed(giving), total_per_seed(rollout.active))}

    def _gave(self, rollout: Rollout, steps: int | slice, neighbours: Ints) -> Bools:
        gave: Bools = (rollout.actions[steps] == self._give) & (neighbours > 0) & rollout.active[steps]
        return gave

    def _largest_gifts(self, window: Window) -> Floats | int:
        """[peer, step, seed, episode]: the share that each peer's neighbours get, as far as it is known."""
        if window.neighbours is None:
            return self._usual_gifts
        playing = window.rollout.playing_at(window.steps)
        if playing is None or self.seat.plan.game.local_neighbours:
            return 1
        shares: Floats = 1 / np.maximum(np.tensordot(self._links, playing, 1), 1)
        return shares

    @functools.cached_property
    def _links(self) -> Floats:
        """[peer, agent]: 1 where they are linked."""
        plan = self.seat.plan
        links = [np.isin(plan.agents, plan.peers(peer)) for peer in self.peers.names]
        return np.array(links, np.float32).reshape(-1, plan.run.agents)

    @functools.cached_property
    def _usual_gifts(self) -> Floats:
        shares: Floats = 1 / self._links.sum(axis=1).reshape(-1, 1, 1, 1)
        return shares
