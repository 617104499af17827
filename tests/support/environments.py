"""Environments that take turns, use Gymnasium's tuples, have continuous actions or are slow."""

import os
import random
import signal
import sys
import time
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from pettingzoo import AECEnv

from quidpro import Game, GameSpec, Outcome
from tests.support.zoo import Plain


class Bait(AECEnv):
    """Each moves twice. Playing 1 earns 1 at once, and costs 3 after the other's next move, if any."""

    metadata: ClassVar = {}
    possible_agents = ("a", "b")

    def __init__(self, continuous=False, blind=False, immortal=False):
        self.chosen = Box(0, 1) if continuous else Discrete(2)
        self.blind, self.immortal = blind, immortal

    def observation_space(self, agent):
        return Discrete(5)

    def action_space(self, agent):
        return self.chosen

    def observe(self, agent):
        return None if self.blind and agent != self.agent_selection else self.moves

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.moves, self.took = ["a", "b"], "a", 0, 0
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            if not self.immortal:
                self._was_dead_step(action)
            return
        assert action in self.chosen
        self.moves, self.agent_selection = self.moves + 1, "ab"[mover == "a"]
        self.rewards, self.took = {mover: action, self.agent_selection: -3 * self.took}, action
        self.infos[mover] = {"took": action}
        self.terminations = dict.fromkeys(self.agents, self.moves == 4)


class Pair(gymnasium.Env):
    """Pays both agents 1 a step. The second is done after two steps of four, and one action is legal."""

    observation_space = Tuple([Dict(clock=Box(0, 4, (1,)), view=Box(0, 1, (2, 3, 3)))] * 2)
    action_space = Tuple([Discrete(3)] * 2)

    def __init__(self, rewards=1.0):
        self.rewards = rewards

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.views(), self.info()

    def step(self, actions):
        assert actions in self.action_space and actions[0] == self.time % 3
        self.time += 1
        return self.views(), self.rewards, [self.time >= 4, self.time >= 2], False, self.info()

    def views(self):
        return ({"clock": np.float32([self.time]), "view": np.ones((2, 3, 3), np.float32)},) * 2

    def info(self):
        return {"time": self.time, "action_mask": [np.arange(3) == self.time % 3, np.ones(3)]}


gymnasium.register("tests/Pair-v0", Pair)


class Levers(Plain):
    """Pays the sum of the numbers in an action. The agents have two dimensions and three."""

    def action_space(self, agent):
        return Box(0, 10, (2,)) if agent == "a" else Dict(x=Box(-4, 0, (1,)), y=Box(1, np.inf, (2, 1)))

    def pay(self, action):
        return sum(part.sum() for part in action.values()) if isinstance(action, dict) else action.sum()


class Steer(Game):
    """On arrays: pays the sum of an action's dimensions, padding included. Agent 1 misses the first step."""

    class Settings(Game.Settings):
        steps: int = 3
        masked: bool = False

    def __init__(self, settings, agents):
        super().__init__(settings, agents)
        self.spec = GameSpec(
            steps=settings.steps, gamma=1, observation_sizes=(1, 1), action_counts=(1, 3), continuous=True
        )

    def reset(self, dice, episodes):
        self.time, self.shape = 0, (2, len(dice.generators), episodes)

    def observe(self):
        return np.full((*self.shape, 1), self.time)

    def action_masks(self):
        return [np.ones((*self.shape[1:], count), bool) for count in (1, 3)] if self.settings.masked else None

    def playing_agents(self):
        return np.broadcast_to(np.reshape([True, self.time > 0], (2, 1, 1)), self.shape)

    def step(self, actions):
        assert actions.shape == (*self.shape, 3) and (self.time or not actions[1].any())
        self.time += 1
        return Outcome(actions.sum(axis=-1))


class Slow(Plain):
    """Takes a millisecond a step, and draws from the global generators only after its trial games.

    In a child process it leaves that process's id in `folder`, and may meet a `fate` in its second episode.
    """

    def __init__(self, folder, fate=None):
        self.folder, self.fate, self.episodes = Path(folder), fate, 0
        if "child.py" not in sys.argv[0]:
            self.fate = None
        else:
            (self.folder / f"{os.getpid()}.pid").touch()

    def reset(self, seed=None, options=None):
        self.real, self.episodes = seed > 1000, self.episodes + 1
        return super().reset(seed)

    def info(self):
        return {"noise": self.rng.random() * 10 ** self.rng.uniform(-8, 8)}

    def pay(self, action):
        time.sleep(0.0005)
        if self.episodes == 2 and self.fate and not (met := self.folder / "met").exists():
            met.touch()
            self.meet_fate()
        return action + (self.real and random.gauss() + np.random.normal())

    def meet_fate(self):
        if self.fate == "error":
            raise KeyError("no such door")
        if self.fate == "hang":
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(100)
        os.kill(os.getpid(), signal.SIGKILL)
