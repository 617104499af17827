"""An outside game: a plain PettingZoo environment, which knows nothing of quidpro.

cd examples
quidpro check fishery:Fishery
quidpro run game=fishery:Fishery game.boats=4 protocol=mate epochs=100
"""

from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class Fishery(ParallelEnv):
    """Every day, each boat casts 0, 1 or 2 nets. The stock regrows unless it is fished out."""

    metadata: ClassVar = {"name": "fishery"}

    def __init__(self, boats=3, max_cycles=30):
        self.possible_agents = [f"boat_{number}" for number in range(boats)]
        self.max_cycles = max_cycles
        self._stocks, self._nets = Box(0, 1, (1,)), Discrete(3)

    def observation_space(self, agent):
        return self._stocks

    def action_space(self, agent):
        return self._nets

    def reset(self, seed=None, options=None):
        self.agents, self.day = self.possible_agents.copy(), 0
        self.stock = np.random.default_rng(seed).uniform(0.5, 1)
        return self._to_all(np.float32([self.stock])), self._to_all({})

    def step(self, actions):
        catches = {boat: nets * self.stock for boat, nets in actions.items()}
        self.stock -= 0.2 * np.mean(list(catches.values()))
        self.stock += 0.4 * self.stock * (1 - self.stock)
        self.day += 1
        collapsed, season_over = self.stock < 0.1, self.day == self.max_cycles
        # Numbers in the infos become columns of metrics.csv: here `info_stock`.
        observations, infos = self._to_all(np.float32([self.stock])), self._to_all({"stock": self.stock})
        result = observations, catches, self._to_all(collapsed), self._to_all(season_over), infos
        if collapsed or season_over:
            self.agents = []
        return result

    def _to_all(self, value):
        return dict.fromkeys(self.agents, value)
