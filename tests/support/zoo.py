"""PettingZoo environments with masks, absences, large observations and global randomness."""

import random
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from pettingzoo import ParallelEnv

from quidpro import IDLE, Game, GameSpec, Outcome


class Plain(ParallelEnv):
    """Ten steps, each of which pays 1 to everyone who plays it."""

    metadata: ClassVar = {}
    possible_agents = ("a", "b")
    seen, chosen = Box(0, 1, (1,)), Discrete(3)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.chosen

    def reset(self, seed=None, options=None):
        self.time, self.rng = 0, np.random.default_rng(seed)
        self.agents = self.players()
        return self.tell(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(action in self.action_space(agent) for agent, action in actions.items())
        rewards = {agent: self.pay(action) for agent, action in actions.items()}
        self.time += 1
        self.agents = self.players() if self.time < 10 else []
        told = {*actions, *self.agents}
        views, infos = self.tell(told)
        return (
            views,
            rewards,
            {agent: self.dies(agent) for agent in told},
            dict.fromkeys(told, self.time == 10),
            infos,
        )

    def tell(self, agents):
        return dict.fromkeys(agents, self.view()), {agent: self.info() for agent in agents}

    def players(self):
        return list(self.possible_agents)

    def view(self):
        return np.float32([self.time / 10])

    def info(self):
        return {}

    def pay(self, action):
        return 1

    def dies(self, agent):
        return False


class Dials(Plain):
    """Two dials, on each of which one value is forbidden in turn. Only a legal action pays."""

    def __init__(self, form="flat", sizes=(4, 3), as_tuple=False):
        self.form, self.sizes = form, sizes
        self.chosen = Tuple(map(Discrete, sizes)) if as_tuple else MultiDiscrete(sizes)

    def info(self):
        parts = tuple(np.int8(np.arange(size) != self.time % size) for size in self.sizes)
        return (
            {}
            if self.form == "absent"
            else {"action_mask": parts if self.form == "tuple" else np.hstack(parts)}
        )

    def pay(self, action):
        return all(value != self.time % size for value, size in zip(action, self.sizes, strict=True))


class OneDoor(Plain):
    """One action is legal, and the observation holds the mask beside the rest."""

    def __init__(self, key="observation", declared=False, mask_key="action_mask"):
        self.key, self.mask_key = key, mask_key
        if declared:
            self.seen = Dict({key: self.seen, mask_key: Box(0, 1, (3,))})

    def view(self):
        self.door = self.rng.integers(3)
        return {self.key: super().view(), self.mask_key: np.eye(3)[self.door].tolist()}

    def pay(self, action):
        return action == self.door


class Late(Plain):
    """Has a mask or an absence only from a copy's third episode on, where no trial game meets it."""

    def __init__(self, what):
        self.what, self.episodes = what, 0

    def reset(self, seed=None, options=None):
        self.episodes += seed > 1000
        return super().reset(seed)

    def info(self):
        return {"action_mask": [0, 1, 0]} if self.what == "masks" and self.episodes > 2 else {}

    def players(self):
        return ["a"] if self.what == "absences" and self.episodes > 2 and self.time == 5 else ["a", "b"]


class Bench(Plain):
    """Some possible agents never enter."""

    def __init__(self, reserves=2):
        self.possible_agents = ("a", "b", *map(str, range(reserves)))

    def players(self):
        return ["a", "b"]


class Away(Plain):
    """Agent b misses three steps from `start` on, and may be reported dead as it leaves."""

    def __init__(self, start=3, dead=False):
        self.start, self.dead = start, dead

    def players(self):
        return ["a"] if self.start <= self.time < self.start + 3 else ["a", "b"]

    def dies(self, agent):
        return self.dead and agent == "b" and self.time == self.start


class Crowd(OneDoor):
    """By chance, an episode has masks or none, and agents who come and go, stay, or never enter."""

    possible_agents = ("a", "b", "c")

    def players(self):
        if not self.time:
            self.masked, self.chance = self.rng.random() < 0.5, self.rng.choice([0, 0.6, 1])
        return ["a"] + [agent for agent in "bc" if self.rng.random() < self.chance]

    def view(self):
        return super().view() | ({} if self.masked else {"action_mask": None})


class Picture(Plain):
    """Naming the colour of a square pays 1."""

    seen = Box(0, 255, (9, 9, 3), np.uint8)

    def view(self):
        self.answer, picture = self.rng.integers(3), np.full((9, 9, 3), 80, np.uint8)
        picture[2:7, 2:7, self.answer] = 250
        return picture

    def pay(self, action):
        return action == self.answer


class Map(Picture):
    """Naming one of three places, far from the origin, pays 1."""

    def __init__(self, low=-np.inf, high=np.inf, origin=50_000):
        self.seen, self.origin = Box(low, high, (3,)), origin

    def view(self):
        self.answer = self.rng.integers(3)
        return np.float32([self.origin + 300 * (self.answer == 1), self.origin + 300 * (self.answer == 2), 1])


class Careless(Plain):
    """Draws from a global generator when it is made and at every step."""

    def __init__(self, source="random"):
        self.source = source
        self.bonus = self.draw()

    def draw(self):
        if self.source == "torch":
            return sys.modules["torch"].rand(1).item()
        return random.random() if self.source == "random" else np.random.normal()

    def reset(self, seed=None, options=None):
        if self.source == "reseeded":
            np.random.seed(seed)
        return super().reset(seed)

    def pay(self, action):
        return self.bonus + self.draw()


class Tidy(Plain):
    """Writes a + when a copy is made, and a - when it is closed."""

    def __init__(self, log, mixed=False):
        self.log, self.chosen = Path(log), Tuple([Box(0, 1), Discrete(2)]) if mixed else self.chosen
        self.write("+")

    def close(self):
        self.write("-")

    def write(self, sign):
        with self.log.open("a") as file:
            file.write(sign)


class Shifts(Game):
    """On arrays: the last agent misses steps 1 and 2, and action 2 is legal at even steps only."""

    class Settings(Game.Settings):
        steps: int = 5
        all_leave: bool = False

    def __init__(self, settings, agents):
        super().__init__(settings, agents)
        self.spec = GameSpec(
            steps=settings.steps,
            gamma=1,
            observation_sizes=(1,) * 3,
            action_counts=(3,) * 3,
            defections=(1,) * 3,
        )

    def reset(self, dice, episodes):
        self.time, self.shape = 0, (3, len(dice.generators), episodes)

    def observe(self):
        return np.full((*self.shape, 1), self.time)

    def action_masks(self):
        return np.broadcast_to([True, True, self.time % 2 == 0], (*self.shape, 3))

    def playing_agents(self):
        playing = np.ones(self.shape, bool)
        playing[0 if self.settings.all_leave else 2 :] = self.time not in (1, 2)
        return playing

    def step(self, actions):
        assert (actions[~self.playing_agents()] == IDLE).all() and not (
            self.time % 2 and (actions == 2).any()
        )
        self.time += 1
        return Outcome(np.ones(self.shape))
