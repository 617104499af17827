"""Wraps a user's protocol, so that a mistake is named where it is made. The built-in ones go without."""

from typing import ClassVar

import numpy as np

from agent_node.protocols.base import Protocol, Window
from agent_node.rollout import Rollout
from agent_node.seat import Spaces
from quidpro.arrays import Array, Figures, Floats, State
from quidpro.plan import IDLE
from quidpro.plugins.checks import BadPlugin, expect_actions, expect_array, expect_figures, expect_state


class ProtocolGuard(Protocol):
    label: ClassVar[str]

    def extend(self, spaces: Spaces) -> Spaces:
        self.__spaces = super().extend(spaces)
        if not isinstance(self.__spaces, Spaces):
            raise BadPlugin(f"{self.label}: extend() returned {self.__spaces!r:.60}, not Spaces")
        return self.__spaces

    def observe(self, rollout: Rollout, step: int, observation: Array) -> Array:
        seeds, episodes = self.seat.batch
        axes = {"seed": seeds, "episode": episodes, "feature": self.__spaces.observation_size}
        seen = expect_array(f"{self.label}: observe()", super().observe(rollout, step, observation), axes)
        # A game of counts is recorded as bytes, which would round the fractions that a protocol makes of it.
        if not np.can_cast(seen.dtype, rollout.observations.dtype):
            rollout.observations = rollout.observations.astype(np.float32, copy=False)
        return seen

    async def act(self, rollout: Rollout, step: int) -> Array:
        game, actions = self.seat.plan.game, await super().act(rollout, step)
        valid = range(IDLE, game.action_counts[self.seat.agent])
        return expect_actions(f"{self.label}: act()", actions, self.seat.batch, valid, game.continuous)

    async def shape(self, window: Window) -> Floats:
        axes = dict(zip(("step", "seed", "episode"), window.active.shape, strict=True))
        return expect_array(f"{self.label}: shape()", await super().shape(window), axes)

    def update(self, rollout: Rollout) -> Figures:
        return expect_figures(f"{self.label}: update()", super().update(rollout) or {}, len(self.seat.seeds))

    def figures(self, rollout: Rollout) -> Figures:
        return expect_figures(f"{self.label}: figures()", super().figures(rollout), len(self.seat.seeds))

    def state(self) -> State:
        return expect_state(f"{self.label}: state()", super().state(), len(self.seat.seeds))
