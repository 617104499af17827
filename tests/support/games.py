from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from pettingzoo import ParallelEnv

from quidpro import Game, GameSpec, Outcome


class Relay(ParallelEnv):
    """Three agents with different spaces, who are paid for every step until they leave, one by one."""

    metadata: ClassVar = {}
    possible_agents = ("short", "middle", "long")
    observation_spaces: ClassVar = {
        "short": Discrete(4),
        "middle": Box(0, 1, (2, 3)),
        "long": Dict(time=Box(0, np.inf, (1,)), action_mask=MultiBinary(5)),
    }
    action_spaces: ClassVar = {
        "short": Discrete(2, start=7),
        "middle": MultiDiscrete([2, 3]),
        "long": Discrete(5),
    }

    def __init__(self, last=6, pay=1):
        self.leaves, self.pay = {"short": 2, "middle": 4, "long": last}, pay

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.views(), {}

    def views(self):
        masked = {"time": np.float32([self.time]), "action_mask": np.int8([0, 1, 0, 1, 0])}
        views = {"short": self.time, "middle": np.ones((2, 3), np.float32), "long": masked}
        return {agent: views[agent] for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(action in self.action_space(agent) for agent, action in actions.items())
        assert actions["long"] in (1, 3)
        self.time += 1
        ended = {agent: self.time >= self.leaves[agent] for agent in self.agents}
        views, infos = self.views(), {"long": {"time": self.time, "remark": "text"}}
        self.agents = [agent for agent in self.agents if not ended[agent]]
        return views, dict.fromkeys(ended, self.pay), ended, dict.fromkeys(ended, False), infos


class Lengthens(Relay):
    """Its trial games are shorter than its real ones."""

    def reset(self, seed=None, options=None):
        self.leaves["long"] = 6 if seed < 1000 else 9
        return super().reset()


class Varies(Relay):
    def reset(self, seed=None, options=None):
        self.leaves["long"] = 5 + seed % 30
        return super().reset()


def with_own_names(agents=3, steps=12, gamma=0.5):
    return Relay(last=steps, pay=agents * gamma)


def clashing(truncate=False):
    return Relay()


class Mixed(Relay):
    def action_space(self, agent):
        return Box(-1, 1, (2,)) if agent == "short" else super().action_space(agent)


class Misshapen(Relay):
    def views(self):
        return super().views() | {"middle": np.ones(4)}


class OldStyle(Relay):
    def reset(self, seed=None, options=None):
        return super().reset()[0]


class Unseeded(Relay):
    def reset(self, seed=None, options=None):
        self.pay = np.random.default_rng().random()
        return super().reset()


class Guess(Game):
    """A game on arrays: guess the number that one is shown."""

    def __init__(self, settings, agents):
        super().__init__(settings, agents)
        count = agents or 2
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=settings.gamma,
            observation_sizes=(1,) * count,
            action_counts=(2,) * count,
        )

    def reset(self, dice, episodes):
        self.numbers = dice.integers(2, episodes)

    def observe(self):
        return [self.numbers[..., None]] * len(self.spec.action_counts)

    def step(self, actions):
        return Outcome(actions == self.numbers)

    def figures(self):
        return {"mean_number": self.numbers.mean(axis=1)}


class SharedReward(Guess):
    def step(self, actions):
        return Outcome(super().step(actions).rewards.sum(axis=0))


class Fractions(Guess):
    def observe(self):
        return np.array(super().observe()) + 0.5
